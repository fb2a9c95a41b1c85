//! Statements that stop a session or finish a prepared transaction, on a primary that has a replica.

use super::*;

drill_by_kind!(
    each_does_what_it_says_and_replication_goes_on,
    [postgres_18, mysql_8_4, mariadb]
);
async fn each_does_what_it_says_and_replication_goes_on(kind: Kind) {
    let pair = Pair::start(kind).await;
    let server = &pair.primary;
    server.create_orders().await;
    let daemon = Daemon::start(&pair.config()).await;

    let mut holder = holding(
        server,
        "checkout",
        "BEGIN; UPDATE orders SET total = 7 WHERE id = 1",
    )
    .await;
    let mut migration = blocked(server, "migration", ALTER).await;
    let mut reader = blocked(server, "storefront", "SELECT * FROM orders").await;
    let finding = queue(&daemon, METADATA, 2, holder.id()).await;
    assert_eq!(
        aims(&finding),
        [("cancel", migration.id()), ("terminate", holder.id())]
    );
    assert_eq!(finding["culprits"][0]["purpose"], "client");
    assert_says(
        &finding["actions"][1]["risk"],
        kind.pick("has changed is lost", "1 row change"),
    );
    server.run(offered(&finding, ActionKind::Cancel)).await;
    reader.finish().await.expect("the reader is freed");
    assert_eq!(
        migration.finish().await.unwrap_err().code,
        kind.pick("57014", "1317")
    );
    assert_eq!(
        holder.value("SELECT total FROM orders WHERE id = 1").await,
        "7"
    );

    migration.start_blocked(ALTER).await;
    let finding = queue(&daemon, METADATA, 1, holder.id()).await;
    assert_eq!(aims(&finding), [("terminate", holder.id())]);
    assert!(!text(&finding["remedy"]).contains("Cancel"), "{finding:#}");
    server.run(offered(&finding, ActionKind::Terminate)).await;
    migration.finish().await.expect("it can be run again");
    assert_eq!(total(server, 1).await, "0");

    for (id, action, kept) in [
        (2, ActionKind::RollbackPrepared, "1"),
        (3, ActionKind::CommitPrepared, "8"),
    ] {
        prepare(server, id).await;
        let increment = format!("UPDATE orders SET total = total + 1 WHERE id = {id}");
        let mut waiter = blocked(server, "refunds", &increment).await;
        let is_it = |one: &Value| !actions(one, action).is_empty();
        let finding = daemon.finding_where(ROW, is_it).await;
        assert_says(&actions(&finding, action)[0]["risk"], "coordinator");
        server.run(offered(&finding, action)).await;
        waiter.finish().await.expect("the waiter is freed");
        daemon.until_closed(ROW).await;
        pair.until_caught_up().await;
        assert_eq!(
            [total(server, id).await, total(&pair.replica, id).await],
            [kept, kept]
        );
    }

    if !kind.is_postgres() {
        prepare(server, 4).await;
        prepare(server, 5).await;
        let _waiter = blocked(
            server,
            "refunds",
            "UPDATE orders SET total = 1 WHERE id = 4",
        )
        .await;
        let finding = daemon.finding_where(ROW, |one| !aims(one).is_empty()).await;
        assert_eq!(aims(&finding), [("list_prepared", "")]);
        let listed = server
            .run(offered(&finding, ActionKind::ListPrepared))
            .await;
        assert_eq!(listed.len(), 2);
        pair.until_caught_up().await;
    }
}

/// Sets that order's total to 7 in a prepared transaction that no session owns.
async fn prepare(server: &Server, id: u32) {
    let write = format!("UPDATE orders SET total = 7 WHERE id = {id}");
    let sql = server.pick(
        format!("BEGIN; {write}; PREPARE TRANSACTION 'p{id}'"),
        format!("XA START 'p{id}'; {write}; XA END 'p{id}'; XA PREPARE 'p{id}'"),
    );
    server
        .end(holding(server, "payments", &sql).await.id())
        .await;
}

drill!(
    a_rollback_is_sized_beforehand_and_then_waited_for,
    [mysql_5_7, mysql_8_4, mariadb]
);
async fn a_rollback_is_sized_beforehand_and_then_waited_for(server: &Server) {
    create_big(server, 17).await;
    let quick = Config::watching(server).set("interval", "150ms");
    let daemon = Daemon::start(&quick).await;
    let import = holding(
        server,
        "import",
        "BEGIN; UPDATE big SET n = 1; UPDATE big SET n = 2; UPDATE big SET n = 3",
    )
    .await;
    let mut waiter = blocked(server, "refunds", "UPDATE big SET n = n + 10 WHERE id = 0").await;
    let finding = queue(&daemon, ROW, 1, import.id()).await;
    assert_says(
        &finding["actions"][0]["risk"],
        "393216 row changes. Its locks stay",
    );

    server.run(offered(&finding, ActionKind::Terminate)).await;
    let is_paced = |one: &Value| one["culprits"][0]["rollback"]["seconds_left"].is_number();
    let finding = daemon.finding_where(ROW, is_paced).await;
    let root = &finding["culprits"][0];
    assert_eq!([&root["id"], &root["state"]], [import.id(), "rolling_back"]);
    assert!(root["rollback"]["rows_left"].as_u64() < Some(393_216));
    assert_eq!(aims(&finding), []);
    assert_says(&finding["remedy"], "rows and about");
    waiter.finish().await.expect("the waiter is freed");
    assert_eq!(server.run("SELECT sum(n) FROM big").await, [["10"]]);
}

drill!(
    a_backup_is_known_and_ended_only_for_queries_that_wait,
    [postgres_18, mysql_8_4, mariadb]
);
async fn a_backup_is_known_and_ended_only_for_queries_that_wait(server: &Server) {
    server.create_orders().await;
    server.run("CREATE TABLE zebras (id INT PRIMARY KEY)").await;
    let config = Config::watching(server).threshold("long_transaction", "500ms");
    let daemon = Daemon::start(&config).await;
    // The dump stops at this table, with its lock on the one before.
    let gate = holding(
        server,
        "gate",
        server.pick("BEGIN; LOCK zebras", "LOCK TABLES zebras WRITE"),
    )
    .await;
    let mut dump = server.dump();
    dump.args(server.pick(None, Some("--single-transaction")));
    let folder = Folder::new("dump");
    let mut dumping = std::pin::pin!(outcome_of(dump.arg("shop").current_dir(folder.path())));
    let staging = async {
        let is_backup = |one: &Value| one["culprits"][0]["purpose"] == "backup";
        let waiting = daemon
            .locks_where(TARGET, |locks| locks["sessions"][1]["purpose"] == "backup")
            .await;
        assert_eq!(waiting["roots"][0], gate.id());
        let metrics = daemon.metrics().await;
        assert_eq!(metrics.sum("active_sessions", &[("wait", "lock")]), 0.0);
        let backup = text(&waiting["sessions"][1]["id"]).to_owned();
        assert!(
            !daemon
                .findings_of("long_transaction")
                .await
                .iter()
                .any(|one| is_backup(one) && one["level"] != "info")
        );
        backup
    };
    let backup =
        tokio::select! { backup = staging => backup, ended = &mut dumping => panic!("{ended:#?}") };
    server.end(&backup).await;
    assert_ne!(dumping.await.code, Some(0));
    server.end(gate.id()).await;

    // A real one cannot be held still as a root, so here a session takes its name.
    let backup = holding(server, server.pick("pg_dump", "mysqldump"), READ).await;
    let is_it = |one: &Value| one["culprits"][0]["id"] == backup.id();
    let old = daemon.finding_where("long_transaction", is_it).await;
    assert_eq!((text(&old["level"]), aims(&old)), ("info", vec![]));
    let mut migration = blocked(server, "migration", ALTER).await;
    let finding = queue(&daemon, METADATA, 1, backup.id()).await;
    assert_eq!(aims(&finding), []);
    assert_says(&finding["remedy"], "is taking a backup");
    let _reader = blocked(server, "storefront", "SELECT * FROM orders").await;
    let finding = queue(&daemon, METADATA, 2, backup.id()).await;
    assert_eq!(
        aims(&finding),
        [("cancel", migration.id()), ("terminate", backup.id())]
    );
    assert_says(&finding["actions"][1]["risk"], "ruins a backup");
    server.run(offered(&finding, ActionKind::Terminate)).await;
    migration.finish().await.expect("the migration is freed");
}

drill!(a_providers_session_is_left_alone, both_engines);
async fn a_providers_session_is_left_alone(server: &Server) {
    server.create_orders().await;
    server.create_user("rdsproxyadmin").await;
    let daemon = Daemon::watch(server).await;
    let mut provider = server.session_as("rdsproxyadmin", "").await;
    provider.run(READ).await;
    let _migration = blocked(server, "migration", ALTER).await;
    let finding = queue(&daemon, METADATA, 1, provider.id()).await;
    assert_eq!(
        (text(&finding["culprits"][0]["purpose"]), aims(&finding)),
        ("provider", vec![])
    );
}
