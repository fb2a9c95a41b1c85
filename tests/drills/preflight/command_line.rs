//! Targets, standard input, waiting, and the ways in which there is no verdict.

use std::fs::File;

use super::*;

drill!(reads_standard_input_for_a_configured_target, both_engines);
async fn reads_standard_input_for_a_configured_target(server: &Server) {
    create_shop(server).await;
    let folder = Folder::new("preflight");
    let config = folder.write("dbtriage.toml", Config::watching(server).to_string());
    let input = folder.write(
        "input",
        format!(
            "{}\nALTER TABLE orders ADD c INT; -- \x1b[2J\nSELECT '\x1b[2J'",
            short_timeout(server)
        ),
    );
    let outcome = outcome_of(
        dbtriage()
            .args(["preflight", TARGET, "-", "--config.file"])
            .arg(config)
            .stdin(File::open(input).unwrap()),
    )
    .await;
    assert_eq!(outcome.code, Some(0), "{outcome:#?}");
    let lock = format!(
        "{} on {}",
        server.pick("AccessExclusiveLock", "EXCLUSIVE"),
        server.object("orders")
    );
    for expected in [
        "line 2: ALTER TABLE orders ADD c INT",
        &lock,
        "Safe to run now: 3 statements",
    ] {
        assert!(outcome.stdout.contains(expected), "{}", outcome.stdout);
    }
    assert!(!outcome.stdout.contains('\x1b'));
}

drill!(waits_for_the_holder_to_go, both_engines);
async fn waits_for_the_holder_to_go(server: &Server) {
    create_shop(server).await;
    let sql = format!("{} ALTER TABLE orders ADD c INT", short_timeout(server));
    let mut holder = server.session("checkout").await;
    holder.run("BEGIN; SELECT * FROM orders").await;
    let progress = format!("waiting for session {} (checkout", holder.id());

    let in_vain = preflight_at(
        &server.url(),
        &sql,
        &["--max-transaction-age", "0s", "--wait", "1s", "--json"],
    )
    .await;
    assert_eq!(
        (in_vain.code, broken(&in_vain.json())),
        (Some(1), vec!["old_lock_holder"])
    );
    let hopeless = preflight_at(
        &server.url(),
        "ALTER TABLE orders ADD c INT",
        &["--max-transaction-age", "0s", "--wait", "1h"],
    )
    .await;
    assert_eq!(hopeless.code, Some(1));

    let folder = Folder::new("preflight");
    let arguments = [
        "preflight",
        &server.url(),
        "--database",
        "shop",
        "--max-transaction-age",
        "0s",
        "--wait",
        "1h",
    ];
    let mut waiting = Process::spawn(
        dbtriage()
            .args(arguments)
            .arg(folder.write("migration.sql", &sql)),
        folder.join("log"),
    );
    eventually("progress", async || {
        ensure(waiting.log().contains(&progress), waiting.log())
    })
    .await;
    assert_eq!(waiting.exit_status(), None);
    holder.run("COMMIT").await;
    let status = eventually("the verdict", async || {
        waiting.exit_status().ok_or_else(|| waiting.log())
    })
    .await;
    assert_eq!(status.code(), Some(0), "{}", waiting.log());
}

drill!(
    what_cannot_be_judged_is_status_2_with_the_cause,
    both_engines
);
async fn what_cannot_be_judged_is_status_2_with_the_cause(server: &Server) {
    create_shop(server).await;
    server.create_user("blind").await;
    let (url, fine) = (server.url(), "ALTER TABLE orders ADD c INT");
    let closed = Port::free();
    let waive_all = [
        "--allow",
        "old_lock_holder,blocks_writes,drop_with_foreign_keys,no_lock_timeout,refused_by_server",
    ];
    let cases = [
        (
            preflight_at(
                &url,
                format!("{fine};\r\n\r\nALTER TABLE orders SHUFFLE;"),
                &waive_all,
            )
            .await,
            "line 3: cannot understand",
        ),
        (
            preflight_at(&url, "\nALTER TABLE ordres ADD c INT", &["--json"]).await,
            "line 2: there is no",
        ),
        (
            preflight_at(&url, fine, &["--allow", "everything"]).await,
            "no_lock_timeout",
        ),
        (
            preflight_at(&server.url_as(&format!("blind:{APP_PASSWORD}")), fine, &[]).await,
            "GRANT",
        ),
        (
            preflight_at(&format!("mysql://a:s3cret@127.0.0.1:{closed}"), fine, &[]).await,
            "refused",
        ),
        (
            preflight_at(&format!("pgbouncer://a@127.0.0.1:{closed}"), fine, &[]).await,
            "PgBouncer",
        ),
        (preflight_at("orders-db", fine, &[]).await, "--config.file"),
        (
            run_dbtriage(&["preflight", &url, "no-such-file.sql"]).await,
            "no-such-file.sql",
        ),
    ];
    for (outcome, cause) in cases {
        assert!(
            outcome.code == Some(2) && outcome.stdout.is_empty() && outcome.stderr.contains(cause),
            "{cause}: {outcome:#?}"
        );
        assert!(!outcome.stderr.contains("s3cret"), "{outcome:#?}");
    }
}

drill_by_kind!(a_replica_gets_no_verdict, mysql_8_4);
async fn a_replica_gets_no_verdict(kind: Kind) {
    let server = Server::start(kind).await;
    server.run("SET GLOBAL read_only = ON").await;
    let outcome = preflight_at(&server.url(), "CREATE TABLE t (id INT)", &[]).await;
    assert!(
        outcome.code == Some(2) && outcome.stderr.contains("primary"),
        "{outcome:#?}"
    );
}

drill!(a_function_that_could_run_ddl_is_not_understood, postgres_18);
async fn a_function_that_could_run_ddl_is_not_understood(server: &Server) {
    server.run("CREATE SEQUENCE ids; CREATE FUNCTION migrate() RETURNS void LANGUAGE plpgsql AS 'BEGIN END'").await;
    assert_eq!(
        preflight_at(&server.url(), "SELECT migrate()", &[])
            .await
            .code,
        Some(2)
    );
    assert_eq!(
        preflight_at(&server.url(), "SELECT setval('ids', 5)", &[])
            .await
            .code,
        Some(0)
    );
}
