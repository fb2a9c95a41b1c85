//! Names and statements that are not UTF-8, that collide, or that try to be more than text.

use super::*;

drill!(another_encoding_is_lossy_and_no_more, postgres);
async fn another_encoding_is_lossy_and_no_more(server: &Server) {
    server
        .run("CREATE DATABASE legacy ENCODING LATIN1 TEMPLATE template0")
        .await;
    let mut login = server.login("checkout");
    login.database = Some("legacy".into());
    let (mut holder, mut waiter) = (login.connect().await, login.connect().await);
    let mut clerks = Vec::new();
    for (user, renamed) in [("first", "clérk"), ("second", "clèrk")] {
        server.create_user(user).await;
        clerks.push(server.session_as(user, "till").await);
        // From here the name reaches the shared catalog in Latin-1.
        holder
            .run(&format!("ALTER ROLE {user} RENAME TO \"{renamed}\""))
            .await;
    }
    holder
        .run("CREATE TABLE cafés (thé TEXT); CREATE INDEX crème ON cafés (thé)")
        .await;
    holder.run("BEGIN").await;
    holder
        .run("SELECT thé FROM cafés WHERE thé = 'sécret'")
        .await;
    waiter.start_blocked("ALTER TABLE cafés ADD b INT").await;

    let daemon = Daemon::watch(server).await;
    let finding = daemon
        .finding_where("metadata_lock_queue", |finding| {
            finding["object"] == "public.caf\u{fffd}s"
        })
        .await;
    assert_eq!(culprit_ids(&finding), [holder.id()]);
    assert_eq!(
        finding["culprits"][0]["statement"],
        "SELECT th\u{fffd} FROM caf\u{fffd}s WHERE th\u{fffd} = ?"
    );
    let metrics = until_all_is_seen(&daemon).await;
    assert_eq!(
        metrics.value("sessions", &[("user", "cl\u{fffd}rk")]),
        Some(2.0)
    );
    assert_no_duplicate_series(&metrics);
}

drill!(binary_data_in_a_statement_hides_no_session, mysql_family);
async fn binary_data_in_a_statement_hides_no_session(server: &Server) {
    server.create_orders().await;
    server.run("ALTER TABLE orders ADD picture BLOB").await;
    let holder = holding(server, "checkout", HOLD_ROW).await;
    let mut waiters = Vec::new();
    for charset in ["utf8mb4", "latin1", "binary", "sjis"] {
        let mut waiter = holding(server, "upload", &format!("SET NAMES {charset}")).await;
        waiter.start_bytes(
            b"UPDATE orders SET picture = _binary'\xff\xfe\0\x80\xf0\x9f secret' WHERE id = 1",
        );
        waiters.push(waiter);
    }
    server.until_waiting(&waiters).await;

    let daemon = Daemon::watch(server).await;
    blaming(&daemon, "row_lock_queue", &holder).await;
    let waiting = [("application_name", "upload"), ("state", "waiting")];
    daemon.until_metric("sessions", &waiting, 4.0).await;
    let locks = daemon.locks(TARGET).await.to_string();
    assert!(
        locks.contains("UPDATE orders SET picture") && !locks.contains("secret"),
        "{locks}"
    );
}

drill!(
    a_cut_inside_a_character_hides_no_session,
    [both_engines, mariadb]
);
async fn a_cut_inside_a_character_hides_no_session(server: &Server) {
    server.create_orders().await;
    let holder = holding(server, "checkout", HOLD_ROW).await;
    // Wherever a server or dbtriage cuts, it is inside a character for two of the three.
    let mut waiters = Vec::new();
    for padding in ["", " ", "  "] {
        let mut waiter = server.session("upload").await;
        waiter.start(&format!(
            "{WANT_ROW}{padding} AND note <> '{}'",
            "秘".repeat(34_000)
        ));
        waiters.push(waiter);
    }
    server.until_waiting(&waiters).await;

    let daemon = Daemon::watch(server).await;
    blaming(&daemon, "row_lock_queue", &holder).await;
    let waiting = [("application_name", "upload"), ("state", "waiting")];
    daemon.until_metric("sessions", &waiting, 3.0).await;
    let locks = daemon.locks(TARGET).await.to_string();
    assert_eq!(locks.matches("AND note <> ?").count(), 3, "{locks}");
    assert!(!locks.contains('秘'), "{locks}");

    let daemon = Daemon::start(&Config::watching(server).set("statement_text", "full")).await;
    let locks = daemon
        .locks_where(TARGET, |locks| locks.to_string().contains('秘'))
        .await;
    for session in locks["sessions"].as_array().unwrap() {
        let bytes = session["statement"].as_str().map_or(0, str::len);
        assert!(
            bytes <= 4096 + " ...".len(),
            "{bytes} bytes of a 100 kB statement"
        );
    }
}

drill!(label_sets_that_join_alike_stay_apart, both_engines);
async fn label_sets_that_join_alike_stay_apart(server: &Server) {
    server.create_user("ab").await;
    server.create_user("a").await;
    let clients = [
        ("ab", "c"),
        ("a", "bc"),
        ("a", "b:c"),
        ("a", "b%3Ac"),
        ("a", "other"),
    ];
    let mut sessions = Vec::new();
    for (user, application) in clients {
        let mut session = server.session_as(user, application).await;
        session.run("BEGIN; SELECT 1").await;
        sessions.push(session);
    }
    // These differ only beyond the length at which the server cuts a name.
    let long = "x".repeat(2000);
    for ending in ["1", "2"] {
        sessions.push(server.session_as("ab", &format!("{long}{ending}")).await);
    }
    let config = Config::watching(server).threshold("idle_in_transaction", "500ms");
    let daemon = Daemon::start(&config).await;

    let metrics = daemon
        .metrics_where("a finding for each", |metrics| {
            metrics.sum("findings", &[("kind", "idle_in_transaction")]) == clients.len() as f64
        })
        .await;
    assert_no_duplicate_series(&metrics);
    for (user, application) in clients {
        let labels = [("user", user), ("application_name", application)];
        assert_eq!(metrics.value("sessions", &labels), Some(1.0), "{labels:?}");
    }
    assert_eq!(
        metrics.value("sessions", &[("user", "ab"), ("state", "idle")]),
        Some(2.0)
    );
    let findings = daemon.findings().await;
    let ids: BTreeSet<_> = findings
        .iter()
        .map(|finding| finding["id"].as_str())
        .collect();
    assert_eq!(ids.len(), findings.len());
}

drill!(escapes_reach_neither_terminal_nor_log, both_engines);
async fn escapes_reach_neither_terminal_nor_log(server: &Server) {
    const HOSTILE: &str = "x\u{1b}[2J\r\nFORGED\u{9b}\u{202e}'";
    let table = server.pick(format!("\"{HOSTILE}\""), format!("`{HOSTILE}`"));
    server.run(&format!("CREATE TABLE {table} (id INT)")).await;
    let holder = holding(server, HOSTILE, &format!("BEGIN; SELECT * FROM {table}")).await;
    let mut migration = server.session(HOSTILE).await;
    migration
        .start_blocked(&format!("ALTER TABLE {table} ADD b INT"))
        .await;

    let config = Config::watching(server).set("statement_text", "full");
    let daemon = Daemon::start(&config).await;
    let finding = blaming(&daemon, "metadata_lock_queue", &holder).await;
    assert_eq!(finding["object"], server.object(HOSTILE));
    let object = server.object(HOSTILE);
    daemon
        .until_metric("root_blocker_waiters", &[("object", &object)], 1.0)
        .await;

    let status = config.run(&["status"]).await.text();
    for text in [status, daemon.log()] {
        assert!(text.contains("FORGED"), "{text}");
        assert!(
            !text.contains(['\u{1b}', '\r', '\u{9b}', '\u{202e}']),
            "{text:?}"
        );
        assert!(
            !text.lines().any(|line| line.starts_with("FORGED")),
            "{text}"
        );
    }
}

drill!(suggested_sql_runs_no_name_as_code, [postgres_18, mysql_8_4]);
async fn suggested_sql_runs_no_name_as_code(server: &Server) {
    const NAME: &str = r"x\''; DROP TABLE orders; -- ";
    server.create_orders().await;
    let literal = format!(
        "'{}\n'",
        server.pick(NAME.into(), NAME.replace('\\', r"\\"))
    );
    let (begin, end) = server.pick(
        ("BEGIN".into(), format!("PREPARE TRANSACTION {literal}")),
        (
            format!("XA START {literal}"),
            format!("XA END {literal}; XA PREPARE {literal}"),
        ),
    );
    let coordinator = holding(
        server,
        "coordinator",
        &format!("{begin}; {WANT_ROW}; {end}"),
    )
    .await;
    server.end(coordinator.id()).await;
    let mut waiter = server.session("checkout").await;
    waiter.start_blocked(WANT_ROW).await;

    let daemon = Daemon::watch(server).await;
    let finding = daemon
        .finding_where("row_lock_queue", |finding| {
            finding["culprits"][0]["state"] == "prepared"
        })
        .await;
    let sql = finding["actions"][0]["sql"].as_str().unwrap();
    assert!(!sql.contains('\n'), "{sql}");
    // Where a backslash escapes, a name that was merely quoted would break out.
    let escapes = server.pick("SET standard_conforming_strings = off", "SET sql_mode = ''");
    holding(server, "operator", escapes).await.run(sql).await;
    waiter.finish().await.unwrap();
    assert_eq!(waiter.value("SELECT count(*) FROM orders").await, "10");
}
