//! Transactions that are idle, or merely old.

use std::time::Instant;

use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::advice::{ActionKind, offered};
use crate::harness::*;

const CHECKOUT: [(&str, &str); 1] = [("application_name", "checkout")];

drill!(an_idle_transaction_is_named_and_an_idle_session_is_not, all);
async fn an_idle_transaction_is_named_and_an_idle_session_is_not(server: &Server) {
    server.create_orders().await;
    let daemon =
        Daemon::start(&Config::watching(server).threshold("idle_in_transaction", "1s")).await;
    let mut pooled = server.session("pool").await;
    pooled.run("BEGIN; SELECT * FROM orders; COMMIT").await;
    let mut forgetful = server.session("checkout").await;
    forgetful.run("BEGIN").await;
    forgetful
        .run("UPDATE orders SET total = 5 WHERE id = 1")
        .await;

    let finding = daemon.finding("idle_in_transaction").await;
    assert_eq!(culprit_ids(&finding), [forgetful.id()]);
    let culprit = &finding["culprits"][0];
    for age in ["idle_seconds", "transaction_seconds"] {
        assert!(culprit[age].as_f64() >= Some(1.0), "{culprit:#}");
    }
    // MariaDB keeps no idle session's last statement unless told to.
    if !server.kind().is_mariadb() {
        assert!(
            culprit["statement"]
                .as_str()
                .unwrap()
                .starts_with("UPDATE orders"),
            "{culprit:#}"
        );
    }
    let metrics = daemon.metrics().await;
    assert!(
        metrics.value("idle_in_transaction_max_seconds", &CHECKOUT) >= Some(1.0),
        "{metrics:?}"
    );
    assert_eq!(
        metrics.value(
            "idle_in_transaction_max_seconds",
            &[("application_name", "pool")]
        ),
        Some(0.0)
    );
    assert_eq!(daemon.findings_of("idle_in_transaction").await.len(), 1);

    server
        .run(finding["actions"][0]["sql"].as_str().unwrap())
        .await;
    daemon.until_closed("idle_in_transaction").await;
    assert!(forgetful.try_run("COMMIT").await.is_err());
    assert_eq!(
        pooled.value("SELECT total FROM orders WHERE id = 1").await,
        "0"
    );
}

drill!(a_busy_transaction_is_old_but_not_idle, all);
async fn a_busy_transaction_is_old_but_not_idle(server: &Server) {
    server.create_orders().await;
    let config = Config::watching(server)
        .threshold("idle_in_transaction", "5s")
        .threshold("long_transaction", "6s");
    let daemon = Daemon::start(&config).await;
    let mut short = server.session("storefront").await;
    let mut long = server.session("checkout").await;
    long.run("BEGIN").await;

    let finding = eventually("long_transaction", async || {
        long.run("SELECT * FROM orders").await;
        short.run("BEGIN; SELECT * FROM orders; COMMIT").await;
        let idle = daemon.findings_of("idle_in_transaction").await;
        assert!(idle.is_empty(), "{idle:#?}");
        daemon
            .findings_of("long_transaction")
            .await
            .pop()
            .ok_or("none".into())
    })
    .await;
    assert_eq!(culprit_ids(&finding), [long.id()]);
    assert!(
        daemon
            .metrics()
            .await
            .value("transaction_max_seconds", &CHECKOUT)
            >= Some(6.0)
    );

    long.run("COMMIT").await;
    daemon.until_closed("long_transaction").await;
}

drill!(a_long_running_user_is_named_only_for_blocking, both_engines);
async fn a_long_running_user_is_named_only_for_blocking(server: &Server) {
    server.create_orders().await;
    server.create_user("backup").await;
    let config = Config::watching(server)
        .with("long_running_users", ["backup"])
        .threshold("idle_in_transaction", "1s")
        .threshold("long_transaction", "1s");
    let daemon = Daemon::start(&config).await;
    let mut dump = server.session_as("backup", "dump").await;
    dump.run("BEGIN; SELECT * FROM orders").await;

    daemon
        .metrics_where("the dump to be old", |metrics| {
            metrics.value("idle_in_transaction_max_seconds", &[("user", "backup")]) >= Some(2.0)
        })
        .await;
    daemon
        .stays_quiet(&["idle_in_transaction", "long_transaction"], 2)
        .await;

    let mut migration = server.session("migration").await;
    migration
        .start_blocked("ALTER TABLE orders ADD coupon INT")
        .await;
    assert_eq!(
        culprit_ids(&daemon.finding("metadata_lock_queue").await)[0],
        dump.id()
    );
}

// PostgreSQL 18 lists a login before it is authenticated, with a transaction and a snapshot. Older ones do not.
drill!(a_slow_login_is_no_transaction, postgres);
async fn a_slow_login_is_no_transaction(server: &Server) {
    let config = Config::watching(server)
        .threshold("long_transaction", "1s")
        .threshold("xmin_age", 1);
    let daemon = Daemon::start(&config).await;
    let mut client = TcpStream::connect(("127.0.0.1", server.port()))
        .await
        .unwrap();
    let startup = b"\0\0\0\x20\0\x03\0\0user\0app\0database\0shop\0\0";
    client.write_all(startup).await.unwrap();
    assert_eq!(client.read_u8().await.unwrap(), b'R', "asks for a password");

    let mut writer = server.session("checkout").await;
    let lists_logins = "current_setting('server_version_num')::int >= 180000";
    let is_listed =
        "EXISTS (SELECT FROM pg_stat_activity WHERE state = 'starting' AND xact_start IS NOT NULL)";
    let agree = format!("SELECT ({is_listed} = ({lists_logins}))::text");
    assert_eq!(writer.value(&agree).await, "true");
    writer.run("SELECT txid_current()").await;
    writer.run("SELECT txid_current()").await;
    daemon.polls(8).await;
    daemon
        .stays_quiet(&["long_transaction", "vacuum_blocked"], 2)
        .await;
}

drill_by_kind!(ages_are_right_in_any_time_zone, all);
async fn ages_are_right_in_any_time_zone(kind: Kind) {
    // The system's zone, the server's and ours all differ.
    let zone = kind.pick("timezone=UTC+7", "default-time-zone=-07:00");
    let server = Server::builder(kind)
        .env("TZ", "JST-9")
        .setting(zone)
        .start()
        .await;
    server.create_orders().await;
    let mut session = server.session("checkout").await;
    let begun = Instant::now();
    session
        .run("BEGIN; UPDATE orders SET total = 5 WHERE id = 1")
        .await;
    let daemon = Daemon::watch(&server).await;

    for name in ["transaction_max_seconds", "idle_in_transaction_max_seconds"] {
        let metrics = daemon
            .metrics_where(name, |metrics| metrics.value(name, &CHECKOUT) >= Some(1.0))
            .await;
        // MySQL counts whole seconds.
        let most = begun.elapsed().as_secs_f64() + 2.0;
        assert!(metrics.value(name, &CHECKOUT) <= Some(most), "{metrics:?}");
    }
}

drill_by_kind!(the_advised_idle_timeout_closes_its_finding, all);
async fn the_advised_idle_timeout_closes_its_finding(kind: Kind) {
    let server = Server::start(kind).await;
    let daemon = Daemon::watch(&server).await;
    let setting = match kind {
        kind if kind.is_mariadb() => "idle_transaction_timeout",
        _ => kind.pick("idle_in_transaction_session_timeout", "wait_timeout"),
    };
    let is_it = |finding: &Value| finding["object"] == setting;
    let finding = daemon.finding_where("missing_safety_net", is_it).await;

    let mut admin = server.admin().await;
    admin.run(offered(&finding, ActionKind::SetTimeout)).await;
    if kind.is_postgres() {
        admin
            .run(offered(&finding, ActionKind::ReloadSettings))
            .await;
    }
    eventually("the net to be seen", async || {
        let findings = daemon.findings_of("missing_safety_net").await;
        ensure(!findings.iter().any(is_it), findings)
    })
    .await;
}

drill!(
    a_transaction_on_a_server_that_was_asleep_is_seen_at_once,
    mysql_8_4
);
async fn a_transaction_on_a_server_that_was_asleep_is_seen_at_once(server: &Server) {
    let mut till = server.session("till").await;
    // With this window, the counters and all that is read with them come only once in 40 polls.
    let daemon = Daemon::start(&Config::watching(server).set("window", "1m")).await;
    daemon.polls(20).await;
    till.run("BEGIN").await;
    daemon.polls(2).await;
    let open = daemon
        .metrics()
        .await
        .value("sessions", &[("state", "idle_in_transaction")]);
    assert_eq!(open, Some(1.0));
}

drill!(
    whatever_wakes_a_resting_postgres_is_seen_at_once,
    [postgres_13, postgres_18]
);
async fn whatever_wakes_a_resting_postgres_is_seen_at_once(server: &Server) {
    let mut till = server.session("till").await;
    let config = Config::watching(server).set("window", "1m");
    let daemon = Daemon::start(&config.set("slow_interval", "1m")).await;
    let after_two_polls = async |labels: &[(&str, &str)]| {
        daemon.polls(2).await;
        daemon.metrics().await.sum("sessions", labels)
    };
    let open = [("state", "idle_in_transaction")];
    for (statement, expected) in [
        ("BEGIN", 1.0),
        ("COMMIT", 0.0),
        ("BEGIN", 1.0),
        ("COMMIT", 0.0),
    ] {
        daemon.polls(5).await;
        till.run(statement).await;
        assert_eq!(after_two_polls(&open).await, expected);
    }
    daemon.polls(5).await;
    let newcomer = server.session("kiosk").await;
    assert_eq!(after_two_polls(&[("application_name", "kiosk")]).await, 1.0);
    daemon.polls(5).await;
    newcomer.close().await;
    daemon.polls(1).await;
    assert_eq!(after_two_polls(&[("application_name", "kiosk")]).await, 0.0);
    let errors = [("collector", "sessions")];
    assert_eq!(
        daemon
            .metrics()
            .await
            .sum("collector_errors_total", &errors),
        0.0
    );
}

drill!(a_role_is_renamed_under_a_resting_session, postgres_18);
async fn a_role_is_renamed_under_a_resting_session(server: &Server) {
    server.create_user("clerk").await;
    let _till = server.session_as("clerk", "till").await;
    let mut admin = server.admin().await;
    // The server is at rest again long before the names are next read.
    let daemon = Daemon::start(&Config::watching(server).set("slow_interval", "5s")).await;
    daemon.polls(5).await;
    admin.run("ALTER ROLE clerk RENAME TO cashier").await;
    eventually("the new name", async || {
        let metrics = daemon.metrics().await;
        ensure(
            metrics.sum("sessions", &[("user", "cashier")]) == 1.0,
            metrics,
        )
    })
    .await;
    admin.run("ALTER ROLE cashier RENAME TO clerk").await;
}
