//! Servers that track only some of their sessions, and say so.

use super::*;

async fn blind_spot(daemon: &Daemon, object: &str, reason: &str) -> Value {
    let is_it =
        |one: &Value| one["object"] == object && one["summary"].to_string().contains(reason);
    daemon.finding_where("blind_spot", is_it).await
}

drill_by_kind!(
    a_full_performance_schema_still_counts_the_waiters,
    [mysql_5_7, mysql_8_4, mariadb]
);
async fn a_full_performance_schema_still_counts_the_waiters(kind: Kind) {
    let builder = Server::builder(kind).setting("performance_schema_max_thread_instances=60");
    let server = builder.start().await;
    server.create_orders().await;
    let daemon = Daemon::watch(&server).await;
    let mut idle = Vec::new();
    for _ in 0..60 {
        idle.push(server.session("pool").await);
    }
    let _holder = holding(&server, "checkout", "BEGIN; SELECT * FROM orders").await;
    let mut migration = server.session("migration").await;
    migration.start("ALTER TABLE orders ADD coupon INT");

    let finding = blind_spot(&daemon, "locks", "run out of room for threads").await;
    assert_eq!(finding["level"], "warning");
    let queue = daemon.finding("metadata_lock_queue").await;
    assert_eq!(
        (&queue["evidence"]["waiters"], culprit_ids(&queue)),
        (&1.into(), vec![])
    );
    assert_eq!(daemon.locks(TARGET).await["complete"], false);
    let check = Config::watching(&server).run(&["check"]).await;
    assert_eq!(check.code, Some(1), "{check:#?}");
    assert!(
        check
            .stdout
            .contains("performance_schema_max_thread_instances"),
        "{check:#?}"
    );
}

drill_by_kind!(a_full_lock_table_is_a_blind_spot, mysql_8_4);
async fn a_full_lock_table_is_a_blind_spot(kind: Kind) {
    let builder = Server::builder(kind).setting("performance_schema_max_metadata_locks=2000");
    let server = builder.start().await;
    let daemon = Daemon::watch(&server).await;
    daemon
        .until_metric("collector_up", &[("collector", "locks")], 1.0)
        .await;
    let locks = format!(
        "SELECT sum(GET_LOCK(n, 0)) FROM ({}) AS many",
        numbers(2500)
    );
    let _hoarder = holding(&server, "jobs", &locks).await;
    blind_spot(&daemon, "locks", "run out of room for metadata locks").await;
}

drill_by_kind!(
    a_session_that_is_not_tracked_is_a_blind_spot,
    [postgres_18, mysql_8_4, mariadb]
);
async fn a_session_that_is_not_tracked_is_a_blind_spot(kind: Kind) {
    let server = Server::start(kind).await;
    let daemon = Daemon::watch(&server).await;
    daemon
        .until_metric("collector_up", &[("collector", "session_tracking")], 1.0)
        .await;
    server
        .run(kind.pick(
            "ALTER ROLE app SET track_activities = off",
            "INSERT INTO performance_schema.setup_actors VALUES ('%', 'app', '%', 'NO', 'NO')",
        ))
        .await;
    let session = server.session("checkout").await;
    let finding = blind_spot(&daemon, "session_tracking", "1 session").await;
    assert_eq!(finding["level"], "warning");
    session.close().await;
    daemon
        .until_metric("collector_up", &[("collector", "session_tracking")], 1.0)
        .await;
}
