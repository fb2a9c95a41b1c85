//! How bad a queue is, and which findings it explains.

use serde_json::json;

use super::*;

const WRITE: &str = "UPDATE orders SET total = 1 WHERE id = 1";

async fn several_blocked(
    server: &Server,
    count: usize,
    application: &str,
    sql: &str,
) -> Vec<Session> {
    let mut sessions = Vec::new();
    for _ in 0..count {
        sessions.push(blocked(server, application, sql).await);
    }
    sessions
}

async fn queue_of(daemon: &Daemon, kind: &str, waiters: usize) -> Value {
    daemon
        .finding_where(kind, |one| one["evidence"]["waiters"] == waiters)
        .await
}

drill!(
    it_is_critical_once_a_whole_application_is_stuck,
    both_engines
);
async fn it_is_critical_once_a_whole_application_is_stuck(server: &Server) {
    server.create_orders().await;
    let daemon = Daemon::watch(server).await;
    let _holder = holding(server, "checkout", &format!("BEGIN; {WRITE}")).await;
    let mut spare = server.session("refunds").await;
    let _stuck = several_blocked(server, 2, "refunds", WRITE).await;
    assert_eq!(
        queue_of(&daemon, "row_lock_queue", 2).await["level"],
        "warning"
    );
    spare.start_blocked(WRITE).await;
    assert_eq!(
        queue_of(&daemon, "row_lock_queue", 3).await["level"],
        "critical"
    );
}

drill!(
    one_roots_queues_count_together_and_anothers_do_not,
    both_engines
);
async fn one_roots_queues_count_together_and_anothers_do_not(server: &Server) {
    server.create_orders().await;
    for table in ["carts", "stock"] {
        holding(
            server,
            "set-up",
            &format!("CREATE TABLE {table} (id INT PRIMARY KEY); INSERT INTO {table} VALUES (1)"),
        )
        .await;
    }
    let daemon = Daemon::watch(server).await;
    let _spare = server.session("web").await;
    let root = holding(
        server,
        "checkout",
        &format!("BEGIN; {WRITE}; DELETE FROM carts"),
    )
    .await;
    let other = holding(server, "import", "BEGIN; DELETE FROM stock").await;
    let _first = several_blocked(server, 3, "web", WRITE).await;
    let cause = queue_of(&daemon, "row_lock_queue", 3).await;
    let _apart = several_blocked(server, 4, "web", "DELETE FROM stock").await;
    let apart = queue_of(&daemon, "row_lock_queue", 4).await;
    assert_eq!(
        (culprit_ids(&apart), &apart["level"], &apart["symptom_of"]),
        (vec![other.id()], &json!("warning"), &Value::Null)
    );

    let _second = several_blocked(server, 2, "web", "DELETE FROM carts").await;
    assert_eq!(
        queue_of(&daemon, "row_lock_queue", 2).await["symptom_of"],
        cause["id"]
    );
    assert_eq!(
        queue_of(&daemon, "row_lock_queue", 3).await["level"],
        "critical"
    );
    let metrics = daemon.metrics().await;
    let orders = server.object("orders");
    assert_eq!(
        metrics
            .matching("cause_open_seconds", &[("level", "critical")])
            .len(),
        1
    );
    assert_eq!(
        metrics.value("cause_stuck_sessions", &[("object", &orders)]),
        Some(5.0)
    );
    assert_eq!(
        metrics.value("cause_session_id", &[("object", &orders)]),
        root.id().parse().ok()
    );
}

drill!(an_election_is_a_note_until_a_client_waits_too, all);
async fn an_election_is_a_note_until_a_client_waits_too(server: &Server) {
    let daemon = Daemon::watch(server).await;
    let take = server.pick(
        "SELECT pg_advisory_lock(7)",
        "SELECT GET_LOCK('leader', 600)",
    );
    let leader = holding(server, "worker-1", take).await;
    let _candidates = several_blocked(server, 6, "worker-2", take).await;
    let election = queue_of(&daemon, "advisory_lock_queue", 6).await;
    assert_eq!(culprit_ids(&election), [leader.id()]);
    assert_eq!(
        (&election["level"], &election["actions"]),
        (&json!("info"), &json!([]))
    );

    let _clients = several_blocked(server, 5, "checkout", take).await;
    let queue = queue_of(&daemon, "advisory_lock_queue", 11).await;
    assert_eq!(queue["level"], "critical");
    assert_eq!(queue["actions"][0]["session"], leader.id());
}

drill_by_kind!(a_new_logical_slot_is_named_and_waited_for, postgres);
async fn a_new_logical_slot_is_named_and_waited_for(kind: Kind) {
    let server = &Server::builder(kind)
        .setting("wal_level=logical")
        .start()
        .await;
    server.create_orders().await;
    let daemon = Daemon::watch(server).await;
    let writer = holding(server, "import", &format!("BEGIN; {WRITE}")).await;
    let mut slot = server.admin().await;
    slot.start_blocked("SELECT pg_create_logical_replication_slot('feed', 'pgoutput')")
        .await;
    let finding = blaming(&daemon, "metadata_lock_queue", writer.id()).await;
    assert_eq!(
        (&finding["object"], &finding["level"]),
        (&json!("logical slot creation"), &json!("warning"))
    );
    assert_eq!(finding["actions"], json!([]));
    assert_eq!(
        daemon.findings_of("row_lock_queue").await,
        Vec::<Value>::new()
    );
}

drill_by_kind!(appliers_behind_a_backup_are_no_outage, mysql_8_4);
async fn appliers_behind_a_backup_are_no_outage(kind: Kind) {
    let pair = Pair::start(kind).await;
    pair.primary.create_orders().await;
    pair.until_caught_up().await;
    let daemon = Daemon::start(&pair.config()).await;
    let mut backup = pair
        .replica
        .login("mysqldump")
        .administrator()
        .connect()
        .await;
    backup.run("FLUSH TABLES WITH READ LOCK").await;
    for id in 1..=8 {
        pair.primary
            .run(&format!("UPDATE orders SET total = 1 WHERE id = {id}"))
            .await;
    }
    let finding = daemon.finding("metadata_lock_queue").await;
    assert_eq!(culprit_ids(&finding), [backup.id()]);
    daemon.polls(4).await;
    let metrics = daemon.metrics().await;
    assert!(
        metrics
            .matching("findings", &[("level", "critical")])
            .is_empty(),
        "{metrics:?}"
    );
}

drill!(a_full_role_is_a_symptom_only_of_what_fills_it, postgres_18);
async fn a_full_role_is_a_symptom_only_of_what_fills_it(server: &Server) {
    server.create_orders().await;
    server.create_user("clerk").await;
    server.run("ALTER ROLE clerk CONNECTION LIMIT 20").await;
    let daemon = Daemon::watch(server).await;
    let _holder = holding(server, "checkout", &format!("BEGIN; {WRITE}")).await;
    let mut tills = Vec::new();
    for _ in 0..20 {
        tills.push(server.session_as("clerk", "till").await);
    }
    tills[0].start_blocked(WRITE).await;
    assert_eq!(
        queue_of(&daemon, "row_lock_queue", 1).await["level"],
        "warning"
    );
    assert_eq!(
        daemon.finding("connections_exhausted").await["symptom_of"],
        Value::Null
    );

    for till in &mut tills[1..4] {
        till.start_blocked(WRITE).await;
    }
    let cause = queue_of(&daemon, "row_lock_queue", 4).await;
    assert_eq!(cause["level"], "critical");
    assert_eq!(
        daemon.finding("connections_exhausted").await["symptom_of"],
        cause["id"]
    );
}

drill_by_kind!(a_dump_that_keeps_old_rows_is_a_note, both_engines);
async fn a_dump_that_keeps_old_rows_is_a_note(kind: Kind) {
    let server = &Server::start(kind).await;
    server.create_orders().await;
    let config = Config::quick()
        .threshold("xmin_age", 50)
        .threshold("history_list_length", 50)
        .threshold("long_transaction", "1s");
    let daemon = Daemon::start(&config.target(TARGET, &server.url())).await;
    let snapshot = server.pick(
        "BEGIN ISOLATION LEVEL REPEATABLE READ",
        "START TRANSACTION WITH CONSISTENT SNAPSHOT",
    );
    let dump = holding(
        server,
        server.pick("pg_dump", "mysqldump"),
        &format!("{snapshot}; SELECT * FROM orders"),
    )
    .await;
    let mut writer = server.session("checkout").await;
    for kind in [
        server.pick("vacuum_blocked", "purge_blocked"),
        "long_transaction",
    ] {
        let finding = eventually(kind, async || {
            for _ in 0..10 {
                writer
                    .run("UPDATE orders SET total = total + 1 WHERE id = 1")
                    .await;
            }
            let mut all = daemon.findings_of(kind).await.into_iter();
            all.find(|one| one["culprits"][0]["id"] == dump.id())
                .ok_or(String::new())
        })
        .await;
        assert_eq!(
            (&finding["level"], &finding["actions"]),
            (&json!("info"), &json!([]))
        );
    }
}

drill_by_kind!(a_dead_source_explains_its_cut_off_replica, both_engines);
async fn a_dead_source_explains_its_cut_off_replica(kind: Kind) {
    let mut pair = Pair::start(kind).await;
    pair.until_caught_up().await;
    let daemon = Daemon::start(&pair.config()).await;
    daemon
        .metrics_where("the link", |metrics| {
            metrics.sum("replication_up", &[]) >= 1.0
        })
        .await;
    daemon.polls(8).await;
    pair.primary.kill().await;
    let down = daemon.finding("target_down").await;
    daemon
        .finding_where("replication_broken", |one| one["symptom_of"] == down["id"])
        .await;
}

drill!(a_crowd_of_one_application_is_no_election, both_engines);
async fn a_crowd_of_one_application_is_no_election(server: &Server) {
    let daemon = Daemon::watch(server).await;
    let take = server.pick("SELECT pg_advisory_lock(7)", "SELECT GET_LOCK('cart', 600)");
    let holder = holding(server, "web", take).await;
    let _requests = several_blocked(server, 11, "web", take).await;
    let queue = queue_of(&daemon, "advisory_lock_queue", 11).await;
    assert_eq!(
        (&queue["level"], culprit_ids(&queue)),
        (&json!("critical"), vec![holder.id()])
    );
}

drill_by_kind!(
    a_poolers_queue_counts_for_its_cause_on_the_server,
    postgres_18
);
async fn a_poolers_queue_counts_for_its_cause_on_the_server(kind: Kind) {
    let mut server = Server::start(kind).await;
    server.create_orders().await;
    let pooler = PgBouncer::start(&server, &["default_pool_size = 1"]).await;
    let daemon = Daemon::start(&pooler.config(&server)).await;
    let mut clients = Vec::new();
    for _ in 0..7 {
        clients.push(pooler.session("web").await);
    }
    let _holder = holding(&server, "checkout", &format!("BEGIN; {WRITE}")).await;
    clients.iter_mut().for_each(|client| client.start(WRITE));
    let cause = daemon
        .finding_where("row_lock_queue", |one| one["level"] == "critical")
        .await;
    assert_eq!(cause["evidence"]["waiters"], 1);
    assert_eq!(
        daemon.finding("pooler_queue").await["symptom_of"],
        cause["id"]
    );

    server.kill().await;
    let down = daemon.finding("target_down").await;
    daemon
        .finding_where("pooler_queue", |one| one["symptom_of"] == down["id"])
        .await;
}
