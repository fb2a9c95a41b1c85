//! PostgreSQL, with the settings, databases and functions of RDS and Aurora.

use serde_json::Value;

use crate::harness::*;

const NET: &str = "missing_safety_net";

drill_by_kind!(rds_reserves_slots_and_keeps_its_database, [postgres_18]);
async fn rds_reserves_slots_and_keeps_its_database(kind: Kind) {
    let settings = [
        "max_connections=50",
        "rds.rds_reserved_connections=4",
        "rds.rds_superuser_reserved_connections=2",
        "idle_in_transaction_session_timeout=86400000",
        "track_counts=off",
        "log_connections=on",
    ];
    let builder = settings
        .into_iter()
        .fold(Server::builder(kind), ServerBuilder::setting);
    let server = builder.start().await;
    let mut sessions = Vec::new();
    for database in ["rdsadmin", "cloudsqladmin", "billing"] {
        server.run(&format!("CREATE DATABASE {database}")).await;
        let login = Login {
            database: Some(database.into()),
            ..server.login("").administrator()
        };
        let (mut holder, mut waiter) = (login.connect().await, login.connect().await);
        holder.run("CREATE TABLE heartbeat (id int)").await;
        holder.run("BEGIN; LOCK heartbeat").await;
        waiter.start_blocked("SELECT * FROM heartbeat").await;
        sessions.push((holder, waiter));
    }
    server
        .run("REVOKE CONNECT ON DATABASE rdsadmin FROM PUBLIC")
        .await;

    let daemon = Daemon::start(&Config::watching(&server).set("explain", true)).await;
    daemon.until_metric("connections_limit", &[], 41.0).await;
    let is_timeout = |net: &Value| net["cause"] == "idle_transaction_timeout";
    let net = daemon.finding_where(NET, is_timeout).await;
    let is_counts = |spot: &Value| spot["summary"].to_string().contains("track_counts");
    let spot = daemon.finding_where("blind_spot", is_counts).await;
    for (finding, setting) in [
        (net, "idle_in_transaction_session_timeout = 300000"),
        (spot, "track_counts = 1"),
    ] {
        let remedy = format!("Set {setting} in the DB parameter group");
        assert!(
            finding["remedy"].to_string().contains(&remedy),
            "{finding:#}"
        );
        assert_eq!(finding["actions"], serde_json::json!([]));
    }

    let is_named = |queue: &Value| queue["object"].to_string().contains("heartbeat");
    daemon.finding_where("metadata_lock_queue", is_named).await;
    daemon.polls(12).await;
    let log = server.process().log();
    let has_entered = |database| log.contains(&format!("user={MONITOR_USER} database={database}"));
    assert_eq!(
        ["rdsadmin", "cloudsqladmin", "billing"].map(has_entered),
        [false, false, true]
    );
    let spots = Value::from(daemon.findings_of("blind_spot").await).to_string();
    assert!(!spots.contains("admin cannot"), "{spots}");
}

/// A standby stands in for the reader, and a table for what it feeds back.
const AURORA: &str = "
    CREATE TABLE public.replica_status AS
      SELECT * FROM (VALUES ('orders-1', 'MASTER_SESSION_ID', NULL::real, NULL::bigint), ('orders-2', 'e7a4', 18, 0))
        AS instances (server_id, session_id, replica_lag_in_msec, feedback_xmin);
    ALTER TABLE public.replica_status ADD last_update_timestamp timestamptz;
    CREATE FUNCTION pg_catalog.aurora_version() RETURNS text RETURN '17.7.2';
    CREATE FUNCTION pg_catalog.aurora_db_instance_identifier() RETURNS text
      RETURN CASE WHEN pg_is_in_recovery() THEN 'orders-2' ELSE 'orders-1' END;
    CREATE FUNCTION pg_catalog.aurora_replica_status() RETURNS SETOF public.replica_status
      LANGUAGE sql SECURITY DEFINER AS 'TABLE public.replica_status'";

drill_by_kind!(
    an_aurora_reader_that_holds_vacuum_back_is_named,
    [postgres_18]
);
async fn an_aurora_reader_that_holds_vacuum_back_is_named(kind: Kind) {
    const KIND: &str = "vacuum_blocked";
    let pair = Pair::of(
        Server::builder(kind).setting("autovacuum=off"),
        Replica::builder(),
    )
    .await;
    let writer = &pair.primary;
    writer.create_orders().await;
    writer.run(AURORA).await;
    pair.until_caught_up().await;
    let quick = || Config::quick().threshold("xmin_age", 200);
    let alone = Daemon::start(&quick().target(PRIMARY, &writer.url())).await;
    alone
        .until_metric("server_info", &[("flavor", "aurora_postgres")], 1.0)
        .await;
    let is_unwatched = |spot: &Value| spot["evidence"]["unwatched_readers"][0] == "orders-2";
    alone.finding_where("blind_spot", is_unwatched).await;
    let is_for_cluster = |net: &Value| {
        net["remedy"]
            .to_string()
            .contains("DB cluster parameter group")
    };
    alone.finding_where(NET, is_for_cluster).await;

    let mut report = pair.replica.session("report").await;
    report
        .run("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        .await;
    let xmin = report
        .value("SELECT backend_xmin FROM pg_stat_activity WHERE pid = pg_backend_pid()")
        .await;
    writer.run("DO $$ BEGIN FOR n IN 1..300 LOOP INSERT INTO orders (id) VALUES (-n); COMMIT; END LOOP; END $$").await;
    alone.stays_quiet(&[KIND], 3).await;
    let feed_back = |xmin| {
        format!("UPDATE replica_status SET feedback_xmin = {xmin} WHERE server_id = 'orders-2'")
    };
    writer.run(&feed_back(&*xmin)).await;
    let finding = alone.finding(KIND).await;
    assert_eq!(culprit_ids(&finding), ["reader:orders-2"]);
    assert_eq!(finding["actions"], serde_json::json!([]));
    drop(alone);

    let daemon = Daemon::start(&quick().cluster(writer, &pair.replica)).await;
    let finding = daemon
        .finding_where(KIND, |one| culprit_ids(one)[0] == report.id())
        .await;
    assert_eq!(finding["actions"][0]["target"], REPLICA);
    daemon
        .until_metric("aurora_replica_lag_seconds", &[("target", REPLICA)], 0.018)
        .await;
    writer.run(&feed_back("NULL")).await;
    daemon.until_closed(KIND).await;
}
