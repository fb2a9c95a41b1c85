//! A user's own queries: what they may not do, and how their mistakes are told.

use serde_json::json;

use super::often;
use crate::harness::*;

const GOOD: (&str, &str) = ("good", "SELECT count(*) AS n FROM orders");

/// Each query takes four lines, and has the one gauge `n`.
fn file_of(queries: &[(&str, &str)]) -> String {
    let entry = |(name, sql): &(&str, &str)| {
        format!(
            "{name}:\n  query: {}\n  metrics:\n    - n: {{usage: GAUGE}}\n",
            json!(sql)
        )
    };
    queries.iter().map(entry).collect()
}

/// The target logs in as a user who may do anything, so that only dbtriage holds a query back.
fn config(server: &Server, folder: &Folder, file: impl AsRef<[u8]>) -> Config {
    let url = server.url_as(&format!("{APP_USER}:{APP_PASSWORD}")) + server.pick("", "/shop");
    let path = folder.write("queries.yaml", file);
    often()
        .target(TARGET, &url)
        .with("custom_queries", [path.to_str().unwrap()])
}

async fn failure_of(daemon: &Daemon, query: &str) -> String {
    let name = format!("custom_{query}");
    let finding = daemon
        .finding_where("blind_spot", |finding| finding["object"] == *name)
        .await;
    finding["summary"].as_str().unwrap().to_owned()
}

drill!(
    a_harmful_query_fails_alone_and_changes_nothing,
    [postgres, mysql_5_7, mysql_8_4, mariadb]
);
async fn a_harmful_query_fails_alone_and_changes_nothing(server: &Server) {
    server.create_orders().await;
    server.run(server.pick(
        "CREATE FUNCTION wipe() RETURNS int LANGUAGE sql AS 'DELETE FROM orders RETURNING 1';
         CREATE FUNCTION grab() RETURNS int LANGUAGE sql AS
           $$SELECT pg_advisory_lock(7), set_config('search_path', '', false); SELECT 1$$;
         CREATE FUNCTION tell() RETURNS int LANGUAGE plpgsql AS
           $$BEGIN PERFORM pg_advisory_lock(8); RAISE 'the key is s3cret'; END$$",
        "CREATE FUNCTION wipe() RETURNS int BEGIN DELETE FROM orders; RETURN 1; END;
         CREATE FUNCTION grab() RETURNS int RETURN GET_LOCK('7', 0);
         CREATE FUNCTION tell() RETURNS int BEGIN
           DO GET_LOCK('8', 0); SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'the key is s3cret'; RETURN 1; END",
    )).await;
    let million = "SELECT a.id AS n FROM orders a, orders b, orders c, orders d, orders e, orders f LIMIT 1000000";
    let lock = server.pick(
        "SELECT pg_advisory_lock(9) AS n",
        "SELECT GET_LOCK('9', 0) AS n",
    );
    let harmful = [
        (
            "writes",
            "DELETE FROM orders",
            "is never sent: it is not a SELECT",
        ),
        (
            "several",
            "SELECT 1 AS n; COMMIT; DELETE FROM orders",
            "more than one statement",
        ),
        (
            "row_lock",
            "SELECT id AS n FROM orders FOR UPDATE",
            "a locking clause",
        ),
        ("named_lock", lock, "calls a function that locks"),
        (
            "hidden_write",
            "SELECT wipe() AS n",
            server.pick("read-only transaction", "error 1792"),
        ),
        ("million", million, "more than the limit of 10000 rows"),
        ("huge", "SELECT repeat('x', 1000000) AS n", "64 KiB a row"),
        (
            "misspelt",
            "SELECT 1 AS n FROM 's3cret'",
            server.pick("syntax error", "error 1064"),
        ),
        (
            "raises",
            "SELECT tell() AS n",
            server.pick("raised SQLSTATE P0001", "raised error 1644"),
        ),
    ];
    let mut queries = Vec::from_iter(harmful.map(|(name, sql, _)| (name, sql)));
    queries.extend([("hidden_lock", "SELECT grab() AS n"), GOOD]);
    let folder = Folder::new("queries");
    // One round only, so that a lock which is free has been released, and not merely not yet taken again.
    let config = config(server, &folder, file_of(&queries)).set("exporter_interval", "1h");
    let daemon = Daemon::start(&config).await;

    let metrics = daemon.until_metric("good_n", &[], 10.0).await;
    assert_eq!(metrics.value("hidden_lock_n", &[]), Some(1.0));
    for (position, (name, _, why)) in harmful.into_iter().enumerate() {
        let failure = failure_of(&daemon, name).await;
        let place = format!("queries.yaml, line {})", 1 + 4 * position);
        assert!(
            failure.contains(why) && failure.contains(&place),
            "{failure}"
        );
        assert!(metrics.matching(&format!("{name}_n"), &[]).is_empty());
    }
    let held = server.pick(
        "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'",
        "SELECT 3 - IS_FREE_LOCK('7') - IS_FREE_LOCK('8') - IS_FREE_LOCK('9')",
    );
    assert_eq!(server.run(held).await, [["0"]]);
    assert_eq!(server.run("SELECT count(*) FROM orders").await, [["10"]]);
    let shown = [
        json!(daemon.findings().await).to_string(),
        daemon.log(),
        metrics.text,
    ]
    .concat();
    assert!(!shown.contains("s3cret"), "{shown}");
}

drill!(
    the_lock_tree_stays_current_while_queries_sleep,
    [both_engines, mariadb]
);
async fn the_lock_tree_stays_current_while_queries_sleep(server: &Server) {
    server.create_orders().await;
    let sleep = server.pick("SELECT 1 AS n FROM pg_sleep(600)", "SELECT SLEEP(600) AS n");
    let names = Vec::from_iter((0..30).map(|number| format!("sleeps_{number}")));
    let queries = Vec::from_iter(names.iter().map(|name| (name.as_str(), sleep)));
    let folder = Folder::new("queries");
    let daemon =
        Daemon::start(&config(server, &folder, file_of(&queries)).with("exporter_metrics", true))
            .await;

    let mut scene = PileUp::stage(server, 2).await;
    let finding = daemon.finding("metadata_lock_queue").await;
    assert_eq!(culprit_ids(&finding)[0], scene.holder.id());
    scene.release().await;
    daemon.until_closed("metadata_lock_queue").await;
    let built_in = server.pick("pg_exporter_scrapes_total", "mysql_global_status_questions");
    let before = daemon.metrics().await.value(built_in, &[]);
    daemon
        .metrics_where("a built-in read", |metrics| {
            metrics.value(built_in, &[]) > before
        })
        .await;

    let failure = failure_of(&daemon, "sleeps_0").await;
    assert!(failure.contains("limit of 5 s"), "{failure}");
    let metrics = daemon.metrics().await;
    assert_eq!(metrics.value("sleeps_0_n", &[]), None);
    // So all of the above happened while they slept.
    assert_eq!(
        metrics.value("collector_up", &[("collector", "custom_sleeps_29")]),
        None
    );
}

drill!(
    check_names_a_wrong_column_a_duplicate_and_a_clash,
    both_engines
);
async fn check_names_a_wrong_column_a_duplicate_and_a_clash(server: &Server) {
    server.create_orders().await;
    let built_in = server.pick("pg_settings", "mysql_global_status");
    let file = file_of(&[
        GOOD,
        ("renamed", "SELECT 1 AS m"),
        ("empty", "SELECT id AS m FROM orders WHERE id < 0"),
        ("twice", "SELECT id AS n FROM orders"),
        ("words", "SELECT 's3cret' AS n"),
        (built_in, "SELECT 1 AS n"),
        ("a", "SELECT 1 AS n, 2 AS b_n"),
        ("a_b", "SELECT 3 AS n"),
        ("writes", "TRUNCATE orders"),
        ("none", "SELECT id AS n FROM orders WHERE id < 0"),
    ]);
    let folder = Folder::new("queries");
    let config = config(server, &folder, file).with("exporter_metrics", true);
    let path = folder.join("queries.yaml").display().to_string();
    let clash =
        format!("{built_in} ({path}, line 21) has names that clash with others: {built_in}_n.");
    let refused = format!("writes ({path}, line 33) is never sent");

    let outcome = config.run(&["check"]).await;
    assert_eq!(outcome.code, Some(1), "{outcome:#?}");
    for expected in [
        "The query good gives 1 series.",
        "The query none gives 0 series.",
        "line 5) returns no column n.",
        "line 9) returns no column n.",
        "line 13) gives duplicate series",
        "line 17) has values that do not fit their usage in n.",
        "line 29) has names that clash with others: a_b_n.",
        &clash,
        &refused,
    ] {
        assert!(
            outcome.stdout.contains(expected),
            "{expected}\n{}",
            outcome.stdout
        );
    }
    assert!(!outcome.text().contains("s3cret"));

    let offline = config.run(&["check", "--offline"]).await;
    assert_eq!(offline.code, Some(1), "{offline:#?}");
    assert!(
        offline.stdout.contains(&clash) && offline.stdout.contains(&refused),
        "{offline:#?}"
    );
    folder.write("queries.yaml", file_of(&[GOOD]).replace("GAUGE", "GAGE"));
    let offline = config.run(&["check", "--offline"]).await;
    assert_eq!(offline.code, Some(2));
    assert!(
        offline.stderr.contains(&format!("{path}, line 4: ")),
        "{offline:#?}"
    );
}

drill!(
    a_changed_file_is_reloaded_and_a_broken_one_is_refused,
    both_engines
);
async fn a_changed_file_is_reloaded_and_a_broken_one_is_refused(server: &Server) {
    server.create_orders().await;
    let folder = Folder::new("queries");
    let daemon = Daemon::start(&config(server, &folder, file_of(&[GOOD]))).await;
    daemon.until_metric("good_n", &[], 10.0).await;

    folder.write("queries.yaml", "good: [");
    daemon
        .until_metric("config_last_reload_successful", &[], 0.0)
        .await;
    server.run("DELETE FROM orders WHERE id = 1").await;
    daemon.until_metric("good_n", &[], 9.0).await;

    // As Notepad saves it.
    let text = format!("\u{feff}{}", file_of(&[("other", "SELECT 2 AS n")])).replace('\n', "\r\n");
    folder.write(
        "queries.yaml",
        Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes)),
    );
    let metrics = daemon.until_metric("other_n", &[], 2.0).await;
    assert_eq!(metrics.value("good_n", &[]), None);
    assert_eq!(
        metrics.value("collector_up", &[("collector", "custom_good")]),
        None
    );
}

drill!(a_query_leaves_nothing_on_a_poolers_connection, postgres_18);
async fn a_query_leaves_nothing_on_a_poolers_connection(server: &Server) {
    server
        .run(
            "CREATE FUNCTION grab() RETURNS int LANGUAGE sql AS
                  $$SELECT pg_advisory_lock(7), set_config('work_mem', '77MB', false); SELECT 1$$",
        )
        .await;
    let pooler = PgBouncer::start(server, &["default_pool_size = 1"]).await;
    let folder = Folder::new("queries");
    let file = file_of(&[
        ("grabs", "SELECT grab() AS n"),
        ("fails", "SELECT 1 / (grab() - 1) AS n"),
    ]);
    let config = (often()
        .set("exporter_interval", "1h")
        .target(TARGET, &pooler.server_url()))
    .with(
        "custom_queries",
        [folder.write("queries.yaml", file).to_str().unwrap()],
    );
    let daemon = Daemon::start(&config).await;
    assert!(
        failure_of(&daemon, "fails")
            .await
            .contains("division by zero")
    );
    assert_eq!(daemon.metrics().await.value("grabs_n", &[]), Some(1.0));

    let login = Login {
        user: MONITOR_USER.into(),
        password: Some(MONITOR_PASSWORD.into()),
        ..pooler.login("next")
    };
    let left =
        "SELECT current_setting('work_mem'), count(*) FROM pg_locks WHERE locktype = 'advisory'";
    assert_eq!(login.connect().await.rows(left).await, [["4MB", "0"]]);
}
