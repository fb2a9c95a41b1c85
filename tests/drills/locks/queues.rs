//! Queues for rows and advisory locks, and chains that cross layers.

use serde_json::json;

use super::*;

const QUEUES: [&str; 3] = [
    "metadata_lock_queue",
    "row_lock_queue",
    "advisory_lock_queue",
];

fn take_advisory(server: &Server, key: u32) -> String {
    server.pick(
        format!("SELECT pg_advisory_lock({key})"),
        format!("SELECT GET_LOCK('{key}', 600)"),
    )
}

drill!(a_hot_row_is_blamed_on_its_holder, all);
async fn a_hot_row_is_blamed_on_its_holder(server: &Server) {
    server.create_orders().await;
    let daemon = Daemon::watch(server).await;
    let holder = holding(
        server,
        "checkout",
        "BEGIN; UPDATE orders SET total = 1 WHERE id = 1",
    )
    .await;
    let _other_row = holding(
        server,
        "refunds",
        "BEGIN; UPDATE orders SET total = 1 WHERE id = 2",
    )
    .await;
    daemon.stays_quiet(&QUEUES, 4).await;

    let mut waiters = Vec::new();
    for _ in 0..6 {
        waiters.push(
            blocked(
                server,
                "storefront",
                "UPDATE orders SET total = total + 1 WHERE id = 1",
            )
            .await,
        );
    }
    let root = [
        ("layer", "row"),
        ("object", &server.object("orders")),
        ("application_name", "checkout"),
    ];
    let metrics = daemon
        .until_metric("root_blocker_waiters", &root, 6.0)
        .await;
    assert_eq!(metrics.matching("root_blocker_waiters", &[]).len(), 1);
    let finding = daemon
        .finding_where("row_lock_queue", |finding| {
            finding["evidence"]["waiters"] == 6
        })
        .await;
    assert_eq!(culprit_ids(&finding), [holder.id()]);
    assert_eq!(finding["level"], "critical");

    run_first_action(server, &finding).await;
    for waiter in &mut waiters {
        waiter.finish().await.unwrap();
    }
    daemon.until_closed("row_lock_queue").await;
}

drill!(a_shared_row_lock_and_a_duplicate_key_block_too, all);
async fn a_shared_row_lock_and_a_duplicate_key_block_too(server: &Server) {
    server.create_orders().await;
    server
        .run("CREATE TABLE coupons (id INT PRIMARY KEY)")
        .await;
    let daemon = Daemon::watch(server).await;
    let share = server.pick("FOR SHARE", "LOCK IN SHARE MODE");
    let reader = holding(
        server,
        "audit",
        &format!("BEGIN; SELECT * FROM orders WHERE id = 1 {share}"),
    )
    .await;
    let inserter = holding(server, "import", "BEGIN; INSERT INTO coupons VALUES (7)").await;
    // Each has used both tables, so its table locks alone do not say where it waits.
    let mut writer = holding(server, "checkout", "BEGIN; INSERT INTO coupons VALUES (8)").await;
    writer
        .start_blocked("UPDATE orders SET total = 1 WHERE id = 1")
        .await;
    let mut twin = holding(
        server,
        "checkout",
        "BEGIN; UPDATE orders SET total = 1 WHERE id = 5",
    )
    .await;
    twin.start_blocked("INSERT INTO coupons VALUES (7)").await;

    for (table, holder) in [("orders", &reader), ("coupons", &inserter)] {
        let finding = daemon
            .finding_where("row_lock_queue", |finding| {
                finding["object"] == server.object(table)
            })
            .await;
        assert_eq!(culprit_ids(&finding), [holder.id()]);
    }
}

drill!(an_advisory_lock_is_blamed_on_its_idle_holder, all);
async fn an_advisory_lock_is_blamed_on_its_idle_holder(server: &Server) {
    let daemon = Daemon::start(&Config::watching(server).set("statement_text", "full")).await;
    let holder = holding(server, "scheduler", &take_advisory(server, 42)).await;
    let _other_key = holding(server, "mailer", &take_advisory(server, 43)).await;
    daemon.stays_quiet(&QUEUES, 4).await;

    let mut waiter = blocked(server, "billing", &take_advisory(server, 42)).await;
    let finding = daemon.finding("advisory_lock_queue").await;
    assert_eq!(culprit_ids(&finding), [holder.id()]);
    assert_eq!(
        (&finding["object"], &finding["culprits"][0]["state"]),
        (&json!("42"), &json!("idle"))
    );
    run_first_action(server, &finding).await;
    waiter.finish().await.unwrap();
}

drill!(a_chain_through_three_layers_has_one_root, all);
async fn a_chain_through_three_layers_has_one_root(server: &Server) {
    server.create_orders().await;
    server
        .run("CREATE TABLE coupons (id INT PRIMARY KEY)")
        .await;
    let daemon = Daemon::watch(server).await;
    let root = holding(server, "scheduler", &take_advisory(server, 42)).await;
    let mut row_holder = holding(
        server,
        "billing",
        "BEGIN; UPDATE orders SET total = 1 WHERE id = 1",
    )
    .await;
    row_holder.start_blocked(&take_advisory(server, 42)).await;
    let mut table_holder = holding(server, "checkout", "BEGIN; SELECT * FROM coupons").await;
    table_holder
        .start_blocked("UPDATE orders SET total = 2 WHERE id = 1")
        .await;
    let migration = blocked(server, "migration", "ALTER TABLE coupons ADD code INT").await;
    let reader = blocked(server, "storefront", "SELECT * FROM coupons").await;

    let metrics = daemon.until_metric("lock_chain_depth", &[], 4.0).await;
    assert_eq!(
        metrics.sum("root_blocker_waiters", &[("application_name", "scheduler")]),
        4.0
    );
    let locks = daemon.locks(TARGET).await;
    assert_eq!(locks["roots"], json!([root.id()]));
    for (waiter, blocker, layer) in [
        (&reader, &migration, "metadata"),
        (&migration, &table_holder, "metadata"),
        (&table_holder, &row_holder, "row"),
        (&row_holder, &root, "advisory"),
    ] {
        assert_eq!(edge(&locks, waiter, blocker.id()).unwrap()["layer"], layer);
    }
    for kind in QUEUES {
        assert_eq!(culprit_ids(&daemon.finding(kind).await), [root.id()]);
    }
}

drill!(
    the_statement_that_took_the_lock_stands_beside_the_last,
    [mysql_5_7, mysql_8_plus]
);
async fn the_statement_that_took_the_lock_stands_beside_the_last(server: &Server) {
    server.create_orders().await;
    let daemon = Daemon::watch(server).await;
    let mut holder = holding(server, "checkout", "BEGIN; SELECT 1").await;
    holder.run("SELECT total FROM orders WHERE id = 3").await;
    holder.run("SELECT NOW()").await;
    let _migration = blocked(server, "migration", "ALTER TABLE orders ADD c INT").await;

    let culprit = &blaming(&daemon, "metadata_lock_queue", holder.id()).await["culprits"][0];
    assert_eq!(
        culprit["lock_statement"],
        "SELECT total FROM orders WHERE id = ?"
    );
    assert_eq!(culprit["statement"], "SELECT NOW()");
}

drill!(a_row_wait_is_seen_while_an_emoji_runs, mysql_8_plus);
async fn a_row_wait_is_seen_while_an_emoji_runs(server: &Server) {
    server.create_orders().await;
    let daemon = Daemon::watch(server).await;
    let holder = holding(
        server,
        "checkout",
        "BEGIN; UPDATE orders SET total = 1 WHERE id = 1",
    )
    .await;
    let _waiter = blocked(server, "chat", "UPDATE orders SET note = '😀' WHERE id = 1").await;
    assert_eq!(
        blaming(&daemon, "row_lock_queue", holder.id()).await["object"],
        "shop.orders"
    );
}

drill!(parallel_workers_count_as_their_leader, postgres);
async fn parallel_workers_count_as_their_leader(server: &Server) {
    create_users_and_visits(server, 2000).await;
    server.run("CREATE FUNCTION slowly(n int) RETURNS bool PARALLEL SAFE LANGUAGE sql AS 'SELECT pg_sleep(1) IS NOT NULL'").await;
    let daemon = Daemon::watch(server).await;
    let eager = "SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0; SET min_parallel_table_scan_size = 0";
    let mut report = holding(server, "report", eager).await;
    report.start("SELECT count(*) FROM users WHERE slowly(id)");
    let mut admin = server.admin().await;
    eventually("workers to lock the table", async || {
        let workers = admin.value("SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'parallel worker' AND wait_event = 'PgSleep'").await;
        ensure(workers != "0", workers)
    })
    .await;
    let _migration = blocked(server, "migration", "ALTER TABLE users ADD c INT").await;

    assert_eq!(
        culprit_ids(&daemon.finding("metadata_lock_queue").await),
        [report.id()]
    );
    assert_eq!(
        daemon
            .metrics()
            .await
            .sum("sessions", &[("application_name", "report")]),
        1.0
    );
}

drill!(a_table_in_another_database_is_named, postgres);
async fn a_table_in_another_database_is_named(server: &Server) {
    server.create_orders().await;
    let elsewhere = server.url().replace("/shop", "/postgres");
    let scene = PileUp::stage(server, 1).await;
    let daemon = Daemon::start(&Config::quick().target(TARGET, &elsewhere)).await;
    let finding = daemon
        .finding_where("metadata_lock_queue", |finding| {
            finding["object"] == "public.orders"
        })
        .await;
    assert_eq!(culprit_ids(&finding), [scene.holder.id()]);
}

drill!(a_concurrent_index_build_waits_for_a_writer, postgres);
async fn a_concurrent_index_build_waits_for_a_writer(server: &Server) {
    server.create_orders().await;
    let daemon = Daemon::watch(server).await;
    let writer = holding(
        server,
        "checkout",
        "BEGIN; UPDATE orders SET total = 1 WHERE id = 1",
    )
    .await;
    let _build = blocked(
        server,
        "migration",
        "CREATE INDEX CONCURRENTLY ON orders (total)",
    )
    .await;
    assert_eq!(
        blaming(&daemon, "metadata_lock_queue", writer.id()).await["object"],
        "public.orders"
    );
}
