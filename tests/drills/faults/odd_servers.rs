//! Settings and clocks that are not the usual ones.

use std::time::{Instant, SystemTime, UNIX_EPOCH};

use super::*;

const CHECKOUT: &[(&str, &str)] = &[("application_name", "checkout")];

/// The holder began no earlier than `begun`.
async fn assert_ages_are_right(daemon: &Daemon, begun: Instant) {
    for (name, labels) in [
        ("transaction_max_seconds", CHECKOUT),
        ("idle_in_transaction_max_seconds", CHECKOUT),
        ("lock_wait_max_seconds", &[("layer", "row")]),
    ] {
        let metrics = daemon
            .metrics_where(name, |metrics| metrics.value(name, labels) >= Some(1.0))
            .await;
        // MySQL counts whole seconds.
        let most = begun.elapsed().as_secs_f64() + 2.0;
        assert!(metrics.value(name, labels) <= Some(most), "{metrics:?}");
    }
}

drill!(ages_are_right_when_our_clock_is_wrong, both_engines);
async fn ages_are_right_when_our_clock_is_wrong(server: &Server) {
    let library = programs::debian_path("faketime", "usr/lib/*/faketime/libfaketimeMT.so.1");
    server.create_orders().await;
    let begun = Instant::now();
    let _holder = holding(server, "checkout", HOLD_ROW).await;
    let mut waiter = server.session("refunds").await;
    waiter.start_blocked(WANT_ROW).await;

    for hours in [-3.0, 3.0] {
        let folder = Folder::new("dbtriage");
        let file = folder.write("dbtriage.toml", Config::watching(server).to_string());
        let mut command = dbtriage();
        command
            .env("LD_PRELOAD", &library)
            .env("FAKETIME", format!("{hours:+}h"))
            .env("FAKETIME_DONT_FAKE_MONOTONIC", "1")
            .args(["serve", "--config.file"])
            .arg(file);
        let daemon = Daemon::spawn(&mut command, folder).await;
        let its_time = daemon
            .metrics()
            .await
            .sum("last_poll_timestamp_seconds", &[]);
        let true_time = SystemTime::now().duration_since(UNIX_EPOCH).unwrap();
        assert_eq!(
            ((its_time - true_time.as_secs_f64()) / 3600.0).round(),
            hours
        );
        assert_ages_are_right(&daemon, begun).await;
    }
}

const POSTGRES_ODDITIES: &[&str] = &[
    "default_transaction_isolation = serializable",
    "default_transaction_deferrable = on",
    "default_transaction_read_only = on",
    "search_path = ''",
    "DateStyle = 'SQL, DMY'",
    "IntervalStyle = sql_standard",
    "extra_float_digits = -15",
    "standard_conforming_strings = off",
    "transform_null_equals = on",
    "array_nulls = off",
    "quote_all_identifiers = on",
    "client_min_messages = debug5",
    "enable_seqscan = off",
    "jit_above_cost = 0",
    "work_mem = 64",
];

const MYSQL_ODDITIES: &[&str] = &[
    "autocommit = 0",
    "completion_type = CHAIN",
    "sql_select_limit = 1",
    "max_join_size = 1",
    "sql_safe_updates = 1",
    "sql_auto_is_null = 1",
    "sql_quote_show_create = 0",
    "div_precision_increment = 0",
    "group_concat_max_len = 4",
    "max_sort_length = 4",
    "character_set_server = latin1",
    "lc_time_names = 'de_DE'",
    "time_zone = '+13:00'",
    "init_connect = 'SET autocommit = 0, NAMES latin1'",
];

/// For sessions that log in from now on.
async fn make_odd(server: &Server) {
    let mut admin = server.admin().await;
    if server.kind().is_postgres() {
        for setting in POSTGRES_ODDITIES {
            admin
                .run(&format!("ALTER ROLE dbtriage SET {setting}"))
                .await;
        }
        return;
    }
    let dialect = if server.kind().is_mariadb() {
        "ORACLE,EMPTY_STRING_IS_NULL"
    } else {
        "ANSI"
    };
    admin
        .run(&format!(
            "SET GLOBAL sql_mode = '{dialect},TRADITIONAL,NO_BACKSLASH_ESCAPES,PAD_CHAR_TO_FULL_LENGTH,HIGH_NOT_PRECEDENCE';
             SET GLOBAL TRANSACTION ISOLATION LEVEL SERIALIZABLE"
        ))
        .await;
    for setting in MYSQL_ODDITIES {
        admin.run(&format!("SET GLOBAL {setting}")).await;
    }
}

drill_by_kind!(
    global_settings_change_no_result,
    [postgres_13, mysql_8_4, mariadb]
);
async fn global_settings_change_no_result(kind: Kind) {
    let server = Server::start(kind).await;
    if kind.is_mariadb() {
        server
            .run("UPDATE performance_schema.setup_consumers SET enabled = 'YES'")
            .await;
    }
    server.create_orders().await;
    server
        .run("CREATE TABLE cafés (id INT PRIMARY KEY, a INT); CREATE INDEX by_a ON cafés (a); INSERT INTO cafés VALUES (1, 1)")
        .await;
    let mut admin = server.admin().await;
    let mut waiter = server.session("refunds").await;
    let begun = Instant::now();
    let mut holder = holding(&server, "checkout", "BEGIN").await;
    holder.run("UPDATE cafés SET a = 2").await;
    let scene = PileUp::stage(&server, 3).await;
    waiter.start_blocked("UPDATE cafés SET a = 3").await;
    make_odd(&server).await;

    let daemon = Daemon::watch(&server).await;
    let finding = blaming(&daemon, "row_lock_queue", &holder).await;
    assert_eq!(finding["object"], server.object("cafés"));
    assert_eq!(
        finding["culprits"][0]["statement"],
        "UPDATE cafés SET a = ?"
    );
    let finding = blaming(&daemon, "metadata_lock_queue", &scene.holder).await;
    assert_eq!(finding["evidence"]["waiters"], 4);
    assert_ages_are_right(&daemon, begun).await;
    until_all_is_seen(&daemon).await;

    let left_open = kind.pick(
        "SELECT pid FROM pg_stat_activity WHERE usename = 'dbtriage' AND state LIKE 'idle in%'",
        "SELECT id FROM information_schema.innodb_trx JOIN information_schema.processlist ON id = trx_mysql_thread_id
         WHERE user = 'dbtriage' AND command = 'Sleep' AND trx_started < NOW() - INTERVAL 2 SECOND",
    );
    for _ in 0..8 {
        daemon.polls(1).await;
        assert_eq!(admin.rows(left_open).await, Rows::new());
    }
    // The rounding of ages is ours alone.
    let whole_seconds_only = |metrics: &Metrics| {
        metrics
            .sum("idle_in_transaction_max_seconds", CHECKOUT)
            .fract()
            == 0.0
    };
    daemon
        .metrics_where("an exact age", |metrics| !whole_seconds_only(metrics))
        .await;

    admin
        .run(finding["actions"][0]["sql"].as_str().unwrap())
        .await;
    daemon.until_closed("metadata_lock_queue").await;
}
