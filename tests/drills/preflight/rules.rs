//! Each rule, with a look-alike that passes.

use super::*;

const NONE: [&str; 0] = [];
/// With these, a holder's age does not depend on how fast the machine is.
const ANY_AGE_IS_OLD: [&str; 2] = ["--max-transaction-age", "0s"];
const NO_AGE_IS_OLD: [&str; 2] = ["--max-transaction-age", "1h"];

fn holder_ids(statement: &Value) -> Vec<&str> {
    each(statement, "holders")
        .map(|holder| text(&holder["session"], "id"))
        .collect()
}

/// Some servers count a transaction's age in whole seconds.
async fn until_not_safe(server: &Server, sql: &str, flags: &[&str]) -> Value {
    eventually("the holder to be old enough", async || {
        let verdict = verdict(server, sql, flags).await;
        ensure(verdict["safe"] == false, &verdict).map(|()| verdict)
    })
    .await
}

drill!(names_an_old_holder_and_how_to_end_it, all);
async fn names_an_old_holder_and_how_to_end_it(server: &Server) {
    create_shop(server).await;
    let sql = format!("{} ALTER TABLE orders ADD c INT", short_timeout(server));
    let mut bystander = server.session("reports").await;
    bystander.run("BEGIN; SELECT * FROM regions").await;
    let mut holder = server.session("checkout").await;
    holder
        .run("BEGIN; SELECT * FROM orders WHERE note = 'private'")
        .await;

    let young = verdict(server, &sql, &NO_AGE_IS_OLD).await;
    assert_eq!(
        (broken(&young), holder_ids(last(&young))),
        (vec![], vec![holder.id()])
    );
    let old = until_not_safe(server, &sql, &[]).await;
    assert_eq!(
        (broken(&old), holder_ids(last(&old))),
        (vec!["old_lock_holder"], vec![holder.id()])
    );
    let named = &last(&old)["holders"][0];
    assert!(
        named["age_seconds"].as_f64().unwrap() >= 2.0 && !old.to_string().contains("private"),
        "{old:#}"
    );
    assert_eq!(
        verdict(server, &sql, &["--allow", "old_lock_holder"]).await["safe"],
        true
    );
    let shown = preflight_at(&server.url(), &sql, &[]).await.stdout;
    assert!(
        shown.contains(&format!(
            "session {} (checkout, idle in a transaction",
            holder.id()
        )),
        "{shown}"
    );

    server
        .admin()
        .await
        .run(text(each(named, "actions").next_back().unwrap(), "sql"))
        .await;
    eventually("the holder to be gone", async || {
        let verdict = verdict(server, &sql, &[]).await;
        ensure(verdict["safe"] == true, verdict)
    })
    .await;
    assert!(
        bystander.try_run("SELECT c FROM orders").await.is_err(),
        "preflight ran the DDL"
    );
}

drill!(
    a_holder_of_a_related_table_counts_if_its_lock_conflicts,
    both_engines
);
async fn a_holder_of_a_related_table_counts_if_its_lock_conflicts(server: &Server) {
    create_shop(server).await;
    let sql = format!(
        "{} CREATE TABLE shops (region INT, FOREIGN KEY (region) REFERENCES regions (id))",
        short_timeout(server)
    );
    let mut reader = server.session("reader").await;
    reader.run("BEGIN; SELECT * FROM regions").await;
    let mut writer = server.session("writer").await;
    writer.run("BEGIN; UPDATE regions SET code = 2").await;

    let verdict = verdict(server, &sql, &ANY_AGE_IS_OLD).await;
    assert_eq!(broken(&verdict), ["old_lock_holder"]);
    assert_eq!(
        holder_ids(last(&verdict)),
        server.pick(vec![writer.id()], vec![reader.id(), writer.id()])
    );
}

drill!(a_table_is_followed_through_a_rename, both_engines);
async fn a_table_is_followed_through_a_rename(server: &Server) {
    create_shop(server).await;
    let mut holder = server.session("checkout").await;
    holder.run("BEGIN; SELECT * FROM regions").await;
    let swap = "ALTER TABLE regions RENAME TO old_regions; CREATE TABLE regions (id INT);
                ALTER TABLE regions ADD c INT; ALTER TABLE old_regions ADD c INT";
    let verdict = verdict(server, swap, &ANY_AGE_IS_OLD).await;
    let held: Vec<_> = each(&verdict, "statements")
        .map(|statement| holder_ids(statement).len())
        .collect();
    assert_eq!(held, [1, 0, 0, 1]);
}

drill!(a_prepared_transaction_is_a_holder, [postgres_18, mysql_8_4]);
async fn a_prepared_transaction_is_a_holder(server: &Server) {
    create_shop(server).await;
    let mut session = server.session("billing").await;
    let update = "UPDATE regions SET code = 2";
    let prepare = server.pick(
        format!("BEGIN; {update}; PREPARE TRANSACTION 'x'"),
        format!("XA START 'x'; {update}; XA END 'x'; XA PREPARE 'x'"),
    );
    session.run(&prepare).await;
    server.end(session.id()).await;

    let sql = format!("{} ALTER TABLE regions ADD c INT", short_timeout(server));
    let verdict = until_not_safe(server, &sql, &ANY_AGE_IS_OLD).await;
    assert_eq!(
        last(&verdict)["holders"][0]["session"]["state"],
        "prepared",
        "{verdict:#}"
    );
}

drill!(
    locks_that_belong_to_no_transaction_count,
    [mysql_8_4, mariadb]
);
async fn locks_that_belong_to_no_transaction_count(server: &Server) {
    create_shop(server).await;
    let sql = format!("{} ALTER TABLE regions ADD c INT", short_timeout(server));
    let backup = if server.kind().is_mariadb() {
        "BACKUP STAGE START; BACKUP STAGE BLOCK_DDL"
    } else {
        "LOCK INSTANCE FOR BACKUP"
    };
    for lock in [
        "LOCK TABLES regions WRITE",
        "FLUSH TABLES WITH READ LOCK",
        backup,
    ] {
        let mut holder = server.admin().await;
        holder.run(&format!("USE shop; {lock}")).await;
        let verdict = verdict(server, &sql, &[]).await;
        assert_eq!(
            (broken(&verdict), holder_ids(last(&verdict))),
            (vec!["old_lock_holder"], vec![holder.id()]),
            "{lock}"
        );
        server.end(holder.id()).await;
    }
}

drill_by_kind!(
    without_the_lock_instrument_open_transactions_are_suspects,
    mariadb
);
async fn without_the_lock_instrument_open_transactions_are_suspects(kind: Kind) {
    let server = Server::builder(kind).stock().start().await;
    create_shop(&server).await;
    let sql = "ALTER TABLE orders WAIT 2 ADD c INT";
    assert_eq!(verdict(&server, sql, &[]).await["safe"], true);

    let mut holder = server.session("checkout").await;
    holder.run("BEGIN; SELECT * FROM orders").await;
    let verdict = until_not_safe(&server, sql, &ANY_AGE_IS_OLD).await;
    assert_eq!(holder_ids(last(&verdict)), [holder.id()]);
    assert_eq!(each(&last(&verdict)["holders"][0], "actions").len(), 0);
    assert!(
        verdict["guesses"][0]
            .as_str()
            .unwrap()
            .contains("performance_schema = ON"),
        "{verdict:#}"
    );
}

drill!(answers_while_a_table_is_locked_exclusively, all);
async fn answers_while_a_table_is_locked_exclusively(server: &Server) {
    create_shop(server).await;
    let mut reader = server.session("reader").await;
    reader.run("BEGIN; SELECT * FROM regions").await;
    // It takes `orders` and keeps it while it waits for `regions`.
    let mut other = server.session("other-migration").await;
    other
        .start_blocked(server.pick(
            "BEGIN; LOCK orders, regions",
            "RENAME TABLE orders TO a, regions TO b",
        ))
        .await;

    let sql = format!("{} CREATE INDEX i ON orders (qty)", short_timeout(server));
    let verdict = verdict(server, &sql, &NO_AGE_IS_OLD).await;
    assert_eq!(holder_ids(last(&verdict)), [other.id()]);
    assert_eq!(last(&verdict)["work"][0]["kind"], "build_index");
    assert!(other.is_running());
}

drill!(work_that_blocks_writes_is_not_safe_at_any_size, all);
async fn work_that_blocks_writes_is_not_safe_at_any_size(server: &Server) {
    create_shop(server).await;
    let add_key = "ALTER TABLE orders ADD FOREIGN KEY (qty) REFERENCES regions (id)";
    let blocking = format!(
        "{} {}",
        short_timeout(server),
        server.pick("CREATE INDEX i ON orders (qty)", add_key)
    );
    let found = verdict(server, &blocking, &[]).await;
    assert_eq!(broken(&found), ["blocks_writes"]);
    assert!(
        last(&found)["work"][0]["bytes"].as_u64().unwrap() >= 8192,
        "{found:#}"
    );
    assert!(
        last(&found)["advice"][0]
            .as_str()
            .unwrap()
            .contains(server.pick("CONCURRENTLY", "foreign_key_checks"))
    );

    assert_eq!(
        broken(&verdict(server, &blocking, &["--allow", "no_lock_timeout"]).await),
        ["blocks_writes"]
    );
    let waived = verdict(server, &blocking, &["--allow", "blocks_writes"]).await;
    assert!(
        waived["safe"] == true && last(&waived)["violations"][0]["allowed"] == true,
        "{waived:#}"
    );

    let online = format!(
        "{} SET foreign_key_checks = OFF; {add_key}, ALGORITHM=INPLACE, LOCK=NONE",
        short_timeout(server)
    );
    assert_eq!(
        broken(
            &verdict(
                server,
                server.pick("CREATE INDEX CONCURRENTLY i ON orders (qty)", &online),
                &[]
            )
            .await
        ),
        NONE
    );
}

drill!(a_table_made_in_the_same_file_is_harmless, both_engines);
async fn a_table_made_in_the_same_file_is_harmless(server: &Server) {
    create_shop(server).await;
    let index = |table| {
        format!(
            "CREATE TABLE IF NOT EXISTS {table} (id INT, code INT); INSERT INTO {table} VALUES (1, 1); CREATE INDEX i ON {table} (code);"
        )
    };
    let retype = |table| {
        format!(
            "{} ALTER TABLE {table} {}",
            index(table),
            server.pick("ALTER code TYPE BIGINT", "MODIFY code BIGINT")
        )
    };
    assert_eq!(
        broken(
            &verdict(
                server,
                &format!("{}; DROP TABLE fresh", retype("fresh")),
                &[]
            )
            .await
        ),
        NONE
    );
    assert!(broken(&verdict(server, &retype("regions"), &[]).await).contains(&"blocks_writes"));

    let change = server.pick("ALTER code TYPE BIGINT", "MODIFY code BIGINT");
    let swap = format!(
        "CREATE TABLE next AS SELECT * FROM regions; DROP TABLE regions; ALTER TABLE next RENAME TO regions; ALTER TABLE regions {change}"
    );
    assert_eq!(
        broken(&verdict(server, &format!("{} {swap}", short_timeout(server)), &[]).await),
        ["blocks_writes"]
    );
}

drill!(locks_pile_up_in_a_transaction, postgres);
async fn locks_pile_up_in_a_transaction(server: &Server) {
    create_shop(server).await;
    let steps =
        "SET lock_timeout = 2000; ALTER TABLE orders ADD CONSTRAINT c CHECK (qty > 0) NOT VALID;";
    let validate = "ALTER TABLE orders VALIDATE CONSTRAINT c";
    let cases = [
        (format!("{steps} {validate}"), vec![]),
        (
            format!("BEGIN; {steps} COMMIT; BEGIN; {validate}; COMMIT"),
            vec![],
        ),
        (
            format!("BEGIN; {steps} {validate}; COMMIT"),
            vec!["blocks_writes"],
        ),
        (
            format!("BEGIN; {steps} UPDATE regions SET code = 2 WHERE id = 1"),
            vec![],
        ),
        (
            format!("BEGIN; {steps} UPDATE regions SET code = 2"),
            vec!["blocks_writes"],
        ),
        (
            format!("BEGIN; SAVEPOINT s; {steps} ROLLBACK TO s; UPDATE regions SET code = 2"),
            vec![],
        ),
        (
            "BEGIN; CREATE INDEX CONCURRENTLY ON orders (qty)".to_owned(),
            vec!["refused_by_server"],
        ),
    ];
    for (sql, rules) in cases {
        assert_eq!(broken(&verdict(server, &sql, &[]).await), rules, "{sql}");
    }
    let wrapped = verdict(
        server,
        &format!("{steps}\n{validate}"),
        &["--single-transaction"],
    )
    .await;
    assert!(
        text(&last(&wrapped)["violations"][0], "message")
            .contains("public.orders (locked since line 1)"),
        "{wrapped:#}"
    );
}

drill!(a_table_is_dropped_only_after_its_foreign_keys, mysql_family);
async fn a_table_is_dropped_only_after_its_foreign_keys(server: &Server) {
    create_shop(server).await;
    let cases = [
        ("DROP TABLE items", vec!["drop_with_foreign_keys"]),
        (
            "DROP TABLE customers",
            vec!["drop_with_foreign_keys", "refused_by_server"],
        ),
        (
            "ALTER TABLE items DROP FOREIGN KEY TO_ORDER; DROP TABLE items",
            vec![],
        ),
        ("DROP TABLE IF EXISTS regions, missing", vec![]),
    ];
    for (sql, rules) in cases {
        assert_eq!(
            broken(&verdict(server, &format!("{} {sql}", short_timeout(server)), &[]).await),
            rules,
            "{sql}"
        );
    }
}

drill!(only_a_short_time_out_in_force_counts, both_engines);
async fn only_a_short_time_out_in_force_counts(server: &Server) {
    create_shop(server).await;
    let postgres = [
        ("", false),
        ("SET SESSION lock_timeout TO '1.5 s';", true),
        ("SELECT set_config('lock_timeout', '500', false);", true),
        ("BEGIN; SET LOCAL lock_timeout = 500;", true),
        ("SET LOCAL lock_timeout = 500;", false),
        ("BEGIN; SET LOCAL lock_timeout = 500; COMMIT;", false),
        ("BEGIN; SET lock_timeout = 500; ROLLBACK;", false),
        ("SET lock_timeout = 500; RESET ALL;", false),
        ("SET lock_timeout = 0;", false),
        ("SET lock_timeout = '1min';", false),
    ];
    let mysql = [
        ("", false),
        ("set @@Lock_Wait_Timeout := 3;", true),
        ("SET @a = 1, @@session.lock_wait_timeout = 10;", true),
        ("SET GLOBAL lock_wait_timeout = 3;", false),
        ("SET @@global.lock_wait_timeout = 3;", false),
        ("SET @lock_wait_timeout = 3;", false),
        ("SET innodb_lock_wait_timeout = 3;", false),
        (
            "SET lock_wait_timeout = 3; SET lock_wait_timeout = DEFAULT;",
            false,
        ),
        (
            "SET lock_wait_timeout = 3; SET lock_wait_timeout = @saved;",
            false,
        ),
        ("SET lock_wait_timeout = 60;", false),
    ];
    for (settings, safe) in server.pick(postgres, mysql) {
        let verdict = verdict(
            server,
            &format!("{settings} ALTER TABLE orders ADD c INT"),
            &[],
        )
        .await;
        assert_eq!(
            broken(&verdict),
            Vec::from_iter((!safe).then_some("no_lock_timeout")),
            "{settings}"
        );
    }
    let minute = format!(
        "{} ALTER TABLE orders ADD c INT",
        server.pick(postgres, mysql)[9].0
    );
    assert_eq!(
        verdict(server, &minute, &["--max-lock-timeout", "1m"]).await["safe"],
        true
    );
}

drill_by_kind!(
    the_servers_time_out_counts_but_not_the_monitors_own,
    both_engines
);
async fn the_servers_time_out_counts_but_not_the_monitors_own(kind: Kind) {
    let server = &Server::start(kind).await;
    create_shop(server).await;
    let is_safe = async |flags: &[&str]| {
        verdict(server, "ALTER TABLE orders ADD c INT", flags).await["safe"] == true
    };
    let mut admin = server.admin().await;
    if kind.is_postgres() {
        admin.run(&format!("ALTER ROLE {MONITOR_USER} SET lock_timeout = 900; CREATE ROLE deploy; ALTER ROLE deploy SET lock_timeout = '1s'")).await;
        assert!(is_safe(&["--role", "deploy"]).await);
    }
    assert!(!is_safe(&[]).await);
    admin
        .run(kind.pick(
            "ALTER DATABASE shop SET lock_timeout = '3s'",
            "SET GLOBAL lock_wait_timeout = 3",
        ))
        .await;
    assert!(is_safe(&[]).await);
}
