//! Many targets: shards, service discovery, and what the daemon says of itself.

use std::collections::BTreeSet;

use serde_json::json;

use crate::harness::*;

drill!(prometheus_discovers_each_target, [postgres_18]);
async fn prometheus_discovers_each_target(server: &Server) {
    const AWKWARD: &str = "süd & co/1?";
    let closed = Port::free();
    let config = Config::watching(server)
        .with("labels.team", "payments")
        .target(AWKWARD, &format!("mysql://u@127.0.0.1:{closed}"));
    let daemon = Daemon::start(&config).await;
    let job = json!({"job_name": "dbtriage", "http_sd_configs": [{"url": daemon.url("/sd")}]});
    let prometheus = Prometheus::with_job(job).await;

    prometheus.until_result("count(dbtriage_up) == 2").await;
    for series in [
        r#"dbtriage_up{instance="db", target="db", team="payments"} == 1"#.to_owned(),
        format!(r#"dbtriage_up{{instance="{AWKWARD}", target="{AWKWARD}"}} == 0"#),
        "count(dbtriage_config_last_reload_successful == 1) == 2".to_owned(),
    ] {
        assert_eq!(prometheus.query(&series).await.len(), 1, "{series}");
    }
}

#[tokio::test]
async fn shards_watch_each_target_once_and_keep_clusters_together() {
    let closed = Port::free();
    let url = format!("mysql://u@127.0.0.1:{closed}");
    let mut config = Config::quick();
    for number in 0..12 {
        config = config
            .target(&format!("lone-{number}"), &url)
            .target(&format!("member-{number}"), &url)
            .with("cluster", "orders");
    }
    let mut watched = Vec::new();
    for shard in ["0/3", "1/3", "2/3"] {
        let daemon = Daemon::start_with(&config, &["--shard", shard]).await;
        let metrics = daemon.metrics().await;
        let up = metrics.matching("up", &[]);
        let names: Vec<String> = up.iter().map(|up| up.labels["target"].clone()).collect();
        let members = names.iter().filter(|name| name.starts_with("member"));
        assert!([0, 12].contains(&members.count()), "{names:?}");
        assert!(!names.is_empty());
        assert_eq!(
            daemon.json("/sd").await.as_array().unwrap().len(),
            names.len()
        );
        watched.extend(names);
    }
    assert_eq!(watched.len(), 24);
    assert_eq!(BTreeSet::from_iter(watched).len(), 24);
}

#[tokio::test]
async fn a_shard_with_no_target_is_ready() {
    let closed = Port::free();
    let config = Config::quick().target(TARGET, &format!("mysql://u@127.0.0.1:{closed}"));
    let mut counts = Vec::new();
    for shard in ["0/2", "1/2"] {
        let daemon = Daemon::start_with(&config, &["--shard", shard]).await;
        let metrics = daemon.metrics().await;
        let version = [("version", env!("CARGO_PKG_VERSION"))];
        assert_eq!(metrics.value("build_info", &version), Some(1.0));
        counts.push(metrics.matching("up", &[]).len());
    }
    counts.sort();
    assert_eq!(counts, [0, 1]);
}

drill_by_kind!(names_of_one_server_take_each_other_for_no_client, all);
async fn names_of_one_server_take_each_other_for_no_client(kind: Kind) {
    const NAMES: [&str; 3] = [TARGET, "second", "third"];
    let server = Server::start(kind).await;
    server.lift_monitor_limit().await;
    let _client = server.session("storefront").await;
    let config = (NAMES.iter()).fold(Config::quick(), |config, name| {
        config.target(name, &server.url())
    });
    let daemon = Daemon::start(&config).await;
    let are_told_apart = |metrics: &Metrics| {
        NAMES.iter().all(|name| {
            let target = ("target", *name);
            metrics.sum("sessions", &[target]) == 1.0
                && metrics.sum("connections_used", &[target]) == 7.0
        })
    };
    daemon
        .metrics_where("one client beside six of ours", are_told_apart)
        .await;

    // Someone else with the same login is a client all the same.
    let borrowed = Login {
        user: MONITOR_USER.into(),
        password: Some(MONITOR_PASSWORD.into()),
        database: server.pick(Some("shop".into()), None),
        ..server.login("report")
    };
    let _borrower = borrowed.connect().await;
    let is_listed = |metrics: &Metrics| metrics.sum("sessions", &[("user", MONITOR_USER)]) == 3.0;
    daemon.metrics_where("its session", is_listed).await;
}

drill!(polls_and_blind_collectors_are_counted, both_engines);
async fn polls_and_blind_collectors_are_counted(server: &Server) {
    server.create_user("newcomer").await;
    let blind = server.url_as(&format!("newcomer:{APP_PASSWORD}"));
    let daemon = Daemon::start(&Config::watching(server).target("blind", &blind)).await;
    daemon.polls(3).await;

    let metrics = daemon.metrics().await;
    let value = |name| metrics.value(name, &[("target", TARGET)]).unwrap();
    assert!(value("polls_total") >= 4.0 && value("poll_duration_seconds") > 0.0);
    let errors = |target| {
        let labels = [("target", target), ("collector", "sessions")];
        metrics.value("collector_errors_total", &labels).unwrap()
    };
    assert!(
        errors(TARGET) == 0.0 && errors("blind") >= 3.0,
        "{metrics:?}"
    );

    let missed = |metrics: &Metrics| metrics.sum("polls_missed_total", &[("target", TARGET)]);
    daemon.process.signal("STOP");
    // The pause is the fault: four ticks.
    tokio::time::sleep(std::time::Duration::from_secs(1)).await;
    daemon.process.signal("CONT");
    daemon
        .metrics_where("missed polls", |now| missed(now) >= missed(&metrics) + 2.0)
        .await;
}

#[tokio::test]
async fn completions_know_the_flags() {
    for shell in ["bash", "zsh", "fish"] {
        let outcome = run_dbtriage(&["completions", shell]).await;
        assert_eq!(outcome.code, Some(0));
        assert!(outcome.stdout.contains("web.listen-address"), "{shell}");
    }
    let script = run_dbtriage(&["completions", "bash"]).await.stdout;
    let session = format!(
        "{script}\nCOMP_WORDS=(dbtriage serve --sh); COMP_CWORD=2; _dbtriage dbtriage --sh serve; echo $COMPREPLY"
    );
    let bash = outcome_of(std::process::Command::new("bash").args(["-c", &session])).await;
    assert_eq!(bash.stdout, "--shard\n", "{bash:#?}");
}
