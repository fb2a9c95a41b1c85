//! Our own reads and logins meet an exclusive lock.

use super::*;

// PostgreSQL 18 reads pg_constraint to open any table, so there this lock stops every client as well.
drill!(a_locked_catalog_blinds_one_collector, postgres_13);
async fn a_locked_catalog_blinds_one_collector(server: &Server) {
    server.create_orders().await;
    // With no index to look at, the database would not be visited again.
    server.run("CREATE INDEX by_note ON orders (note)").await;
    let config = Config::watching(server).set("slow_interval", "250ms");
    let daemon = Daemon::start(&config).await;
    until_all_is_seen(&daemon).await;
    let holder = holding(server, "checkout", HOLD_ROW).await;
    let mut waiter = server.session("refunds").await;

    // The lock is only pending, behind a reader.
    let mut reader = holding(
        server,
        "report",
        "BEGIN; SELECT count(*) FROM pg_constraint",
    )
    .await;
    let mut maintenance = holding(server, "maintenance", "BEGIN").await;
    maintenance.start_blocked("LOCK TABLE pg_constraint").await;
    until_collector(&daemon, "indexes", 0.0).await;

    waiter.start_blocked(WANT_ROW).await;
    let finding = blaming(&daemon, "row_lock_queue", &holder).await;
    assert_eq!(finding["object"], "public.orders");
    let finding = blaming(&daemon, "metadata_lock_queue", &reader).await;
    assert_eq!(finding["object"], "pg_catalog.pg_constraint");
    let metrics = daemon.metrics().await;
    for collector in ["sessions", "locks", "row_locks", "settings"] {
        let up = metrics.value("collector_up", &[("collector", collector)]);
        assert_eq!(up, Some(1.0), "{collector}");
    }

    reader.run("COMMIT").await;
    maintenance.finish().await.unwrap();
    maintenance.run("COMMIT").await;
    until_collector(&daemon, "indexes", 1.0).await;
}

drill!(
    a_locked_statistics_table_blinds_one_collector,
    [mysql_5_7, mysql_8_4]
);
async fn a_locked_statistics_table_blinds_one_collector(server: &Server) {
    server.create_orders().await;
    let config = Config::watching(server).set("slow_interval", "250ms");
    let daemon = Daemon::start(&config).await;
    until_all_is_seen(&daemon).await;

    // MySQL 8 rejects LOCK TABLES on it, but not an ALTER, whose pending lock stops readers as well.
    let read = "BEGIN; SELECT count(*) FROM mysql.innodb_index_stats";
    let mut reader = holding(server, "report", read).await;
    let mut maintenance = server.session("maintenance").await;
    maintenance
        .start_blocked("ALTER TABLE mysql.innodb_index_stats COMMENT ''")
        .await;
    until_collector(&daemon, "indexes", 0.0).await;
    let scene = PileUp::stage(server, 2).await;
    blaming(&daemon, "metadata_lock_queue", &scene.holder).await;

    server.end(maintenance.id()).await;
    reader.run("COMMIT").await;
    until_collector(&daemon, "indexes", 1.0).await;
}

drill!(a_locked_grant_table_blinds_one_collector, mysql_8_4);
async fn a_locked_grant_table_blinds_one_collector(server: &Server) {
    server.create_orders().await;
    let config = Config::watching(server).set("slow_interval", "250ms");
    let daemon = Daemon::start(&config).await;
    until_all_is_seen(&daemon).await;

    let lock = "LOCK TABLES mysql.user WRITE";
    let mut maintenance = holding(server, "maintenance", lock).await;
    until_collector(&daemon, "role_limits", 0.0).await;
    let scene = PileUp::stage(server, 2).await;
    blaming(&daemon, "metadata_lock_queue", &scene.holder).await;

    maintenance.run("UNLOCK TABLES").await;
    until_collector(&daemon, "role_limits", 1.0).await;
}

/// A server on which a login to `archive` hangs until the returned session commits.
async fn with_a_locked_database(kind: Kind) -> (Server, Session) {
    // A worker that came by would wait for the lock too, and pass for one of our logins.
    let builder = Server::builder(kind).setting("autovacuum=off");
    let server = builder.start().await;
    server.run("CREATE DATABASE archive").await;
    let mut login = server.login("maintenance");
    login.database = Some("archive".into());
    let mut maintenance = login.connect().await;
    // As VACUUM FULL does. A login waits for it before any time limit applies, and stays when its client leaves.
    maintenance.run("BEGIN; LOCK TABLE pg_class").await;
    (server, maintenance)
}

async fn watch_until_a_login_hangs(proxy: &Proxy) -> Daemon {
    let config = Config::quick().set("slow_interval", "250ms");
    let daemon = Daemon::start(&config.target(TARGET, proxy.url())).await;
    until_collector(&daemon, "indexes", 0.0).await;
    until_collector(&daemon, "settings", 1.0).await;
    daemon
}

drill_by_kind!(logins_that_hang_do_not_pile_up, postgres);
async fn logins_that_hang_do_not_pile_up(kind: Kind) {
    let (server, mut maintenance) = with_a_locked_database(kind).await;
    server.create_orders().await;
    let proxy = Proxy::start(&server).await;
    let daemon = watch_until_a_login_hangs(&proxy).await;
    let mut admin = server.admin().await;
    let hung = admin.waiting_ids().await;
    assert_eq!(hung.len(), 1);

    let mut scene = PileUp::stage(&server, 2).await;
    blaming(&daemon, "metadata_lock_queue", &scene.holder).await;
    scene.release().await;
    daemon.polls(24).await;
    assert_eq!(admin.waiting_ids().await, hung);

    // A struggling server lets polls time out, and can least spare a slot for each.
    proxy.inflict(Fault::Stall);
    daemon.until_metric("up", &[], 0.0).await;
    proxy.heal();
    daemon.until_metric("up", &[], 1.0).await;
    daemon.polls(24).await;
    assert_eq!(admin.waiting_ids().await, hung);

    maintenance.run("COMMIT").await;
    until_all_is_seen(&daemon).await;
    maintenance.close().await;
    admin.run("DROP DATABASE archive").await;
}

drill_by_kind!(a_hung_login_is_not_awaited_from_a_successor, postgres_18);
async fn a_hung_login_is_not_awaited_from_a_successor(kind: Kind) {
    let (server, _maintenance) = with_a_locked_database(kind).await;
    let successor = Server::start(kind).await;
    successor.run("CREATE DATABASE archive").await;
    let proxy = Proxy::start(&server).await;
    let daemon = watch_until_a_login_hangs(&proxy).await;

    proxy.inflict(Fault::Freeze { after_bytes: 0 });
    daemon.until_metric("up", &[], 0.0).await;
    proxy.redirect(&successor);
    proxy.heal();
    until_collector(&daemon, "indexes", 1.0).await;
}

drill_by_kind!(a_locked_shared_catalog_costs_no_connection, postgres);
async fn a_locked_shared_catalog_costs_no_connection(kind: Kind) {
    // A worker or a client in another database would rightly bring a login there, to read its tables' names.
    let server = Server::builder(kind)
        .setting("autovacuum=off")
        .start()
        .await;
    let proxy = Proxy::start(&server).await;
    let config = Config::quick().set("slow_interval", "1h");
    let daemon = Daemon::start(&config.target(TARGET, proxy.url())).await;
    until_all_is_seen(&daemon).await;
    let logins = proxy.accepted();
    let mut maintenance = server.session("maintenance").await;
    let oldest =
        "SELECT pid FROM pg_stat_activity WHERE usename = 'dbtriage' ORDER BY backend_start";
    let fast_connection = maintenance.value(oldest).await;

    // No one can log in now, so the connection that we have must be kept.
    maintenance
        .run("BEGIN; LOCK TABLE pg_database, pg_authid")
        .await;
    daemon.stays_quiet(&[], 6).await;
    maintenance.run("COMMIT").await;
    until_collector(&daemon, "sessions", 1.0).await;
    assert_eq!(maintenance.value(oldest).await, fast_connection);
    assert_eq!(proxy.accepted(), logins);
}

drill!(an_explain_that_meets_a_lock_gives_up_alone, both_engines);
async fn an_explain_that_meets_a_lock_gives_up_alone(server: &Server) {
    crate::statements::create_events(server).await;
    server.create_orders().await;
    let reset = server.pick(
        "SELECT pg_stat_statements_reset()",
        "TRUNCATE performance_schema.events_statements_summary_by_digest",
    );
    server.run(reset).await;
    // So that it is among the costliest, which are explained.
    let mut client = server.session("report").await;
    let join = "SELECT a.id FROM orders, events a, events b WHERE a.code < b.code AND a.code + b.code = total";
    crate::statements::repeat(&mut client, join, 3).await;
    server.create_user("planner").await;
    server
        .run(server.pick(
            "GRANT pg_monitor TO planner",
            "GRANT PROCESS ON *.* TO planner; GRANT SELECT ON performance_schema.* TO planner",
        ))
        .await;
    let scene = PileUp::stage(server, 2).await;

    let url = server.url_as(&format!("planner:{APP_PASSWORD}"));
    let daemon = Daemon::start(&Config::quick().set("explain", true).target(TARGET, &url)).await;
    crate::statements::until_ranked(&daemon, "orders", |entry| {
        entry["no_plan"].to_string().contains("met a lock")
    })
    .await;
    blaming(&daemon, "metadata_lock_queue", &scene.holder).await;
    let mut latecomer = server.session("storefront").await;
    latecomer.start_blocked("SELECT * FROM orders").await;
    let metrics = daemon
        .until_metric("lock_waiters", &[("layer", "metadata")], 4.0)
        .await;
    assert_eq!(
        metrics.value("collector_up", &[("collector", "statements")]),
        Some(1.0)
    );
}
