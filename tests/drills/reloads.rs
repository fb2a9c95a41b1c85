//! A new config, on SIGHUP or because the file has changed.

use crate::harness::*;

const RELOADED: &str = "config_last_reload_successful";

fn save(daemon: &Daemon, config: &Config) {
    let draft = daemon.folder.write("draft", config.to_string());
    std::fs::rename(draft, daemon.folder.join("dbtriage.toml")).unwrap();
}

drill!(only_changed_targets_start_anew, both_engines);
async fn only_changed_targets_start_anew(server: &Server) {
    server.create_orders().await;
    let (kept, edited, dropped) = (
        Proxy::start(server).await,
        Proxy::start(server).await,
        Proxy::start(server).await,
    );
    let config = Config::quick().target(TARGET, kept.url());
    let first = config.clone().target("edited", edited.url());
    let daemon = Daemon::start(&first.target("dropped", dropped.url())).await;
    let scene = PileUp::stage(server, 2).await;
    let of_kept = |finding: &serde_json::Value| finding["target"] == TARGET;
    let before = daemon.finding_where("metadata_lock_queue", of_kept).await;
    let polls = |metrics: &Metrics, target| metrics.sum("polls_total", &[("target", target)]);
    let earlier = daemon
        .metrics_where("many polls", |metrics| polls(metrics, TARGET) >= 20.0)
        .await;

    save(
        &daemon,
        &config
            .target("edited", &format!("{}?sslmode=disable", edited.url()))
            .with("labels.team", "payments")
            .target("added", &server.url()),
    );
    daemon.until_metric("up", &[("target", "added")], 1.0).await;
    let metrics = daemon
        .until_metric("up", &[("target", "edited"), ("team", "payments")], 1.0)
        .await;

    assert!(metrics.matching("up", &[("target", "dropped")]).is_empty());
    assert_eq!(daemon.get("/metrics?target=dropped").await.status, 404);
    assert!(polls(&metrics, TARGET) >= polls(&earlier, TARGET));
    assert!(polls(&metrics, "edited") < polls(&metrics, TARGET) - 10.0);
    let after = daemon.finding_where("metadata_lock_queue", of_kept).await;
    assert_eq!(
        (&after["id"], &after["since"]),
        (&before["id"], &before["since"])
    );
    assert_eq!(culprit_ids(&after)[0], scene.holder.id());
    assert_eq!(
        daemon.log().matches("watching").count(),
        5,
        "{}",
        daemon.log()
    );

    // The edited target's incident goes on; the dropped one's is over.
    eventually("one incident a target", async || {
        let page = daemon
            .json("/api/v1/incidents?kind=metadata_lock_queue")
            .await;
        let incidents = page["incidents"].as_array().unwrap().iter();
        let mut seen: Vec<_> = incidents
            .map(|one| (one["target"].as_str().unwrap(), one["closed"].is_null()))
            .collect();
        seen.sort();
        ensure(
            seen == [
                ("added", true),
                (TARGET, true),
                ("dropped", false),
                ("edited", true),
            ],
            seen,
        )
    })
    .await;
}

drill!(
    a_change_of_anything_but_the_login_keeps_the_connections,
    both_engines
);
async fn a_change_of_anything_but_the_login_keeps_the_connections(server: &Server) {
    server.create_orders().await;
    let proxy = Proxy::start(server).await;
    // The reads that visit other databases log in there whenever they run.
    let config = (Config::quick()
        .set("slow_interval", "1h")
        .target(TARGET, proxy.url()))
    .with(
        "disable_collectors",
        ["indexes", "id_counters", "statements", "catalog"],
    );
    let scene = PileUp::stage(server, 2).await;
    let daemon = Daemon::start(&config.clone().threshold("lock_wait", "1h")).await;
    daemon
        .until_metric("collector_up", &[("collector", "settings")], 1.0)
        .await;
    daemon.stays_quiet(&["metadata_lock_queue"], 4).await;
    let logins = proxy.accepted();

    save(&daemon, &config);
    daemon.process.signal("HUP");
    let before = daemon.finding("metadata_lock_queue").await;
    assert_eq!(culprit_ids(&before), [scene.holder.id()]);

    let config = config
        .set("interval", "100ms")
        .with("labels.team", "payments");
    save(&daemon, &config);
    daemon.process.signal("HUP");
    daemon
        .until_metric("up", &[("team", "payments")], 1.0)
        .await;
    assert_eq!(
        daemon.finding("metadata_lock_queue").await["since"],
        before["since"]
    );
    assert_eq!(proxy.accepted(), logins);

    let fast_connection = meters::monitor_threads(server).await.remove(0);
    save(&daemon, &config.set("statement_text", "none"));
    daemon.process.signal("HUP");
    let has_no_text = |finding: &serde_json::Value| finding["culprits"][0]["statement"].is_null();
    assert!(!has_no_text(&before));
    daemon
        .finding_where("metadata_lock_queue", has_no_text)
        .await;
    assert_eq!(meters::monitor_threads(server).await[0], fast_connection);
}

#[tokio::test]
async fn a_bad_file_keeps_the_earlier_config_and_shows() {
    let closed = Port::free();
    let config = Config::quick().target(TARGET, &format!("mysql://u@127.0.0.1:{closed}"));
    let daemon = Daemon::start(&config).await;
    for (bad, cause) in [
        (
            config.clone().with("pasword", "s3cret"),
            "unknown field `pasword`",
        ),
        (
            config.clone().set("state_dir", "elsewhere"),
            "needs a restart",
        ),
        (Config::quick(), "nothing to watch"),
    ] {
        save(&daemon, &bad);
        daemon.process.signal("HUP");
        daemon.until_metric(RELOADED, &[], 0.0).await;
        daemon.polls(3).await;
        assert!(daemon.log().contains(cause), "{}", daemon.log());
        save(&daemon, &config);
        daemon.until_metric(RELOADED, &[], 1.0).await;
    }
    let log = daemon.log();
    assert!(!log.contains("s3cret"));
    assert_eq!(log.matches("kind=target_down").count(), 1, "{log}");
}

#[tokio::test]
async fn sighup_reloads_and_does_not_end_a_daemon_without_a_file() {
    let closed = Port::free();
    let url = format!("mysql://u@127.0.0.1:{closed}");
    let mut command = dbtriage();
    command.args(["serve", "--log.format", "json", &url]);
    let daemon = Daemon::spawn(&mut command, Folder::new("dbtriage")).await;
    let loaded =
        |metrics: &Metrics| metrics.sum("config_last_reload_success_timestamp_seconds", &[]);
    daemon.polls(1).await;
    let before = loaded(&daemon.metrics().await);
    daemon.process.signal("HUP");
    daemon
        .metrics_where("a reload", |metrics| loaded(metrics) > before)
        .await;
    for line in daemon.log().lines() {
        let entry: serde_json::Value = serde_json::from_str(line).unwrap();
        assert!(entry["message"].is_string() && entry["level"].is_string());
    }
}
