//! What `/metrics` holds, and how it is labelled and bounded.

use std::collections::BTreeSet;
use std::fs::File;

use crate::harness::*;

async fn assert_promtool_accepts(metrics: &Metrics) {
    let folder = Folder::new("scrape");
    let scrape = File::open(folder.write("metrics", &metrics.text)).unwrap();
    let outcome = outcome_of(
        programs::debian("promtool")
            .args(["check", "metrics"])
            .stdin(scrape),
    )
    .await;
    assert_eq!((outcome.code, outcome.text().trim()), (Some(0), ""));
    let distinct: BTreeSet<_> = metrics
        .series
        .iter()
        .map(|series| (&series.name, &series.labels))
        .collect();
    assert_eq!(distinct.len(), metrics.series.len(), "{metrics:?}");
}

drill!(a_healthy_server_is_described, all);
async fn a_healthy_server_is_described(server: &Server) {
    let _clients = [server.session("till").await, server.session("till").await];
    let daemon = Daemon::start(&Config::watching(server).with("cluster", "orders")).await;
    let till = [
        ("database", "shop"),
        ("user", APP_USER),
        ("application_name", "till"),
        ("state", "idle"),
    ];
    let metrics = daemon.until_metric("sessions", &till, 2.0).await;

    assert_promtool_accepts(&metrics).await;
    assert!(
        metrics
            .matching("sessions", &[("user", MONITOR_USER)])
            .is_empty(),
        "{metrics:?}"
    );
    assert!(metrics.value("connections_used", &[]) >= Some(3.0));
    assert_eq!(
        metrics.value("connections_limit", &[]),
        Some(server.pick(147.0, 151.0))
    );
    assert_eq!(
        metrics.value("collector_up", &[("collector", "locks")]),
        Some(1.0)
    );
    let version = server
        .run(server.pick("SHOW server_version", "SELECT @@version"))
        .await;
    let info = &metrics.matching("server_info", &[])[0].labels;
    assert!(
        !info["version"].is_empty() && version[0][0].starts_with(&info["version"]),
        "{info:?}"
    );
    assert_eq!(
        server.kind().name().split('_').next().unwrap(),
        info["flavor"]
    );
    assert_eq!(info["db_cluster"], "orders");
    let findings = daemon.findings().await;
    assert!(
        findings.iter().all(|finding| finding["level"] == "info"),
        "{findings:#?}"
    );
}

drill!(awkward_names_stay_text_during_an_incident, both_engines);
async fn awkward_names_stay_text_during_an_incident(server: &Server) {
    const AWKWARD: &str = r#"a"b\c,d="e"} 1"#;
    server.create_orders().await;
    let _client = server.session(AWKWARD).await;
    let daemon =
        Daemon::start(&Config::watching(server).threshold("idle_in_transaction", "1s")).await;
    let _scene = PileUp::stage(server, 2).await;
    daemon.finding("metadata_lock_queue").await;
    daemon.finding("idle_in_transaction").await;

    let metrics = daemon.metrics().await;
    assert_promtool_accepts(&metrics).await;
    assert_eq!(
        metrics.value("sessions", &[("application_name", AWKWARD)]),
        Some(1.0)
    );
    assert!(
        daemon
            .get("/metrics")
            .await
            .content_type
            .starts_with("text/plain; version=0.0.4")
    );
}

drill!(targets_are_labelled_and_served_one_by_one, postgres_18);
async fn targets_are_labelled_and_served_one_by_one(server: &Server) {
    let config = Config::watching(server)
        .target("billing", &server.url())
        .with("labels.team", "payments");
    let daemon = Daemon::start(&config).await;

    let all = daemon.metrics().await;
    assert_promtool_accepts(&all).await;
    assert_eq!(all.sum("up", &[]), 2.0);
    for series in all
        .series
        .iter()
        .filter(|series| series.labels.contains_key("target"))
    {
        let team = (series.labels["target"] == "billing").then_some("payments");
        assert_eq!(
            series.labels.get("team").map(String::as_str),
            team,
            "{series:?}"
        );
    }

    let one = Metrics::parse(daemon.get("/metrics?target=billing").await.ok());
    assert_eq!(one.value("up", &[("target", "billing")]), Some(1.0));
    assert!(!one.text.contains(&format!("target=\"{TARGET}\"")));

    // Only configured names: a request never chooses a host.
    let host = format!("127.0.0.1:{}", server.port());
    for path in [
        format!("/metrics?target={host}"),
        format!("/api/v1/targets/{host}/locks"),
    ] {
        assert!(
            matches!(daemon.get(&path).await.status, 400 | 404),
            "{path}"
        );
    }
}

drill!(
    a_disabled_collector_is_absent_and_no_blind_spot,
    both_engines
);
async fn a_disabled_collector_is_absent_and_no_blind_spot(server: &Server) {
    let config = Config::watching(server).target("lean", &server.url()).with(
        "disable_collectors",
        ["locks", "history_list", "buffer_pool"],
    );
    let daemon = Daemon::start(&config).await;
    daemon.polls(2).await;

    let metrics = daemon.metrics().await;
    let mut parts = vec![
        ("lock_waiters", Some(("layer", "metadata"))),
        ("collector_up", Some(("collector", "locks"))),
        ("buffer_pool_requests_total", None),
    ];
    parts.extend(server.pick(None, Some(("innodb_history_list_length", None))));
    for (name, label) in parts {
        let value = |target| {
            metrics.value(
                name,
                &label
                    .into_iter()
                    .chain([("target", target)])
                    .collect::<Vec<_>>(),
            )
        };
        assert!(
            value(TARGET).is_some() && value("lean").is_none(),
            "{name} in {metrics:?}"
        );
    }
    let blind_spots = daemon.findings_of("blind_spot").await;
    assert!(
        blind_spots.iter().all(|finding| finding["level"] == "info"),
        "{blind_spots:#?}"
    );
}

drill!(label_churn_is_bounded_and_spares_the_root, mysql_8_4);
async fn label_churn_is_bounded_and_spares_the_root(server: &Server) {
    const BATCH: usize = 100;
    server.create_orders().await;
    let daemon = Daemon::watch(server).await;

    let mut names_seen = BTreeSet::new();
    let mut batches_with_no_new_name = 0;
    for batch in 0..30 {
        let mut jobs = Vec::new();
        for job in 0..BATCH {
            jobs.push(server.session(&format!("job-{batch}-{job}")).await);
        }
        daemon.polls(2).await;
        let metrics = daemon.metrics().await;
        assert!(
            metrics.sum("sessions", &[]) >= BATCH as f64,
            "folding loses no session: {metrics:?}"
        );
        let before = names_seen.len();
        let sessions = metrics.matching("sessions", &[]);
        names_seen.extend(
            sessions
                .iter()
                .map(|series| series.labels["application_name"].clone()),
        );
        server
            .end_where(|id| jobs.iter().any(|job| job.id() == id))
            .await;
        batches_with_no_new_name += usize::from(names_seen.len() == before);
        if batches_with_no_new_name == 2 {
            break;
        }
    }
    assert_eq!(
        batches_with_no_new_name,
        2,
        "{} names and growing",
        names_seen.len()
    );
    assert!(names_seen.contains("other"));

    let _scene = PileUp::stage(server, 2).await;
    daemon
        .until_metric(
            "root_blocker_waiters",
            &[("application_name", "checkout")],
            3.0,
        )
        .await;
}
