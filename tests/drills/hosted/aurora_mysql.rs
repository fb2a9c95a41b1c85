//! `follow_aurora_instances`, on MySQL servers dressed as Aurora.

use serde_json::Value;

use crate::harness::*;

/// As a host, it would lead to a running instance.
const NO_LABEL: &str = "elsewhere.test";

/// Waits until just these targets are there, all up, in these roles.
async fn until_watching(daemon: &Daemon, targets: &[(&str, &str)]) {
    let is_so = |metrics: &Metrics| {
        let has_role = |(target, role): &(&str, &str)| {
            let labels = [
                ("target", *target),
                ("role", *role),
                ("flavor", "aurora"),
                ("db_cluster", "shop"),
            ];
            metrics.value("server_info", &labels).is_some()
        };
        metrics.matching("up", &[]).len() == targets.len() && targets.iter().all(has_role)
    };
    daemon.metrics_where(&format!("{targets:?}"), is_so).await;
}

drill_by_kind!(instances_are_followed_as_they_come_and_go, [mysql_8_0]);
async fn instances_are_followed_as_they_come_and_go(kind: Kind) {
    let mut aurora = Aurora::start(kind, 2).await;
    aurora.servers[0]
        .run("SET GLOBAL interactive_timeout = 600")
        .await;
    let config = (Config::quick()
        .set("window", "1s")
        .set("slow_interval", "500ms"))
    .threshold("history_list_length", 300)
    .threshold("long_transaction", "2s")
    .target("shop", &aurora.url())
    .with("follow_aurora_instances", true);
    let folder = Folder::new("aurora");
    let file = folder.write("dbtriage.toml", config.to_string());
    let [mut serve, mut status] = [&["serve"][..], &["status", "--json"]].map(|arguments| {
        let mut command = aurora.dbtriage(&folder, &[NO_LABEL]);
        command.args(arguments).arg("--config.file").arg(&file);
        command
    });
    let daemon = Daemon::spawn(&mut serve, folder).await;
    let writer = ("shop", "primary");
    until_watching(&daemon, &[writer]).await;

    // A reader is listed before its endpoint works.
    aurora.list(&["orders-1", NO_LABEL]).await;
    let is_unwatched =
        |readers: Value| move |spot: &Value| spot["evidence"]["unwatched_readers"] == readers;
    daemon
        .finding_where("blind_spot", is_unwatched(["orders-1", NO_LABEL].into()))
        .await;
    aurora.open(1).await;
    until_watching(&daemon, &[writer, ("shop.orders-1", "replica")]).await;
    daemon
        .finding_where("blind_spot", is_unwatched([NO_LABEL].into()))
        .await;
    aurora.list(&["orders-1"]).await;
    let lacks_net = |net: &Value| net["object"] == "wait_timeout";
    let net = daemon.finding_where("missing_safety_net", lacks_net).await;
    assert_eq!(net["target"], "shop.orders-1");

    // The servers share no undo, so a younger view on the writer makes its list grow.
    let mut views = Vec::new();
    for server in aurora.servers.iter().rev() {
        let mut report = server.session("report").await;
        report.run("BEGIN; SELECT * FROM orders").await;
        views.push(report);
        daemon.finding("long_transaction").await;
    }
    let finding = eventually("the reader's session to be named", async || {
        aurora.servers[0]
            .run(&"UPDATE orders SET total = total + 1 WHERE id = 1;".repeat(100))
            .await;
        let mut findings = daemon.findings_of("purge_blocked").await;
        ensure(findings.len() == 1, &findings).map(|()| findings.remove(0))
    })
    .await;
    let look = outcome_of(&mut status).await.json();
    let mut looked = look["findings"].as_array().unwrap().iter();
    for finding in [
        &finding,
        looked.find(|one| one["kind"] == "purge_blocked").unwrap(),
    ] {
        assert_eq!(culprit_ids(finding)[0], views[0].id());
        assert_eq!(finding["actions"][0]["target"], "shop.orders-1");
        assert_eq!(
            finding["actions"][0]["sql"],
            format!("CALL mysql.rds_kill({});", views[0].id())
        );
    }
    drop(views);

    aurora.fail_over(1).await;
    aurora.list(&["orders-0"]).await;
    let reader = ("shop.orders-0", "replica");
    until_watching(&daemon, &[writer, reader]).await;

    // It leaves, and its row stays for longer than an instance may be absent.
    aurora.silence("orders-0").await;
    daemon.polls(4).await;
    aurora.close(0).await;
    until_watching(&daemon, &[writer]).await;
    daemon.stays_quiet(&["target_down"], 28).await;
    let incidents = daemon.json("/api/v1/incidents").await.to_string();
    let is_of_reader = |line: &&str| line.contains("target_down") && line.contains("shop.orders-");
    assert_eq!(daemon.log().lines().find(is_of_reader), None);
    assert!(!incidents.contains("Cannot watch orders-"), "{incidents}");

    // One that runs and cannot be reached is down, until it is taken off the list.
    aurora.list(&["orders-0"]).await;
    daemon
        .finding_where("target_down", |down| down["target"] == reader.0)
        .await;
    aurora.list(&[]).await;
    until_watching(&daemon, &[writer]).await;
}
