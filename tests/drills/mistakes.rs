//! A mistake in the set-up gets one clear message, which names the cause and holds no password.

use crate::harness::*;

const SECRET: &str = "hunter2";

#[track_caller]
fn assert_explains(outcome: &Outcome, cause: &str) {
    let text = outcome.text();
    assert_eq!(outcome.code, Some(2), "{text}");
    assert!(text.contains(cause) && !text.contains(SECRET), "{text}");
}

drill!(a_wrong_password, all);
async fn a_wrong_password(server: &Server) {
    let url = server.url_as(&format!("{MONITOR_USER}:{SECRET}"));
    assert_explains(&run_dbtriage(&["status", &url]).await, "password rejected");

    let daemon = Daemon::start(&Config::quick().target(TARGET, &url)).await;
    let finding = daemon.finding("target_down").await.to_string();
    assert!(
        finding.contains("password rejected") && !finding.contains(SECRET),
        "{finding}"
    );
    daemon.polls(2).await;
    let log = daemon.log();
    assert_eq!(
        log.lines()
            .filter(|line| line.contains("password rejected"))
            .count(),
        1,
        "{log}"
    );
    assert!(!log.contains(SECRET), "{log}");
}

drill!(a_missing_grant, all);
async fn a_missing_grant(server: &Server) {
    server.create_orders().await;
    server.create_user("newcomer").await;
    let url = server.url_as(&format!("newcomer:{APP_PASSWORD}"));
    let mut hidden = server.session("checkout").await;
    hidden.run("BEGIN; UPDATE orders SET total = 1").await;
    let daemon = Daemon::start(&Config::quick().target(TARGET, &url)).await;

    let grant = server.pick("pg_monitor", "PROCESS");
    let finding = daemon
        .finding_where("blind_spot", |finding| {
            finding["actions"].to_string().contains(grant)
        })
        .await;
    assert_eq!(finding["level"], "warning");
    assert!(!finding.to_string().contains(APP_PASSWORD) && !daemon.log().contains(APP_PASSWORD));
    let metrics = daemon.metrics().await;
    assert_eq!(metrics.value("up", &[]), Some(1.0));
    assert_eq!(
        metrics.value("collector_up", &[("collector", "sessions")]),
        Some(0.0)
    );
    assert!(
        metrics.matching("transaction_max_seconds", &[]).is_empty(),
        "{metrics:?}"
    );

    // What it prints is the whole cure. One missing grant can hide another.
    eventually("the advice to fix it", async || {
        let blind_spots = daemon.findings_of("blind_spot").await;
        for action in blind_spots
            .iter()
            .flat_map(|finding| finding["actions"].as_array().unwrap())
        {
            server.run(action["sql"].as_str().unwrap()).await;
        }
        ensure(
            blind_spots.iter().all(|finding| finding["level"] == "info"),
            blind_spots,
        )
    })
    .await;
    let seen = |metrics: &Metrics| {
        metrics
            .value(
                "transaction_max_seconds",
                &[("application_name", "checkout")],
            )
            .is_some()
    };
    daemon.metrics_where("the hidden transaction", seen).await;
}

#[tokio::test]
async fn a_bad_url() {
    let port = Port::free();
    for (url, cause) in [
        (format!("oracle://u:{SECRET}@127.0.0.1:{port}"), "scheme"),
        (format!("postgres://u:12/{SECRET}@127.0.0.1:{port}"), "%2F"),
        (format!("mysql://u:{SECRET}@127.0.0.1:port"), "port"),
        (
            format!("mysql://u:{SECRET}@127.0.0.1:{port}?tls=true"),
            "ssl-mode",
        ),
        (format!("u:{SECRET}@tcp(127.0.0.1:{port})/"), "mysql://"),
        (
            format!("host=127.0.0.1 port={port} password={SECRET}"),
            "postgres://",
        ),
    ] {
        assert_explains(&run_dbtriage(&["status", &url]).await, cause);
        assert_explains(
            &Config::quick().target(TARGET, &url).run(&["status"]).await,
            cause,
        );
    }
}

#[tokio::test]
async fn a_bad_setting() {
    let port = Port::free();
    let listen = format!("--web.listen-address=127.0.0.1:{port}");
    let url = format!("mysql://u@127.0.0.1:{port}");
    let good = || Config::quick().target(TARGET, &url);
    for (config, cause) in [
        (good().set("intervall", "1s"), "intervall"),
        (good().threshold("lock_wiat", "1s"), "lock_wiat"),
        (good().with("pasword", SECRET), "pasword"),
        (good().toml(&format!("password = \"{SECRET}")), "line"),
        (good().set("interval", "0s"), "interval"),
        (good().with("labels.user", "me"), "user"),
        (good().with("disable_collectors", ["lokcs"]), "lokcs"),
        (good().target(TARGET, &url), TARGET),
        (Config::quick(), "target"),
    ] {
        assert_explains(&config.run(&["serve", &listen]).await, cause);
    }
    assert_explains(
        &run_dbtriage(&["serve", &listen, "--config.file", "absent.toml"]).await,
        "absent.toml",
    );
    assert_explains(
        &good()
            .with("password_file", "absent.txt")
            .run(&["status"])
            .await,
        "absent.txt",
    );
    assert_explains(
        &good().with("password_env", "UNSET").run(&["status"]).await,
        "UNSET",
    );
}

#[tokio::test]
async fn an_address_in_use() {
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    let url = format!("mysql://u:{SECRET}@{address}");
    assert_explains(
        &run_dbtriage(&["serve", "--web.listen-address", &address, &url]).await,
        &address,
    );
}
