//! Long queues, large lock tables, brief waits, and lock reads that fail. `benches/load.rs` has these at full size.

use std::sync::Arc;

use dbtriage::source::Source;
use serde_json::json;

use super::*;

const ROW_WAITERS: &[(&str, &str)] = &[("layer", "row")];

fn ends(finding: &Value, session: &Session) -> bool {
    let actions = finding["actions"].as_array().unwrap();
    actions
        .iter()
        .any(|action| action["session"] == session.id())
}

fn is_stale(finding: &Value) -> bool {
    finding["culprits"][0]["stale_seconds"].is_u64()
}

async fn assert_stale(daemon: &Daemon, kind: &str, root: &Session) -> Value {
    let finding = daemon.finding_where(kind, is_stale).await;
    assert_eq!(culprit_ids(&finding), [root.id()]);
    assert!(
        finding["summary"].to_string().contains("stale"),
        "{finding:#}"
    );
    let all = daemon.findings().await;
    let is_still_stale = all.iter().any(is_stale);
    assert!(
        !is_still_stale || !all.iter().any(|one| ends(one, root)),
        "{all:#?}"
    );
    assert!(!ends(&finding, root), "{finding:#}");
    finding
}

fn assert_never_down(daemon: &Daemon) {
    assert!(!daemon.log().contains("target_down"), "{}", daemon.log());
}

/// The sum of a column of `pg_stat_statements`, over the monitor's statements that hold `words`.
async fn tally(server: &Server, column: &str, words: &str) -> u64 {
    let sql = format!(
        "SELECT coalesce(sum({column}), 0) FROM pg_stat_statements WHERE userid = 'dbtriage'::regrole AND query LIKE '%{words}%'"
    );
    server.run(&sql).await[0][0].parse().unwrap()
}

drill_by_kind!(
    a_thousand_retrying_waiters_are_a_queue_and_no_outage,
    postgres_18
);
async fn a_thousand_retrying_waiters_are_a_queue_and_no_outage(kind: Kind) {
    rlimit::increase_nofile_limit(4096).unwrap();
    let server = Server::builder(kind)
        .setting("max_connections=1100")
        .start()
        .await;
    server.create_orders().await;
    let daemon = Daemon::start(&Config::defaults().target(TARGET, &server.url())).await;
    let holder = holding(&server, "checkout", HOLD_ROW).await;
    let mut first = server.session("refunds").await;
    let mut crowd = Repeaters::connect(&server, 1000, "SET lock_timeout = '5s'").await;
    first.start_blocked(WANT_ROW).await;
    blaming(&daemon, "row_lock_queue", &holder).await;

    crowd.start(|_| WANT_ROW.to_owned());
    assert_stale(&daemon, "row_lock_queue", &holder).await;
    let is_whole = |finding: &Value| finding["evidence"]["waiters"].as_u64() >= Some(900);
    daemon.finding_where("row_lock_queue", is_whole).await;
    for _ in 0..10 {
        daemon.polls(1).await;
        let queues = daemon.findings_of("row_lock_queue").await;
        assert_eq!(queues.len(), 1, "{queues:#?}");
        assert_eq!(queues[0]["object"], "public.orders");
        assert_eq!(culprit_ids(&queues[0]), [holder.id()]);
        assert_ne!(
            is_stale(&queues[0]),
            ends(&queues[0], &holder),
            "{queues:#?}"
        );
    }
    assert_never_down(&daemon);
}

drill!(
    those_that_retry_before_the_threshold_are_stuck_too,
    both_engines
);
async fn those_that_retry_before_the_threshold_are_stuck_too(server: &Server) {
    server.create_orders().await;
    let daemon = Daemon::start(&Config::watching(server).threshold("lock_wait", "4s")).await;
    let holder = holding(server, "checkout", HOLD_ROW).await;
    let set_up = server.pick(
        "SET statement_timeout = '900ms'",
        "SET innodb_lock_wait_timeout = 1",
    );
    let mut crowd = Repeaters::connect(server, 8, set_up).await;
    crowd.start(|_| WANT_ROW.to_owned());
    let finding = blaming(&daemon, "row_lock_queue", &holder).await;
    assert_eq!(finding["object"], server.object("orders"));
}

drill!(a_failing_lock_read_degrades_in_steps, postgres);
async fn a_failing_lock_read_degrades_in_steps(server: &Server) {
    server.create_orders().await;
    let config = Config::watching(server).threshold("idle_in_transaction", "1s");
    let daemon = Daemon::start(&config).await;
    let mut holder = holding(server, "checkout", HOLD_ROW).await;
    let (mut first, mut second) = (
        server.session("refunds").await,
        server.session("refunds").await,
    );
    first.start_blocked(WANT_ROW).await;
    blaming(&daemon, "row_lock_queue", &holder).await;

    server
        .run("REVOKE EXECUTE ON FUNCTION pg_lock_status() FROM PUBLIC")
        .await;
    until_collector(&daemon, "row_locks", 0.0).await;
    let finding = blaming(&daemon, "row_lock_queue", &holder).await;
    assert!(
        ends(&finding, &holder) && !is_stale(&finding),
        "{finding:#}"
    );

    server
        .run("REVOKE EXECUTE ON FUNCTION pg_blocking_pids(int) FROM PUBLIC")
        .await;
    second.start_blocked(WANT_ROW).await;
    daemon.until_metric("lock_waiters", ROW_WAITERS, 2.0).await;
    daemon.finding("idle_in_transaction").await;
    let finding = assert_stale(&daemon, "row_lock_queue", &holder).await;
    assert_eq!(finding["object"], "public.orders");
    let locks = daemon.locks(TARGET).await;
    assert_eq!(
        (&locks["complete"], &locks["waits"][0]["stale"]),
        (&json!(false), &json!(true))
    );

    // The first waiter takes the row, and the former root, in a new transaction, is innocent.
    holder.run("COMMIT; BEGIN; SELECT 1").await;
    first.finish().await.unwrap();
    second.finish().await.unwrap();
    first.run(HOLD_ROW).await;
    second.start_blocked(WANT_ROW).await;
    let finding = daemon
        .finding_where("row_lock_queue", |one| one["culprits"] == json!([]))
        .await;
    assert_eq!(
        (&finding["evidence"]["waiters"], &finding["actions"]),
        (&json!(1), &json!([]))
    );

    server
        .run("GRANT EXECUTE ON FUNCTION pg_lock_status() TO PUBLIC")
        .await;
    assert!(ends(
        &blaming(&daemon, "row_lock_queue", &first).await,
        &first
    ));
    assert_never_down(&daemon);
}

drill!(
    a_lock_read_that_outlasts_its_time_limit_costs_only_itself,
    postgres_18
);
async fn a_lock_read_that_outlasts_its_time_limit_costs_only_itself(server: &Server) {
    server.create_orders().await;
    let daemon = Daemon::watch(server).await;
    let holder = holding(server, "checkout", HOLD_ROW).await;
    let mut waiter = server.session("refunds").await;
    waiter.start_blocked(WANT_ROW).await;
    blaming(&daemon, "row_lock_queue", &holder).await;

    // Like a wait for the lock manager, it does not heed statement_timeout.
    server
        .run(
            "ALTER FUNCTION pg_lock_status() RENAME TO true_lock_status;
             CREATE FUNCTION pg_catalog.pg_lock_status() RETURNS SETOF pg_locks LANGUAGE plpgsql AS $$
             BEGIN
               FOR second IN 1..8 LOOP
                 BEGIN PERFORM pg_sleep(1); EXCEPTION WHEN query_canceled THEN NULL; END;
               END LOOP;
               RETURN QUERY SELECT * FROM true_lock_status();
             END $$",
        )
        .await;
    // A new waiter is news, however the table is paced.
    let mut latecomer = server.session("refunds").await;
    latecomer.start_blocked(WANT_ROW).await;
    assert_stale(&daemon, "row_lock_queue", &holder).await;
    daemon.until_metric("lock_waiters", ROW_WAITERS, 2.0).await;
    daemon
        .finding_where("row_lock_queue", |finding| ends(finding, &holder))
        .await;
    assert_never_down(&daemon);
}

drill_by_kind!(a_root_that_is_no_longer_recorded_is_stale, mysql_8_4);
async fn a_root_that_is_no_longer_recorded_is_stale(kind: Kind) {
    let server = Server::start(kind).await;
    server.create_orders().await;
    let daemon = Daemon::watch(&server).await;
    let scene = PileUp::stage(&server, 2).await;
    blaming(&daemon, "metadata_lock_queue", &scene.holder).await;
    server.run("UPDATE performance_schema.setup_instruments SET enabled = 'NO' WHERE name = 'wait/lock/metadata/sql/mdl'").await;
    let finding = assert_stale(&daemon, "metadata_lock_queue", &scene.holder).await;
    assert_eq!(
        (&finding["evidence"]["waiters"], &finding["actions"]),
        (&json!(3), &json!([]))
    );
}

drill_by_kind!(
    many_held_locks_are_not_read_in_every_poll,
    [postgres, mysql_5_7, mysql_8_4, mariadb]
);
async fn many_held_locks_are_not_read_in_every_poll(kind: Kind) {
    const POLLS: usize = 20;
    let setting = kind.pick(
        "max_locks_per_transaction=1000",
        "innodb-lock-wait-timeout=600",
    );
    let server = Server::builder(kind).setting(setting).start().await;
    server.create_orders().await;
    server.run("CREATE TABLE items (id INT PRIMARY KEY)").await;
    if kind.is_postgres() {
        server.run("CREATE EXTENSION pg_stat_statements").await;
    }
    let _readers = hold_many_locks(&server, 120, kind.pick(500, 100)).await;
    let proxy = Proxy::start(&server).await;
    let config = Config::quick()
        .set("slow_interval", "1h")
        .threshold("idle_in_transaction", "1s");
    let daemon = Daemon::start(&config.target(TARGET, proxy.url())).await;
    daemon.finding("idle_in_transaction").await;
    let bytes_a_poll = async || {
        let polls = async || daemon.metrics().await.sum("polls_total", &[]);
        let before = (proxy.replied_bytes(), polls().await);
        daemon.polls(POLLS).await;
        (proxy.replied_bytes() - before.0) as f64 / (polls().await - before.1)
    };
    let resting_bytes = bytes_a_poll().await;

    let holder = holding(&server, "checkout", HOLD_ROW).await;
    let mut waiter = server.session("refunds").await;
    waiter.start(WANT_ROW);
    let orders = server.object("orders");
    daemon
        .finding_where("row_lock_queue", |one| {
            one["object"] == orders && ends(one, &holder)
        })
        .await;
    let bytes = bytes_a_poll().await;
    assert!(
        bytes < 4.0 * resting_bytes,
        "{bytes} bytes a poll, and {resting_bytes} at rest"
    );
    if kind.is_postgres() {
        let reads = tally(&server, "calls", "pg_lock_status").await;
        assert!((1..POLLS as u64 / 2).contains(&reads), "{reads} reads");
    }

    let reader = holding(&server, "export", "BEGIN; SELECT * FROM items").await;
    let (mut migration, mut client) = (
        server.session("migration").await,
        server.session("storefront").await,
    );
    migration.start("ALTER TABLE items ADD note INT");
    blaming(&daemon, "metadata_lock_queue", &reader).await;
    client.start("SELECT * FROM items");
    let items = server.object("items");
    let is_whole = |one: &Value| {
        one["object"] == items
            && one["evidence"]["waiters"] == 2
            && ends(one, &reader)
            && ends(one, &migration)
    };
    daemon.finding_where("metadata_lock_queue", is_whole).await;
    assert!(ends(
        &blaming(&daemon, "row_lock_queue", &holder).await,
        &holder
    ));
    if kind.is_postgres() {
        assert_eq!(tally(&server, "temp_blks_written", "").await, 0);
    }
}

drill!(brief_waits_are_counted_and_left_alone, both_engines);
async fn brief_waits_are_counted_and_left_alone(server: &Server) {
    server.create_orders().await;
    // However slow this machine is, each wait ends before it is ten seconds old.
    let config = Config::defaults()
        .set("interval", "20s")
        .threshold("lock_wait", "40s")
        .target(TARGET, &server.url());
    let folder = Folder::new("brief");
    let file = folder.write("dbtriage.toml", config.to_string());
    let config = dbtriage::config::Config::load(Some(&file), &[], &dbtriage::declared()).unwrap();
    let mut source = Source::new(Arc::clone(&config.targets[0]));
    let mut waiter = server.session("refunds").await;
    let mut seen = Vec::new();
    for _ in 0..4 {
        let holder = holding(server, "checkout", HOLD_ROW).await;
        waiter.start_blocked(WANT_ROW).await;
        let counts = eventually("the wait to be seen", async || {
            let sample = source.poll().await.unwrap();
            let counts = (sample.waits.len(), sample.brief_waits.len());
            ensure(counts != (0, 0), &sample.sessions).map(|()| counts)
        });
        seen.push(counts.await);
        server.end(holder.id()).await;
        waiter.finish().await.unwrap();
    }
    // The first may be the start of an incident, and has its root at once.
    assert_eq!(seen, [(1, 0), (0, 1), (0, 1), (0, 1)]);

    let holder = holding(server, "checkout", HOLD_ROW).await;
    waiter.start_blocked(WANT_ROW).await;
    eventually("the root of a wait that lasts", async || {
        let waits = source.poll().await.unwrap().waits;
        let mut blockers = waits.iter().flat_map(|wait| wait.blocker_ids());
        ensure(blockers.any(|id| id.to_string() == holder.id()), &waits)
    })
    .await;
    source.close().await;
}

drill_by_kind!(long_statements_of_idle_sessions_are_not_copied, postgres);
async fn long_statements_of_idle_sessions_are_not_copied(kind: Kind) {
    let server = Server::builder(kind)
        .setting("track_activity_query_size=65536")
        .start()
        .await;
    server.create_orders().await;
    server.run("CREATE EXTENSION pg_stat_statements").await;
    let mut idle = idle_after_long_statements(&server, 100, 65_000).await;
    let daemon = Daemon::start(&Config::watching(&server).set("slow_interval", "1h")).await;
    let until_count = async |state: &str, count: f64| {
        let labels = [("application_name", "upload"), ("state", state)];
        daemon
            .metrics_where(state, |metrics| metrics.sum("sessions", &labels) == count)
            .await;
    };
    until_count("idle", 100.0).await;
    idle[0].run(HOLD_ROW).await;
    idle[1].start(WANT_ROW);
    blaming(&daemon, "row_lock_queue", &idle[0]).await;
    idle[0].run("COMMIT").await;
    until_count("idle", 100.0).await;
    idle[2].try_run("BEGIN; SELECT 1 / 0").await.unwrap_err();
    until_count("idle_in_transaction", 1.0).await;
    idle.swap_remove(2).close().await;
    until_count("idle_in_transaction", 0.0).await;
    until_count("idle", 99.0).await;
    assert_eq!(tally(&server, "temp_blks_written", "is_at_rest").await, 0);
}
