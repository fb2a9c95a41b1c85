//! What real projects' migrations do: table features that change the server's algorithm, views, `CASCADE` and triggers.

use super::*;

const BLOCKS: &str = "blocks_writes";

drill!(an_index_on_an_expression_stops_writes, mysql_8_plus);
async fn an_index_on_an_expression_stops_writes(server: &Server) {
    server.run("CREATE TABLE plain (id INT PRIMARY KEY, qty INT); CREATE TABLE indexed (id INT PRIMARY KEY, qty INT, KEY ((qty + 1)))").await;
    let virtual_column = |table| {
        format!("ALTER TABLE {table} ADD cents INT GENERATED ALWAYS AS (qty * 100) VIRTUAL")
    };
    let cases = [
        ("CREATE INDEX i ON plain (qty)", "safe"),
        ("CREATE INDEX i ON plain ((qty + 1))", BLOCKS),
        (
            "CREATE INDEX i ON plain ((qty + 1)) ALGORITHM=INPLACE LOCK=NONE",
            "refused_by_server",
        ),
        (&virtual_column("plain"), "safe"),
        (&virtual_column("indexed"), BLOCKS),
        (
            &format!(
                "CREATE INDEX i ON plain ((qty + 1)); -- dbtriage: allow blocks_writes\n{}",
                virtual_column("plain")
            ),
            BLOCKS,
        ),
    ];
    assert_outcomes(server, &cases).await;

    // InnoDB's dictionary shows the hidden column too.
    server.run("CREATE USER low IDENTIFIED BY 'pw'; GRANT PROCESS ON *.* TO low; GRANT SELECT ON performance_schema.* TO low").await;
    for (table, rules) in [("plain", vec![]), ("indexed", vec![BLOCKS])] {
        let verdict = verdict_at(
            &server.url_as("low:pw"),
            &virtual_column(table),
            &["--allow", "no_lock_timeout"],
        )
        .await;
        assert_eq!(broken(&verdict), rules);
    }

    // While any table is locked exclusively it shows nothing, and the table is not taken for a plain one.
    server
        .run("CREATE TABLE a (id INT); CREATE TABLE b (id INT)")
        .await;
    let mut reader = server.session("reader").await;
    reader.run("BEGIN; SELECT * FROM b").await;
    let mut other = server.session("other-migration").await;
    other.start_blocked("RENAME TABLE a TO c, b TO d").await;
    let sql = virtual_column("indexed");
    let blind = preflight_at(
        &server.url_as("low:pw"),
        &sql,
        &["--allow", "no_lock_timeout"],
    )
    .await;
    assert_ne!(blind.code, Some(0), "{blind:#?}");
    assert_outcomes(server, &[(&sql, BLOCKS)]).await;
}

drill!(a_copy_that_only_a_combination_needs_is_seen, mysql_8_4);
async fn a_copy_that_only_a_combination_needs_is_seen(server: &Server) {
    let mut session = server.session("migration").await;
    for (rest, change) in [
        (
            "code VARCHAR(9) COLLATE utf8mb4_bin, KEY ((lower(code)))",
            "CONVERT TO CHARACTER SET utf8mb4",
        ),
        (
            "old INT, twice INT AS (qty * 2)",
            "CHANGE twice doubled INT AS (qty * 2), DROP old, ADD more INT AS (qty + 1)",
        ),
        (
            "a INT AS (qty * 2), b INT AS (qty * 3)",
            "DROP a, MODIFY qty INT COMMENT 'why'",
        ),
    ] {
        session.run(&format!("DROP TABLE IF EXISTS t; CREATE TABLE t (id INT PRIMARY KEY, qty INT, {rest}); INSERT INTO t (id) VALUES (1)")).await;
        let alter = format!("ALTER TABLE t {change}");
        assert_outcomes(server, &[(&alter, BLOCKS)]).await;
        assert_eq!(
            session.value(&format!("{alter}; SELECT ROW_COUNT()")).await,
            "1",
            "{alter}"
        );
    }
}

drill!(json_said_again_changes_nothing, [mysql_8_4, mariadb]);
async fn json_said_again_changes_nothing(server: &Server) {
    server
        .run("CREATE TABLE docs (id INT PRIMARY KEY, doc JSON, raw LONGTEXT COLLATE utf8mb4_bin)")
        .await;
    let cases = [
        ("ALTER TABLE docs MODIFY doc JSON", "safe"),
        ("ALTER TABLE docs MODIFY raw JSON", BLOCKS),
        (
            "ALTER TABLE docs MODIFY doc LONGTEXT COLLATE utf8mb4_bin",
            BLOCKS,
        ),
    ];
    assert_outcomes(server, &cases).await;
}

drill!(
    uca1400_collations_belong_to_their_columns_character_set,
    mariadb
);
async fn uca1400_collations_belong_to_their_columns_character_set(server: &Server) {
    let mut admin = server.admin().await;
    admin.run("CREATE USER low IDENTIFIED BY 'pw'; GRANT PROCESS ON *.* TO low; GRANT SELECT ON performance_schema.* TO low").await;
    for (change, stops_writes) in [
        ("MODIFY name VARCHAR(30)", false),
        ("MODIFY name VARCHAR(30) COLLATE uca1400_ai_ci", false),
        (
            "MODIFY name VARCHAR(30) CHARACTER SET utf8mb4 COLLATE uca1400_as_cs",
            false,
        ),
        (
            "MODIFY name VARCHAR(30) COLLATE utf8mb4_uca1400_ai_ci",
            false,
        ),
        (
            "CONVERT TO CHARACTER SET utf8mb4 COLLATE uca1400_ai_ci",
            false,
        ),
        (
            "MODIFY name VARCHAR(30) CHARACTER SET utf16 COLLATE uca1400_ai_ci",
            true,
        ),
        ("MODIFY name VARCHAR(10) COLLATE uca1400_ai_ci", true),
    ] {
        admin.run("USE shop; CREATE OR REPLACE TABLE people (name VARCHAR(20)) COLLATE utf8mb4_uca1400_ai_ci").await;
        let alter = format!("ALTER TABLE people {change}");
        for url in [server.url(), server.url_as("low:pw")] {
            let verdict = verdict_at(&url, &alter, &["--allow", "no_lock_timeout"]).await;
            assert_eq!(verdict["safe"], !stops_writes, "{verdict:#}");
        }
        assert_eq!(
            admin.try_run(&format!("{alter}, LOCK=NONE")).await.is_err(),
            stops_writes,
            "{alter}"
        );
    }
}

drill!(a_feature_without_rules_is_never_safe, mariadb);
async fn a_feature_without_rules_is_never_safe(server: &Server) {
    server.run("CREATE TABLE kept (id INT) WITH SYSTEM VERSIONING; CREATE TABLE packed (id INT, body TEXT COMPRESSED); CREATE TABLE old (id INT, KEY (id)) ENGINE=MyISAM").await;
    let cases = [
        ("ALTER TABLE kept ADD c INT", "no verdict: SYSTEM VERSIONED"),
        ("ALTER TABLE packed ADD c INT", "no verdict: compressed"),
        ("ALTER TABLE packed ADD c INT, LOCK=NONE", "safe"),
        ("ALTER TABLE packed MODIFY id BIGINT", BLOCKS),
        ("RENAME TABLE kept TO history", "safe"),
        ("DROP INDEX id ON old", BLOCKS),
    ];
    assert_outcomes(server, &cases).await;
}

const DEPENDENTS: &str = "
    CREATE VIEW large AS SELECT id, qty FROM orders WHERE qty > 5;
    CREATE MATERIALIZED VIEW large_count AS SELECT count(*) FROM large;
    CREATE FUNCTION touch() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
    CREATE TRIGGER touched BEFORE UPDATE ON regions FOR EACH ROW EXECUTE FUNCTION touch();
    CREATE FUNCTION half(int) RETURNS int LANGUAGE sql IMMUTABLE AS 'SELECT $1 / 2';
    CREATE INDEX ON items (half(order_id));
    CREATE TYPE mood AS ENUM ('fine');
    CREATE SEQUENCE numbers;
    CREATE TABLE people (id INT DEFAULT nextval('numbers'), moods mood[]);
    CREATE VIEW all_moods AS SELECT moods FROM people;
    CREATE UNIQUE INDEX one_id ON people (id);
    CREATE TABLE pets (owner INT REFERENCES people (id));
    CREATE SCHEMA old;
    CREATE TYPE old.size AS ENUM ('s');
    CREATE TABLE shirts (size old.size)";

drill!(cascade_locks_what_the_server_locks, postgres);
async fn cascade_locks_what_the_server_locks(server: &Server) {
    create_shop(server).await;
    server.run(DEPENDENTS).await;
    let mut session = server.session("migration").await;
    for sql in [
        "DROP FUNCTION touch CASCADE",
        "DROP FUNCTION IF EXISTS public.half(int), missing() CASCADE",
        "DROP VIEW large CASCADE",
        "DROP TABLE orders CASCADE",
        "ALTER TABLE orders DROP qty CASCADE",
        "ALTER TABLE orders DROP memo CASCADE",
        "DROP TYPE mood CASCADE",
        "ALTER TYPE mood RENAME TO old_mood; DROP TYPE old_mood CASCADE",
        "DROP SEQUENCE numbers CASCADE",
        "DROP INDEX one_id CASCADE",
        "DROP SCHEMA old CASCADE",
        "DROP SCHEMA public CASCADE",
    ] {
        let verdict = verdict(server, sql, &["--allow", "no_lock_timeout"]).await;
        let exclusive =
            each(last(&verdict), "locks").filter(|lock| lock["mode"] == "AccessExclusiveLock");
        let mut predicted = Vec::from_iter(exclusive.map(table).filter(|table| table != "numbers"));
        predicted.sort();
        let observed = postgres_forms::try_observed(&mut session, sql)
            .await
            .unwrap()
            .locks;
        let observed = observed
            .into_iter()
            .filter(|(_, mode)| *mode == "AccessExclusiveLock");
        assert_eq!(
            predicted,
            Vec::from_iter(observed.map(|(table, _)| table)),
            "{sql}"
        );
        assert_eq!(verdict["safe"], true, "{verdict:#}");
    }

    // Reading the dependencies waits for no lock.
    session
        .run("BEGIN; LOCK orders, items; SELECT * FROM large_count")
        .await;
    let verdict = verdict(
        server,
        "DROP VIEW large CASCADE",
        &["--max-transaction-age", "0s"],
    )
    .await;
    let holder = &last(&verdict)["holders"][0];
    assert_eq!(
        (text(&holder["session"], "id"), text(holder, "object")),
        (session.id(), "public.large_count")
    );
}

drill!(a_query_is_followed_through_views, postgres_18);
async fn a_query_is_followed_through_views(server: &Server) {
    create_shop(server).await;
    server.run(DEPENDENTS).await;
    let locked = |rest| {
        format!(
            "BEGIN; ALTER TABLE regions ADD c INT; CREATE VIEW few AS SELECT * FROM regions WHERE code > 5; {rest}; COMMIT"
        )
    };
    let cases = [
        (&*locked("CREATE VIEW fewer AS SELECT * FROM few"), "safe"),
        (&locked("CREATE TABLE kept AS SELECT * FROM few"), BLOCKS),
        (
            &locked("CREATE VIEW fewer AS SELECT * FROM few; SELECT count(*) FROM fewer"),
            BLOCKS,
        ),
        (&locked("UPDATE few SET code = 1"), BLOCKS),
        (
            &locked("CREATE MATERIALIZED VIEW m AS SELECT * FROM few WITH NO DATA"),
            "safe",
        ),
        (
            &locked(
                "CREATE MATERIALIZED VIEW m AS SELECT * FROM few WITH NO DATA; REFRESH MATERIALIZED VIEW m",
            ),
            BLOCKS,
        ),
        (
            &locked("UPDATE orders SET qty = (SELECT max(qty) FROM orders) WHERE id = 1"),
            BLOCKS,
        ),
        (
            &locked("UPDATE orders SET qty = (SELECT code FROM regions WHERE id = 2) WHERE id = 1"),
            "safe",
        ),
        (
            "BEGIN; CREATE VIEW v AS SELECT * FROM large; LOCK v; SELECT count(*) FROM items",
            BLOCKS,
        ),
        (
            "CREATE TABLE parts (id INT, code INT) PARTITION BY RANGE (id);
          ALTER TABLE parts ATTACH PARTITION regions DEFAULT; -- dbtriage: allow blocks_writes
          CREATE INDEX ON parts (code)",
            BLOCKS,
        ),
    ];
    assert_outcomes(server, &cases).await;
}

drill!(a_trigger_is_followed_or_gives_no_verdict, postgres);
async fn a_trigger_is_followed_or_gives_no_verdict(server: &Server) {
    create_shop(server).await;
    server.run("
        CREATE TABLE log (id INT); CREATE TABLE odd (id INT PRIMARY KEY);
        CREATE TABLE odd_parts (id INT REFERENCES odd ON DELETE CASCADE);
        CREATE MATERIALIZED VIEW totals AS SELECT sum(total) FROM orders;
        CREATE FUNCTION renew() RETURNS void LANGUAGE plpgsql AS 'BEGIN REFRESH MATERIALIZED VIEW totals; END';
        CREATE FUNCTION renewing() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM renew(); RETURN NULL; END';
        CREATE FUNCTION logging() RETURNS trigger LANGUAGE plpgsql AS $$
            BEGIN IF TG_OP = 'UPDATE' THEN NEW.code := OLD.code + 1; INSERT INTO log VALUES (NEW.id); END IF; RETURN NEW; END $$;
        CREATE FUNCTION anything() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN EXECUTE TG_ARGV[0]; RETURN NULL; END';
        CREATE TRIGGER renewed AFTER INSERT OR TRUNCATE ON items EXECUTE FUNCTION renewing();
        CREATE TRIGGER logged BEFORE UPDATE ON regions FOR EACH ROW EXECUTE FUNCTION logging();
        CREATE TRIGGER hidden AFTER DELETE ON odd_parts EXECUTE FUNCTION anything('SELECT 1')").await;
    let insert = "INSERT INTO items VALUES (2, 1)";
    let deferred = "
        CREATE FUNCTION clear() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN UPDATE orders SET qty = 0; RETURN NULL; END';
        CREATE CONSTRAINT TRIGGER late AFTER INSERT ON log INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION clear();";
    let locking = "CREATE OR REPLACE FUNCTION logging() RETURNS trigger AS $$ BEGIN LOCK orders; RETURN NEW; END $$ LANGUAGE plpgsql";
    let cases = [
        ("UPDATE regions SET code = 2", "safe"),
        (&*format!("{locking}; UPDATE regions SET code = 2"), BLOCKS),
        (insert, BLOCKS),
        ("TRUNCATE items", BLOCKS),
        ("DELETE FROM items WHERE id = 1", "safe"),
        (
            &format!("ALTER TABLE items DISABLE TRIGGER renewed; {insert}"),
            "safe",
        ),
        (&format!("DROP TRIGGER renewed ON items; {insert}"), "safe"),
        (&format!("DROP FUNCTION renewing CASCADE; {insert}"), "safe"),
        (
            "CREATE TRIGGER t AFTER INSERT ON log EXECUTE FUNCTION renewing(); UPDATE regions SET code = 2 WHERE id = 1",
            BLOCKS,
        ),
        ("DELETE FROM odd WHERE id = 1", "no verdict: in anything()"),
        ("INSERT INTO odd VALUES (1)", "safe"),
        (
            &format!("{deferred} BEGIN; INSERT INTO log VALUES (1); ALTER TABLE odd ADD c INT"),
            BLOCKS,
        ),
        (
            &format!("{deferred} INSERT INTO log VALUES (1); ALTER TABLE odd ADD c INT"),
            "safe",
        ),
    ];
    assert_outcomes(server, &cases).await;
}

drill!(
    rare_changes_that_stop_writes_are_never_safe,
    [mysql_8_4, mariadb]
);
async fn rare_changes_that_stop_writes_are_never_safe(server: &Server) {
    let mut cases = vec![
        ("big BIGINT", "CHANGE big qty BIGINT, CHANGE qty big BIGINT"),
        (
            "kept INT AS (default(qty)) STORED",
            "ALTER qty SET DEFAULT 3",
        ),
    ];
    cases.extend_from_slice(if server.kind() == Kind::Mariadb {
        &[
            ("c INT", "ADD SYSTEM VERSIONING"),
            ("c INT", "ADD salt BINARY(8) DEFAULT (random_bytes(8))"),
            ("c INT", "ADD UNIQUE KEY k USING HASH (c)"),
            ("a VARCHAR(700), b TEXT", "ADD UNIQUE KEY (a, b(200))"),
            ("a VARCHAR(700) UNIQUE", "MODIFY a VARCHAR(900)"),
        ]
    } else {
        &[
            ("spot POINT", "MODIFY spot POINT SRID 4326"),
            ("spot POINT NOT NULL", "ADD KEY (spot)"),
        ]
    });
    let mut session = server.session("migration").await;
    for (rest, change) in cases {
        let create =
            format!("CREATE TABLE t (id INT PRIMARY KEY, qty INT, {rest}) CHARSET utf8mb4");
        session
            .run(&format!("DROP TABLE IF EXISTS t; {create}"))
            .await;
        let alter = format!("ALTER TABLE t {change}");
        let outcome = preflight_at(&server.url(), &alter, &["--allow", "no_lock_timeout"]).await;
        assert_ne!(outcome.code, Some(0), "{outcome:#?}");
        assert!(
            session
                .try_run(&format!("{alter}, LOCK=NONE"))
                .await
                .is_err(),
            "{alter}"
        );
        session.run(&alter).await;
    }
}

drill!(a_scan_behind_a_function_or_a_key_is_seen, postgres);
async fn a_scan_behind_a_function_or_a_key_is_seen(server: &Server) {
    create_shop(server).await;
    let function = |name: &str, traits: &str, body: &str| {
        format!("CREATE FUNCTION {name}() RETURNS bigint {traits} LANGUAGE sql AS '{body}';")
    };
    let count = "SELECT count(*) FROM orders";
    server
        .run(
            &[
                function("counted", "STABLE", count),
                function("one", "STABLE", "SELECT 1"),
                function("indexed", "", "CREATE INDEX ON orders (qty); SELECT 1"),
                "CREATE DOMAIN mark AS INT; ALTER TABLE regions ADD grade mark;".into(),
                "CREATE RULE r AS ON INSERT TO customers DO UPDATE orders SET qty = 0".into(),
            ]
            .concat(),
        )
        .await;
    let locked = |rest: &str| format!("BEGIN; ALTER TABLE regions ADD c INT; {rest}");
    let made = function("made", "", count);
    let delete = "DELETE FROM orders WHERE id = 2";
    let cases = [
        ("SELECT counted()", "safe"),
        (&*locked("SELECT one()"), "safe"),
        (&locked("SELECT counted()"), BLOCKS),
        (
            &locked(&format!("{made} CREATE TABLE kept AS SELECT made()")),
            BLOCKS,
        ),
        (
            &locked(&format!("{made} CREATE VIEW v AS SELECT made()")),
            "safe",
        ),
        (
            &locked(&format!(
                "{made} CREATE VIEW v AS SELECT made(); SELECT * FROM v"
            )),
            BLOCKS,
        ),
        ("INSERT INTO regions VALUES (indexed(), 1)", BLOCKS),
        (
            &locked(
                "CREATE FUNCTION f() RETURNS bigint STABLE BEGIN ATOMIC SELECT count(*) FROM orders; END; SELECT f()",
            ),
            BLOCKS,
        ),
        (
            &locked("INSERT INTO customers VALUES (2)"),
            "no verdict: the rules on",
        ),
        (delete, "safe"),
        (&locked(delete), BLOCKS),
        (
            &format!(
                "CREATE INDEX CONCURRENTLY ON items (order_id); {}",
                locked(delete)
            ),
            "safe",
        ),
        (
            "ALTER FUNCTION one VOLATILE; ALTER TABLE orders ADD c INT DEFAULT one()",
            BLOCKS,
        ),
        (
            "ALTER DOMAIN mark RENAME TO old; CREATE DOMAIN mark AS INT CHECK (VALUE > 0); ALTER TABLE regions ALTER grade TYPE mark",
            BLOCKS,
        ),
    ];
    assert_outcomes(server, &cases).await;
    server.run("CREATE INDEX ON items (order_id)").await;
    assert_outcomes(server, &[(&locked(delete), "safe")]).await;
}

drill!(the_key_that_holds_the_rows_is_never_guessed, mysql_8_4);
async fn the_key_that_holds_the_rows_is_never_guessed(server: &Server) {
    server.run("CREATE TABLE t (id INT NOT NULL, code INT NOT NULL, UNIQUE z (id), UNIQUE a (code)); CREATE TABLE a (id INT); CREATE TABLE b (id INT)").await;
    let drop = "ALTER TABLE t DROP KEY z";
    assert_outcomes(
        server,
        &[(drop, BLOCKS), ("ALTER TABLE t DROP KEY a", "safe")],
    )
    .await;

    // An exclusive lock on any table hides InnoDB's dictionary.
    let mut reader = server.session("reader").await;
    reader.run("BEGIN; SELECT * FROM b").await;
    let mut other = server.session("other-migration").await;
    other.start_blocked("RENAME TABLE a TO c, b TO d").await;
    assert_outcomes(server, &[(drop, "no verdict: several unique keys")]).await;
}
