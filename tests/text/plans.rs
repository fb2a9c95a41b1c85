//! What may be explained, and which columns are worth an index.

use dbtriage::sql_text::Dialect::{self, MySql, Postgres};
use dbtriage::sql_text::StatementText;
use dbtriage::sql_text::Unexplainable::{self, *};

fn refusal(sql: &str, dialect: Dialect) -> Option<Unexplainable> {
    StatementText::new(sql, dialect).explainable().err()
}

#[test]
fn a_plain_select_may_be_explained() {
    for sql in [
        "select * from t where a = 'for update; sleep(1)' and (b in (1, 2) or not (c > 3));",
        "/* job='x' */ SELECT COUNT(*), max(a) FROM t JOIN u USING (id)\r\nGROUP BY b LIMIT 5 -- why",
    ] {
        for dialect in [MySql, Postgres] {
            assert_eq!(refusal(sql, dialect), None, "{sql}");
        }
    }
    let text = StatementText::new(
        r#"SELECT 1 FROM Shop."My""T" WHERE a = ANY ($2) AND b = $1"#,
        Postgres,
    );
    let statement = text.explainable().unwrap();
    assert_eq!(statement.parameters, 2);
    assert!(statement.names.contains("shop") && statement.names.contains("My\"T"));
}

#[test]
fn what_could_sleep_lock_call_or_write_is_refused() {
    let long = format!("SELECT 1 FROM t WHERE a IN ({}1)", "1, ".repeat(2000));
    for (sql, why) in [
        ("SELECT * FROM (SELECT SLEEP(5)) s", Subquery),
        ("SELECT 1 FROM t WHERE a IN (TABLE u)", Subquery),
        ("SELECT 1 UNION SELECT 2", Subquery),
        ("SELECT GET_LOCK('a', 1)", Calls),
        ("SELECT sleep /* */ (1)", Calls),
        ("SELECT `f`(1), \"f\"(1)", Calls),
        ("SELECT shop.count(1)", Calls),
        ("SELECT shop . in (1)", Calls),
        ("SELECT count (1)", Calls),
        ("SELECT max(f(a)) FROM t", Calls),
        ("SELECT 1 FROM t FOR UPDATE", Locks),
        ("SELECT 1 FROM t LOCK IN SHARE MODE", Locks),
        ("SELECT NEXT VALUE FOR s", Locks),
        ("SELECT 1 INTO OUTFILE 'x'", NotOneSelect),
        ("SELECT 1; DROP DATABASE shop", NotOneSelect),
        ("UPDATE t SET a = 1", NotOneSelect),
        ("ANALYZE SELECT 1", NotOneSelect),
        (
            "WITH d AS (DELETE FROM t RETURNING a) SELECT 1",
            NotOneSelect,
        ),
        ("", NotOneSelect),
        ("SELECT 1 /*!, sleep(5) */", Extras),
        ("/*M! ANALYZE */ SELECT 1", Extras),
        ("SELECT /*+ MAX_EXECUTION_TIME(0) */ 1", Extras),
        ("SELECT 1 FROM t WHERE a = 'cut", Uncertain),
        ("SELECT 1 FROM t WHERE a = 1 ...", Uncertain),
        (r"SELECT 'a\', sleep(5) -- '", Uncertain),
        ("SELECT 1 -- \r, sleep(5)", Uncertain),
        (&long, Uncertain),
    ] {
        assert_eq!(refusal(sql, MySql), Some(why), "{sql}");
        assert!(refusal(sql, Postgres).is_some(), "{sql}");
    }
    assert_eq!(refusal("SELECT @a := 1", MySql), Some(Extras));
    assert_eq!(refusal("SELECT 1 --1, sleep(5)", MySql), Some(Calls));
    assert_eq!(
        refusal("SELECT 1 FROM t WHERE key(1)", Postgres),
        Some(Calls)
    );
}

/// As `table(columns)`.
fn lookup(sql: &str, dialect: Dialect) -> Option<String> {
    let lookup = StatementText::new(sql, dialect).lookup()?;
    Some(format!("{}({})", lookup.table, lookup.columns.join(" ")))
}

#[test]
fn equalities_come_before_the_range() {
    for (sql, dialect, expected) in [
        (
            "SELECT * FROM `t` WHERE `at` >= ? AND `a` = ? AND `b` IN (...) ",
            MySql,
            "t(a b at)",
        ),
        (
            "EXECUTE SELECT `t` . `x` FROM `s` . `t` WHERE ( `t` . `a` = ? ) LIMIT ?, ...",
            MySql,
            "t(a)",
        ),
        (
            "UPDATE `t` SET `x` = ? WHERE `a` BETWEEN ? AND ? AND `b` IS NULL",
            MySql,
            "t(b a)",
        ),
        (
            "delete from T as o where o.A = any($1) returning *",
            Postgres,
            "t(a)",
        ),
        (
            r#"SELECT 1 FROM "T" WHERE "A" IN ($1 /*, ... */) AND b > $2 AND b < $3;"#,
            Postgres,
            "T(A b)",
        ),
    ] {
        assert_eq!(lookup(sql, dialect).as_deref(), Some(expected), "{sql}");
    }
}

#[test]
fn nothing_is_suggested_in_doubt() {
    for condition in [
        "a = $1 OR b = $2",
        "a = $1 AND (b = $2 OR c = $3)",
        "lower(a) = $1",
        "a LIKE $1",
        "a <> $1",
        "a = b",
        "a = $1 + b",
        "a NOT IN ($1)",
        "NOT a = $1",
        "a > $1 AND b > $2",
        "$1 = $2",
        "a = $1 ...",
    ] {
        let sql = format!("SELECT 1 FROM t WHERE {condition}");
        assert_eq!(lookup(&sql, Postgres).as_deref(), Some("t()"), "{sql}");
    }
    for sql in [
        "SELECT 1 FROM t JOIN u ON t.id = u.id WHERE a = $1",
        "SELECT 1 FROM t, u WHERE a = $1",
        "SELECT 1 FROM t WHERE a IN (SELECT b FROM u)",
        "UPDATE t SET x = $1 FROM u WHERE a = $2",
        "DELETE FROM t USING u WHERE a = $1",
        "INSERT INTO t VALUES ($1)",
    ] {
        assert_eq!(lookup(sql, Postgres), None, "{sql}");
    }
}
