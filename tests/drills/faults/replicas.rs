//! Servers that refuse some things. A monitor that asks anyway fills their logs.

use std::time::Instant;

use super::*;

drill!(a_standby_with_a_slot_sees_no_error, postgres);
async fn a_standby_with_a_slot_sees_no_error(primary: &Server) {
    primary.create_orders().await;
    primary.run("CREATE INDEX by_total ON orders (total)").await;
    primary.run("CREATE EXTENSION pg_stat_statements").await;
    let standby = Replica::builder().follow(primary).await;
    standby
        .run("SELECT pg_create_physical_replication_slot('cascade', true)")
        .await;
    let _reader = holding(&standby, "report", "BEGIN; SELECT * FROM orders").await;

    let config = Config::watching(&standby)
        .set("slow_interval", "250ms")
        .threshold("idle_in_transaction", "500ms");
    let daemon = Daemon::start(&config).await;
    daemon.finding("idle_in_transaction").await;
    daemon.polls(6).await;
    let metrics = until_all_is_seen(&daemon).await;
    assert_eq!(metrics.sum("server_info", &[("role", "replica")]), 1.0);
    let log = standby.process().log();
    assert!(!log.contains("ERROR") && !log.contains("WARNING"), "{log}");
}

drill_by_kind!(super_read_only_sees_no_error, [mysql_5_7, mysql_8_4]);
async fn super_read_only_sees_no_error(kind: Kind) {
    let pair = Pair::start(kind).await;
    pair.primary.create_orders().await;
    pair.primary
        .run("CREATE INDEX by_total ON orders (total)")
        .await;
    pair.until_caught_up().await;
    let server = &pair.replica;
    server.run("SET GLOBAL super_read_only = ON").await;
    let daemon = Daemon::start(&Config::watching(server).set("slow_interval", "250ms")).await;
    daemon.polls(8).await;

    let metrics = until_all_is_seen(&daemon).await;
    assert_eq!(metrics.sum("server_info", &[("role", "replica")]), 1.0);
    let tally = "SELECT SUM(count_star) > 0, SUM(sum_errors)
                 FROM performance_schema.events_statements_summary_by_user_by_event_name WHERE user = 'dbtriage'";
    assert_eq!(server.run(tally).await, [["1", "0"]]);
}

drill!(
    a_forbidden_read_is_logged_once_and_rarely_retried,
    postgres_18
);
async fn a_forbidden_read_is_logged_once_and_rarely_retried(server: &Server) {
    // Each reads the WAL senders.
    forbid(server, "xmin_horizon", "replication").await;
    forbid(server, "replication", "xmin_horizon").await;
}

async fn forbid(server: &Server, collector: &str, other: &str) {
    const SLOW_INTERVAL_SECONDS: u64 = 3;
    const FUNCTION: &str = "EXECUTE ON FUNCTION pg_stat_get_wal_senders()";
    let refusals = || {
        server
            .process()
            .log()
            .matches("ERROR:  permission denied for function")
            .count()
    };
    server.run(&format!("REVOKE {FUNCTION} FROM PUBLIC")).await;
    let (began, earlier_refusals) = (Instant::now(), refusals());
    let config = Config::watching(server)
        .set("interval", "50ms")
        .set("slow_interval", format!("{SLOW_INTERVAL_SECONDS}s"))
        .with("disable_collectors", vec![other]);
    let daemon = Daemon::start(&config).await;

    until_collector(&daemon, collector, 0.0).await;
    eventually("a retry", async || {
        ensure(refusals() - earlier_refusals >= 2, refusals())
    })
    .await;
    daemon.stays_quiet(&[], 10).await;
    let tries = (refusals() - earlier_refusals) as u64;
    assert!(
        tries <= 1 + began.elapsed().as_secs() / SLOW_INTERVAL_SECONDS,
        "{tries} tries"
    );
    assert_eq!(daemon.log().matches("permission denied").count(), 1);

    server.run(&format!("GRANT {FUNCTION} TO PUBLIC")).await;
    until_collector(&daemon, collector, 1.0).await;
}
