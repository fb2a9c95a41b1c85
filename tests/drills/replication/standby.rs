//! What holds up a PostgreSQL standby's replay, and a subscription that fails.

use super::*;

drill_by_kind!(names_what_holds_replay_up, postgres);
async fn names_what_holds_replay_up(kind: Kind) {
    let pair = Pair::of(
        Server::builder(kind),
        Replica::builder().setting("max_standby_streaming_delay=-1"),
    )
    .await;
    let (primary, standby) = (&pair.primary, &pair.replica);
    primary.create_orders().await;
    let config = quick(pair.config());
    let daemon = Daemon::start(&config).await;
    until_healthy(&daemon, &pair).await;

    // Neither an idle primary nor a reader that is in nobody's way is lag.
    let mut report = standby.session("report").await;
    report.run("BEGIN; SELECT * FROM orders").await;
    daemon.stays_quiet(ALL, QUIET_POLLS).await;
    primary.run("ALTER TABLE orders ADD coupon INT").await;
    let finding = caused_by(&daemon, LAG, "blocked_by_session").await;
    assert_eq!(
        (&finding["target"], culprit_ids(&finding)),
        (&REPLICA.into(), vec![report.id()])
    );
    assert_only(&daemon, &finding).await;
    standby.run(offered(&finding, ActionKind::Terminate)).await;
    until_healthy(&daemon, &pair).await;

    let mut export = standby.session("export").await;
    export
        .run("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        .await;
    for sql in [
        "DELETE FROM orders WHERE id > 5",
        "VACUUM (TRUNCATE false) orders",
        WRITE,
    ] {
        primary.run(sql).await;
    }
    let finding = caused_by(&daemon, LAG, "blocked_by_session").await;
    assert_eq!(culprit_ids(&finding), [export.id()]);
    assert_eq!(finding["evidence"]["inferred"], true);
    standby.run(offered(&finding, ActionKind::Terminate)).await;
    until_healthy(&daemon, &pair).await;

    let mut dump = standby.session("pg_dump").await;
    dump.run("BEGIN; LOCK orders IN ACCESS SHARE MODE").await;
    primary.run("ALTER TABLE orders DROP coupon").await;
    let finding = caused_by(&daemon, LAG, "blocked_by_session").await;
    assert_eq!(culprit_ids(&finding), [dump.id()]);
    assert_eq!(finding["actions"], Value::Array(Vec::new()));
    dump.close().await;
    until_healthy(&daemon, &pair).await;

    standby.run("SELECT pg_wal_replay_pause()").await;
    primary.run(WRITE).await;
    let finding = caused_by(&daemon, LAG, "paused").await;
    let look = config.run(&["status", "--json"]).await.json();
    assert!(
        look["findings"]
            .as_array()
            .unwrap()
            .iter()
            .any(|one| one["id"] == finding["id"]),
        "{look:#}"
    );
    let alone = Daemon::start(&quick(Config::watching(standby))).await;
    let blind = caused_by(&alone, LAG, "paused").await;
    assert!(
        actions(&blind, ActionKind::ResumeReplay).is_empty(),
        "resuming might shut it down"
    );
    standby
        .run(offered(&finding, ActionKind::ResumeReplay))
        .await;
    until_healthy(&daemon, &pair).await;

    reconfigure(standby, "recovery_min_apply_delay = '1h'").await;
    daemon.polls(2).await;
    primary.run(WRITE).await;
    daemon
        .metrics_where("WAL that waits", |now| {
            now.sum("replication_lag_bytes", &[]) > 0.0
        })
        .await;
    daemon.stays_quiet(ALL, QUIET_POLLS).await;
}

drill_by_kind!(a_subscription_that_is_blocked_or_keeps_failing, postgres);
async fn a_subscription_that_is_blocked_or_keeps_failing(kind: Kind) {
    let publisher = Server::builder(kind)
        .setting("wal_level=logical")
        .start()
        .await;
    let subscriber = Server::builder(kind)
        .setting("wal_retrieve_retry_interval=500ms")
        .start()
        .await;
    for server in [&publisher, &subscriber] {
        server.create_orders().await;
    }
    publisher
        .run("CREATE PUBLICATION sales FOR TABLE orders")
        .await;
    let login = format!(
        "host=127.0.0.1 port={} dbname=shop user={APP_USER} password={APP_PASSWORD}",
        publisher.port()
    );
    subscriber.run(&format!("CREATE SUBSCRIPTION sales CONNECTION '{login}' PUBLICATION sales WITH (copy_data = false)")).await;
    let daemon = Daemon::start(&quick(Config::quick().cluster(&publisher, &subscriber))).await;
    let up = async |value| {
        daemon
            .until_metric("replication_up", &[("channel", "sales")], value)
            .await
    };
    up(1.0).await;
    publisher.run(WRITE).await;
    daemon.stays_quiet(ALL, QUIET_POLLS).await;

    let mut report = subscriber.session("report").await;
    report.run("BEGIN; SELECT * FROM orders FOR UPDATE").await;
    publisher.run(WRITE).await;
    let finding = caused_by(&daemon, LAG, "blocked_by_session").await;
    assert_eq!(culprit_ids(&finding), [report.id()]);
    assert_eq!(finding["evidence"]["source"], PRIMARY);
    // From its publisher alone, nothing tells a slow link from a busy worker.
    let from_publisher = Daemon::start(&quick(Config::watching(&publisher))).await;
    assert_eq!(from_publisher.finding(LAG).await["cause"], Value::Null);
    let alone = Daemon::start(&quick(Config::watching(&subscriber))).await;
    caused_by(&alone, LAG, "blocked_by_session").await;
    assert_only(&daemon, &finding).await;
    subscriber
        .run(offered(&finding, ActionKind::Terminate))
        .await;
    daemon
        .until_metric("replication_lag_seconds", &[], 0.0)
        .await;

    subscriber.run(
        "CREATE FUNCTION nap() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(600); RETURN NEW; END';
         CREATE TRIGGER nap BEFORE UPDATE ON orders FOR EACH ROW EXECUTE FUNCTION nap();
         ALTER TABLE orders ENABLE ALWAYS TRIGGER nap",
    ).await;
    publisher.run(WRITE).await;
    let finding = caused_by(&daemon, LAG, "large_transaction").await;
    let worker = subscriber
        .run("SELECT pid FROM pg_stat_subscription")
        .await
        .concat();
    assert_eq!(culprit_ids(&finding), worker);
    assert_eq!(finding["actions"], Value::Array(Vec::new()));
    let mut migration = subscriber.session("migration").await;
    migration.start_blocked("DROP TRIGGER nap ON orders").await;
    subscriber
        .run(&format!("SELECT pg_terminate_backend({})", worker[0]))
        .await;
    migration.finish().await.expect("the trigger is dropped");
    daemon
        .until_metric("replication_lag_seconds", &[], 0.0)
        .await;

    for server in [&subscriber, &publisher] {
        server.run("INSERT INTO orders VALUES (11, 0, '')").await;
    }
    let cause = Value::from((kind != Kind::Postgres13).then_some("apply_error"));
    let finding = daemon
        .finding_where(BROKEN, |one| one["cause"] == cause)
        .await;
    assert_eq!([&finding["target"], &finding["object"]], [REPLICA, "sales"]);
    up(0.0).await;
    subscriber.run("ALTER SUBSCRIPTION sales DISABLE").await;
    caused_by(&daemon, BROKEN, "stopped").await;
}
