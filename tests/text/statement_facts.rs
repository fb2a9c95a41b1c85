use dbtriage::sql_text::{Dialect, StatementText, Verb};

fn mysql(raw: &str) -> StatementText {
    StatementText::new(raw, Dialect::MySql)
}

fn postgres(raw: &str) -> StatementText {
    StatementText::new(raw, Dialect::Postgres)
}

#[test]
fn the_verb_is_found_behind_comments_and_set_up() {
    for (text, verb) in [
        (mysql(" /* drop */ select 1"), Verb::Select),
        (
            mysql("# drop\n-- drop\n((SELECT 1)) UNION (SELECT 2)"),
            Verb::Select,
        ),
        (mysql("REPLACE INTO t VALUES ('cut"), Verb::Insert),
        (
            mysql("/*!40000 ALTER TABLE t DISABLE KEYS */"),
            Verb::SchemaChange,
        ),
        (mysql("LOCK TABLES t WRITE"), Verb::LockTables),
        (mysql("LOCK INSTANCE FOR BACKUP"), Verb::Other),
        (mysql("FLUSH LOGS"), Verb::Flush),
        (mysql("COMMIT"), Verb::Other),
        (mysql(""), Verb::Other),
        (postgres("/* a /* b */ drop */ DELETE FROM t"), Verb::Delete),
        (
            postgres("WITH a(x) AS (SELECT (1)) UPDATE t SET x = 1"),
            Verb::Update,
        ),
        (
            postgres("BEGIN; SET lock_timeout = '1s'; TRUNCATE t"),
            Verb::SchemaChange,
        ),
        (postgres("LOCK t"), Verb::LockTables),
        (postgres("VACUUM (VERBOSE, FULL) t"), Verb::SchemaChange),
        (postgres("vacuum full"), Verb::SchemaChange),
        (postgres("VACUUM (FULL false) t"), Verb::Other),
        (postgres("VACUUM t"), Verb::Other),
    ] {
        assert_eq!(text.verb(), verb, "{text:?}");
    }
}

#[test]
fn the_altered_table_has_no_schema_or_quotes() {
    for (text, table) in [
        (
            mysql("alter table `shop`.`Or``ders` add c int"),
            Some("Or`ders"),
        ),
        (
            mysql("ALTER TABLE shop.2fa ADD c INT DEFAULT 'cut"),
            Some("2fa"),
        ),
        (
            mysql("CREATE UNIQUE INDEX `on` USING BTREE ON t(a)"),
            Some("t"),
        ),
        (mysql("DROP INDEX i ON shop.t"), Some("t")),
        (mysql("OPTIMIZE LOCAL TABLE t"), Some("t")),
        (mysql("CREATE TABLE t (a INT, INDEX (a))"), None),
        (mysql("ALTER USER a"), None),
        (
            postgres("ALTER TABLE IF EXISTS ONLY public.Orders ADD c int"),
            Some("orders"),
        ),
        (
            postgres(r#"CREATE INDEX CONCURRENTLY ON "Orders" (a)"#),
            Some("Orders"),
        ),
        (postgres("DROP INDEX i"), None),
    ] {
        assert_eq!(text.altered_table().as_deref(), table, "{text:?}");
    }
}

#[test]
fn only_whole_names_in_code_are_mentions() {
    let text = mysql(r"SELECT 'it\'s users' FROM shop.`Orders`, order_items /* carts */");
    assert!(text.mentions("orders") && text.mentions("ORDER_ITEMS"));
    assert!(!text.mentions("order") && !text.mentions("users") && !text.mentions("carts"));
}

#[test]
fn a_flush_without_a_list_takes_every_table() {
    for raw in [
        "flush table;",
        "FLUSH TABLES WITH READ LOCK",
        "FLUSH /*!40101 LOCAL */ TABLES",
    ] {
        assert!(mysql(raw).flushes_every_table(), "{raw}");
    }
    for raw in [
        "FLUSH TABLES t WITH READ LOCK",
        "FLUSH TABLES `with`",
        "FLUSH LOGS",
        "TABLE",
    ] {
        assert!(!mysql(raw).flushes_every_table(), "{raw}");
    }
}

#[test]
fn shared_locking_reads_are_recognised() {
    assert!(mysql(r"SELECT 1 FROM t WHERE a = 'it\'s' lock in share mode").asks_shared_lock());
    assert!(mysql("SELECT 1 FROM t FOR\nSHARE NOWAIT").asks_shared_lock());
    assert!(postgres("SELECT 1 FROM t FOR KEY SHARE OF t").asks_shared_lock());
    assert!(!mysql("SELECT share, 'FOR SHARE' FROM t FOR UPDATE").asks_shared_lock());
}
