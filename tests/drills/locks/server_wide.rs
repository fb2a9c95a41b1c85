//! MySQL's locks on the whole server, LOCK TABLES, and table flushes.

use serde_json::json;

use super::*;

drill!(the_global_read_lock_stops_writes_and_commits, mysql_family);
async fn the_global_read_lock_stops_writes_and_commits(server: &Server) {
    server.create_orders().await;
    let daemon = Daemon::watch(server).await;
    let mut committer = holding(
        server,
        "checkout",
        "BEGIN; UPDATE orders SET total = 1 WHERE id = 1",
    )
    .await;
    let backup = holding(server, "backup", "FLUSH TABLES WITH READ LOCK").await;
    server.run("SELECT * FROM orders").await;
    daemon.stays_quiet(&["metadata_lock_queue"], 4).await;

    let writer = blocked(
        server,
        "storefront",
        "UPDATE orders SET total = 2 WHERE id = 2",
    )
    .await;
    committer.start_blocked("COMMIT").await;
    let objects = if server.kind().is_mariadb() {
        ["backup lock"; 2]
    } else {
        ["global read lock", "commit lock"]
    };
    for (waiter, object) in [&writer, &committer].into_iter().zip(objects) {
        assert_eq!(
            until_edge(&daemon, waiter, backup.id()).await["object"],
            object
        );
    }
    assert_eq!(
        culprit_ids(&daemon.finding("metadata_lock_queue").await),
        [backup.id()]
    );
}

drill!(the_backup_lock_stops_ddl_alone, [mysql_8_plus, mariadb]);
async fn the_backup_lock_stops_ddl_alone(server: &Server) {
    server.create_orders().await;
    let daemon = Daemon::watch(server).await;
    let take = if server.kind().is_mariadb() {
        "BACKUP STAGE START; BACKUP STAGE BLOCK_DDL"
    } else {
        "LOCK INSTANCE FOR BACKUP"
    };
    let backup = holding(server, "backup", take).await;
    let _writer = holding(
        server,
        "checkout",
        "BEGIN; UPDATE orders SET total = 1 WHERE id = 1",
    )
    .await;
    let _migration = blocked(
        server,
        "migration",
        "CREATE TABLE coupons (id INT PRIMARY KEY)",
    )
    .await;

    let finding = daemon.finding("metadata_lock_queue").await;
    assert_eq!(culprit_ids(&finding), [backup.id()]);
    assert_eq!(finding["object"], "backup lock");
}

drill!(
    lock_tables_is_blamed_although_no_transaction_is_open,
    mysql_family
);
async fn lock_tables_is_blamed_although_no_transaction_is_open(server: &Server) {
    server.create_orders().await;
    let daemon = Daemon::watch(server).await;
    for (mode, statement) in [
        ("READ", "UPDATE orders SET total = 1"),
        ("WRITE", "SELECT * FROM orders"),
    ] {
        // A reader holds the type that MariaDB shows for LOCK TABLES ... READ, and is innocent.
        let _reader = if mode == "READ" {
            Some(holding(server, "report", "BEGIN; SELECT * FROM orders").await)
        } else {
            None
        };
        let mut locker = holding(server, "dump", &format!("LOCK TABLES orders {mode}")).await;
        let mut waiter = blocked(server, "storefront", statement).await;
        assert_eq!(
            culprit_ids(&blaming(&daemon, "metadata_lock_queue", locker.id()).await),
            [locker.id()]
        );
        locker.run("UNLOCK TABLES").await;
        waiter.finish().await.unwrap();
    }
}

drill!(
    a_flush_is_blamed_on_the_long_statement,
    [mysql_5_7, mysql_8_plus]
);
async fn a_flush_is_blamed_on_the_long_statement(server: &Server) {
    server.create_orders().await;
    server
        .run("CREATE TABLE coupons (id INT PRIMARY KEY)")
        .await;
    let daemon = Daemon::watch(server).await;
    let _idle = holding(server, "checkout", "BEGIN; SELECT * FROM orders").await;
    let mut report = server.session("report").await;
    report.start("SELECT SLEEP(600) FROM orders WHERE id = 1");
    let mut admin = server.admin().await;
    eventually("the report to have its table open", async || {
        let state = admin
            .column(&format!(
                "SELECT state FROM information_schema.processlist WHERE id = {}",
                report.id()
            ))
            .await;
        ensure(state == ["User sleep"], state)
    })
    .await;
    let backup = blocked(server, "backup", "FLUSH TABLES WITH READ LOCK").await;
    let mut reader = blocked(server, "storefront", "SELECT * FROM orders").await;
    let writer = blocked(server, "import", "INSERT INTO coupons VALUES (1)").await;

    until_edge(&daemon, &writer, backup.id()).await;
    for waiter in [&backup, &reader] {
        let wait = until_edge(&daemon, waiter, report.id()).await;
        assert_eq!(
            (&wait["object"], &wait["inferred"]),
            (&json!("shop.orders"), &json!(true))
        );
    }
    assert_eq!(daemon.locks(TARGET).await["roots"], json!([report.id()]));
    run_first_action(
        server,
        &blaming(&daemon, "metadata_lock_queue", report.id()).await,
    )
    .await;
    reader.finish().await.unwrap();
}
