//! The remedy fits who is in the queue.

use super::*;

drill!(a_concurrent_index_build_is_waited_for, postgres);
async fn a_concurrent_index_build_is_waited_for(server: &Server) {
    server.create_orders().await;
    server.run("CREATE TABLE visits (id INT)").await;
    let daemon = Daemon::watch(server).await;
    let report = holding(
        server,
        "report",
        "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT * FROM visits",
    )
    .await;
    let create = "CREATE INDEX CONCURRENTLY by_total ON orders (total)";
    let mut build = blocked(server, "migration", create).await;
    let finding = queue(&daemon, METADATA, 1, report.id()).await;
    assert_says(&finding["remedy"], "No query is blocked, so wait");
    assert!(!text(&finding["remedy"]).contains("safest"), "{finding:#}");
    assert_eq!(aims(&finding), [("cancel", build.id())]);
    assert_says(&finding["actions"][0]["risk"], "the invalid index by_total");

    server.run("UPDATE orders SET total = 1").await;
    server.run(offered(&finding, ActionKind::Cancel)).await;
    build.finish().await.unwrap_err();
    let invalid = "SELECT indexrelid::regclass::text FROM pg_index WHERE NOT indisvalid";
    assert_eq!(server.run(invalid).await, [["by_total"]]);
    assert_eq!(build.try_run(create).await.unwrap_err().code, "42P07");
}

drill!(
    ddl_that_has_worked_and_now_waits_says_what_it_would_lose,
    [mysql_8_4, mariadb]
);
async fn ddl_that_has_worked_and_now_waits_says_what_it_would_lose(server: &Server) {
    create_big(server, 17).await;
    let daemon = Daemon::watch(server).await;
    let (mut migration, mut holder) = (
        server.session("migration").await,
        server.session("checkout").await,
    );
    let mut admin = server.admin().await;
    let state = format!(
        "SELECT state FROM information_schema.processlist WHERE id = {}",
        migration.id()
    );
    migration.start("ALTER TABLE big ADD INDEX (n), FORCE, ALGORITHM = INPLACE, LOCK = NONE");
    eventually("the rebuild to be at work", async || {
        let state = admin.value(&state).await;
        ensure(state == "altering table", state)
    })
    .await;
    holder.run("BEGIN; SELECT * FROM big WHERE id = 1").await;
    server.until_waiting([&migration]).await;
    let mut reader = blocked(server, "storefront", "SELECT * FROM big WHERE id = 1").await;
    queue(&daemon, METADATA, 2, holder.id()).await;

    // A single look cannot tell the last lock from the first, and so must allow for all of the statement's time.
    let config = Config::watching(server);
    let finding = eventually("a risk", async || {
        let look = config.run(&["status", "--json"]).await.json()["findings"][0].clone();
        ensure(look["actions"][0]["risk"].is_string(), &look).map(|()| look)
    })
    .await;
    assert_eq!(aims(&finding)[0], ("cancel", migration.id()));
    assert_says(
        &finding["actions"][0]["risk"],
        "last lock and not its first, it loses up to",
    );
    assert!(!text(&finding["remedy"]).contains("safest"), "{finding:#}");
    server.run(offered(&finding, ActionKind::Cancel)).await;
    reader.finish().await.expect("the reader is freed");
    holder.run("COMMIT").await;
    migration.finish().await.unwrap_err();
    assert_eq!(server.run("SHOW INDEX FROM big").await.len(), 1);
}

drill!(
    a_global_read_lock_is_not_blamed_on_ddl,
    [mysql_5_7, mysql_8_4, mariadb]
);
async fn a_global_read_lock_is_not_blamed_on_ddl(server: &Server) {
    server.create_orders().await;
    let daemon = Daemon::watch(server).await;
    let holder = holding(server, "snapshot", "FLUSH TABLES WITH READ LOCK").await;
    let mut writer = blocked(server, "checkout", "UPDATE orders SET total = 1").await;
    let finding = queue(&daemon, METADATA, 1, holder.id()).await;
    let remedy = text(&finding["remedy"]);
    assert!(
        !remedy.contains("DDL") && !remedy.contains("migrations"),
        "{remedy}"
    );
    assert_says(&finding["remedy"], "Backups take this lock");
    assert_eq!(aims(&finding), [("terminate", holder.id())]);
    server.run(offered(&finding, ActionKind::Terminate)).await;
    writer.finish().await.expect("the writer is freed");
}

drill!(a_deferrable_reader_waits_for_the_writer, postgres);
async fn a_deferrable_reader_waits_for_the_writer(server: &Server) {
    server.create_orders().await;
    let daemon = Daemon::watch(server).await;
    let _bystander = holding(
        server,
        "till",
        "BEGIN; UPDATE orders SET total = 1 WHERE id = 2",
    )
    .await;
    let writer = holding(
        server,
        "checkout",
        "BEGIN ISOLATION LEVEL SERIALIZABLE; UPDATE orders SET total = 1 WHERE id = 1",
    )
    .await;
    let mut reader = holding(
        server,
        "report",
        "BEGIN ISOLATION LEVEL SERIALIZABLE READ ONLY DEFERRABLE",
    )
    .await;
    reader.start("SELECT * FROM orders");
    let finding = queue(&daemon, METADATA, 1, writer.id()).await;
    assert_eq!(culprit_ids(&finding), [writer.id()]);
    assert_says(&finding["summary"], "for a safe snapshot");
    server.run(offered(&finding, ActionKind::Terminate)).await;
    reader.finish().await.expect("the reader is freed");
}

drill!(
    a_root_that_waits_outside_the_lock_table_is_not_called_running,
    both_engines
);
async fn a_root_that_waits_outside_the_lock_table_is_not_called_running(server: &Server) {
    server.create_orders().await;
    let daemon = Daemon::watch(server).await;
    let mut holder = holding(server, "checkout", "BEGIN; UPDATE orders SET total = 1").await;
    holder.start(server.pick("SELECT pg_sleep(600)", "SELECT SLEEP(600)"));
    let _waiter = blocked(server, "refunds", "UPDATE orders SET total = 2").await;
    let event = server.pick("PgSleep", "User sleep");
    let finding = daemon
        .finding_where(ROW, |one| one["culprits"][0]["wait_event"] == event)
        .await;
    assert_says(&finding["summary"], &format!("waiting on {event}"));
}
