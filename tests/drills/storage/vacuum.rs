//! `vacuum_blocked`, with each of its causes.

use serde_json::Value;

use super::statements;
use crate::advice::{ActionKind, actions, offered};
use crate::harness::*;

const KIND: &str = "vacuum_blocked";
const AGE: &str = "xmin_horizon_age_transactions";
const SNAPSHOT: &str = "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT * FROM orders";

fn quick() -> Config {
    Config::quick()
        .set("window", "1m")
        .threshold("xmin_age", 200)
}

/// 300 transactions, each of which leaves a dead row.
async fn write(server: &Server) {
    server
        .run("DO $$ BEGIN FOR n IN 1..300 LOOP UPDATE orders SET total = n WHERE id = 1; COMMIT; END LOOP; END $$")
        .await;
}

/// Waits until this is the only open finding of the kind.
async fn only_finding(daemon: &Daemon, cause: &str, culprit: &str) -> Value {
    eventually(&format!("{cause} alone to be blamed"), async || {
        let mut findings = daemon.findings_of(KIND).await;
        let is_it =
            |finding: &Value| finding["cause"] == cause && culprit_ids(finding)[0] == culprit;
        ensure(findings.len() == 1 && is_it(&findings[0]), &findings).map(|()| findings.remove(0))
    })
    .await
}

drill!(names_a_snapshot_and_the_table_that_suffers, postgres);
async fn names_a_snapshot_and_the_table_that_suffers(server: &Server) {
    server.create_orders().await;
    let mut harmless = server.session("checkout").await;
    harmless.run("BEGIN; SELECT * FROM orders").await;
    write(server).await;
    // From another database, so that the dead rows take a visit.
    let url = server.url().replace("/shop", "/postgres");
    let daemon = Daemon::start(&quick().target(TARGET, &url)).await;
    daemon.stays_quiet(&[KIND], 2).await;
    assert_eq!(daemon.metrics().await.matching(AGE, &[]).len(), 4);

    let mut report = server.session("report").await;
    report.run(SNAPSHOT).await;
    write(server).await;
    let has_tables = |finding: &Value| {
        culprit_ids(finding) == [report.id()]
            && finding["evidence"]["tables"][0]["dead_rows"].as_u64() >= Some(300)
    };
    let finding = daemon.finding_where(KIND, has_tables).await;
    assert_eq!(finding["cause"], "session");
    assert_eq!(finding["evidence"]["tables"][0]["table"], "public.orders");
    let is_held = |metrics: &Metrics| metrics.value(AGE, &[("holder", "session")]) >= Some(300.0);
    let metrics = daemon.metrics_where("the age", is_held).await;
    assert_eq!(
        metrics.value(AGE, &[("holder", "replication_slot")]),
        Some(0.0)
    );

    server.run(statements(&finding)[0]).await;
    daemon.until_closed(KIND).await;
}

drill!(
    names_a_writer_and_then_its_prepared_transaction_but_no_passing_query,
    postgres
);
async fn names_a_writer_and_then_its_prepared_transaction_but_no_passing_query(server: &Server) {
    server.create_orders().await;
    let config = quick().target(TARGET, &server.url());
    let daemon = Daemon::start(&config).await;
    let mut writer = server.session("import").await;
    writer
        .run("BEGIN; UPDATE orders SET total = 1 WHERE id = 2")
        .await;
    write(server).await;
    only_finding(&daemon, "session", writer.id()).await;

    writer.run("PREPARE TRANSACTION 'it''s'").await;
    let mut passing = server.session("storefront").await;
    passing.run(SNAPSHOT).await;
    daemon.polls(2).await;
    let finding = only_finding(&daemon, "prepared_transaction", "prepared:it's").await;
    let look = config.run(&["status", "--json"]).await.json();
    assert_eq!(look["findings"][0]["id"], finding["id"]);

    passing.run("COMMIT").await;
    server.run(statements(&finding)[0]).await;
    daemon.until_closed(KIND).await;
}

drill!(names_a_session_whose_role_was_dropped, postgres);
async fn names_a_session_whose_role_was_dropped(server: &Server) {
    server.create_orders().await;
    let role = format!("CREATE ROLE leaver LOGIN PASSWORD '{APP_PASSWORD}'");
    server.run(&role).await;
    let mut report = server.session_as("leaver", "report").await;
    report
        .run("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        .await;
    server.run("DROP ROLE leaver").await;
    write(server).await;

    let daemon = Daemon::start(&quick().target(TARGET, &server.url())).await;
    let finding = only_finding(&daemon, "session", report.id()).await;
    server.run(statements(&finding)[0]).await;
    daemon.until_closed(KIND).await;
}

/// Opens a snapshot on the standby, and waits until the primary has heard of it through that view's column.
async fn open_report(primary: &Server, standby: &Server, column: &str, view: &str) -> Session {
    let mut report = standby.session("report").await;
    report.run(SNAPSHOT).await;
    let xmin = report
        .value("SELECT backend_xmin FROM pg_stat_activity WHERE pid = pg_backend_pid()")
        .await;
    eventually("the feedback", async || {
        let heard = primary.run(&format!("SELECT {column} FROM {view}")).await;
        ensure(heard == [[xmin.as_str()]], heard)
    })
    .await;
    report
}

drill_by_kind!(
    follows_a_standbys_feedback_to_its_query_and_to_the_slot_it_leaves,
    postgres
);
async fn follows_a_standbys_feedback_to_its_query_and_to_the_slot_it_leaves(kind: Kind) {
    let primary = Server::builder(kind)
        .setting("autovacuum=off")
        .start()
        .await;
    primary.create_orders().await;
    let mut standby = Replica::builder()
        .name("reports")
        .setting("hot_standby_feedback=on")
        .setting("wal_receiver_status_interval=1s")
        .follow(&primary)
        .await;
    let alone = Daemon::start(&quick().target("primary", &primary.url())).await;
    let config = quick()
        .target("primary", &primary.url())
        .with("cluster", "shop");
    let config = config
        .target("standby", &standby.url())
        .with("cluster", "shop");

    let report = open_report(&primary, &standby, "backend_xmin", "pg_stat_replication").await;
    write(&primary).await;
    let sender = primary.run("SELECT pid FROM pg_stat_replication").await;
    let finding = only_finding(&alone, "standby", &sender[0][0]).await;
    assert_eq!(finding["culprits"][0]["application"], "reports");
    assert!(statements(&finding).is_empty(), "{finding:#}");
    drop(alone);

    let daemon = Daemon::start(&config).await;
    let finding = only_finding(&daemon, "standby", report.id()).await;
    assert_eq!(finding["target"], "primary");
    assert_eq!(finding["actions"][0]["target"], "standby");
    standby.run(statements(&finding)[0]).await;
    daemon.until_closed(KIND).await;

    primary
        .run("SELECT pg_create_physical_replication_slot('reports')")
        .await;
    standby
        .run("ALTER SYSTEM SET primary_slot_name = 'reports'")
        .await;
    standby.run("SELECT pg_reload_conf()").await;
    let report = open_report(&primary, &standby, "xmin", "pg_replication_slots").await;
    write(&primary).await;
    only_finding(&daemon, "standby", report.id()).await;

    standby.kill().await;
    let finding = only_finding(&daemon, "replication_slot", "slot:reports").await;
    assert_eq!(finding["evidence"]["only_catalogs"], false);
    // So far it may only be restarting.
    assert!(actions(&finding, ActionKind::DropSlot).is_empty());
    let later = Daemon::start(&quick().target("primary", &primary.url())).await;
    let finding = only_finding(&later, "replication_slot", "slot:reports").await;
    primary.run(offered(&finding, ActionKind::DropSlot)).await;
    assert!(
        primary
            .run("SELECT 1 FROM pg_replication_slots")
            .await
            .is_empty()
    );
    daemon.until_closed(KIND).await;
}

drill_by_kind!(
    names_a_logical_slot_as_holding_only_the_catalogs,
    postgres_18
);
async fn names_a_logical_slot_as_holding_only_the_catalogs(kind: Kind) {
    let server = Server::builder(kind)
        .setting("wal_level=logical")
        .start()
        .await;
    server.create_orders().await;
    server
        .run("SELECT pg_create_physical_replication_slot('archive', true)")
        .await;
    server
        .run("SELECT pg_create_logical_replication_slot('feed', 'pgoutput')")
        .await;
    write(&server).await;
    let daemon = Daemon::start(&quick().target(TARGET, &server.url())).await;

    let finding = only_finding(&daemon, "replication_slot", "slot:feed").await;
    assert_eq!(culprit_ids(&finding), ["slot:feed"]);
    assert_eq!(finding["evidence"]["only_catalogs"], true);
    assert!(
        daemon
            .metrics()
            .await
            .value(AGE, &[("holder", "replication_slot")])
            >= Some(300.0)
    );
}
