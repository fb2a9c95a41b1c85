use dbtriage::sql_text::Dialect::{self, MySql, Postgres};
use dbtriage::sql_text::{StatementText, TextPolicy};
use fastrand::Rng;

#[track_caller]
fn assert_masks(dialect: Dialect, cases: &[(&str, &str)]) {
    for (raw, expected) in cases {
        assert_eq!(
            StatementText::new(raw, dialect).masked(),
            *expected,
            "{raw}"
        );
    }
}

#[test]
fn masked_text_reads_like_the_statement() {
    for dialect in [Postgres, MySql] {
        assert_masks(
            dialect,
            &[
                (
                    "SELECT *\n  FROM orders\r\n WHERE id = 7 ",
                    "SELECT * FROM orders WHERE id = ?",
                ),
                (
                    "UPDATE t2 SET n=n-1, s='it''s' WHERE x != -1.5e3",
                    "UPDATE t2 SET n=n-?, s=? WHERE x != ?",
                ),
                (
                    "SELECT o.c1 FROM o WHERE a IN (1, -2,'x') OR b IS NULL",
                    "SELECT o.c1 FROM o WHERE a IN (?, ...) OR b IS NULL",
                ),
                (
                    "INSERT INTO t VALUES (1,'a'),(2,'b'), (3,'c');",
                    "INSERT INTO t VALUES (?, ...), ...;",
                ),
                (
                    "INSERT INTO t VALUES (1, now()), (2, now())",
                    "INSERT INTO t VALUES (?, now()), ...",
                ),
                (
                    "SELECT x'1F' + b'01' + 0x1F + 0b01 + N'a' + .5",
                    "SELECT ? + ? + ? + ? + ? + ?",
                ),
                (
                    "SELECT/* why */1 -- because\nFROM 注文",
                    "SELECT ? FROM 注文",
                ),
                (r"SELECT 'a\\' + 'b\n' FROM t", "SELECT ? + ? FROM t"),
                ("", ""),
            ],
        );
    }
    assert_masks(
        Postgres,
        &[
            (
                r#"SELECT "Id" FROM t WHERE a = $1 AND b = $2::int"#,
                r#"SELECT "Id" FROM t WHERE a = $1 AND b = $2::int"#,
            ),
            (
                r"SELECT $$a'$$ || $q$ $$ $q$ || E'\'' || U&'\0061' || 1_000",
                "SELECT ? || ? || ? || ? || ?",
            ),
            (
                "SELECT j->>'a', j @> '{}' /* a /* b */ c */ FROM t",
                "SELECT j->>?, j @> ? FROM t",
            ),
            ("SELECT \"a\nb\x1b[0m\"", "SELECT \"a b [0m\""),
        ],
    );
    assert_masks(
        MySql,
        &[
            (
                r#"SELECT `it's` FROM t WHERE a = "x" AND b = ? # why"#,
                "SELECT `it's` FROM t WHERE a = ? AND b = ?",
            ),
            (
                r#"SET @a = _utf8mb4'{\"k\": 1}', @@b = 2"#,
                "SET @a = ?, @@b = ?",
            ),
            (
                "SELECT /*!40001 SQL_NO_CACHE */ * FROM `t`",
                "SELECT * FROM `t`",
            ),
        ],
    );
}

#[test]
fn masking_stops_where_code_cannot_be_told_from_data() {
    for dialect in [Postgres, MySql] {
        assert_masks(
            dialect,
            &[
                ("SELECT a = 'cut sho", "SELECT a = ? ..."),
                ("SELECT a /* cut sho", "SELECT a ..."),
                (r"SELECT 'a\', b, 'c'", "SELECT ? ..."),
                ("SELECT 'O'Brien' AND p = 'hunter'", "SELECT ? ..."),
            ],
        );
    }
    assert_masks(
        Postgres,
        &[("SELECT a ||/* hunter */ b", "SELECT a ||/ ...")],
    );
    assert_masks(
        MySql,
        &[
            ("SELECT /*!50000 '*/ hunter' */ 1", "SELECT ..."),
            (r#"SELECT "a\", b, "c""#, "SELECT ? ..."),
        ],
    );
}

#[test]
fn only_listed_tags_with_tame_values_are_kept() {
    assert_masks(
        Postgres,
        &[
            (
                "SELECT 1 /*action='show',route='%2Forders%2F%3Aid',traceparent='00-5bd6'*/",
                "SELECT ? /*action='show',route='/orders/:id'*/",
            ),
            (
                "/*application:Shop,job:Mail::Send,line:/app/a.rb:3*/ SELECT 1",
                "SELECT ? /*application='Shop',job='Mail::Send'*/",
            ),
            (
                "SELECT 1 /*route='/users/42',job='a%40b.example',action='%2A%2F'*/",
                "SELECT ?",
            ),
            ("SELECT 1 /* ask about it, action:hunter */", "SELECT ?"),
            ("SELECT 1 /*note='a,job:hunter,b'*/", "SELECT ?"),
            ("SELECT '/*job:hunter*/'", "SELECT ?"),
        ],
    );
}

#[test]
fn the_policy_decides_what_is_shown() {
    let text = StatementText::new("SELECT 'hunter'", MySql);
    assert_eq!(text.shown(TextPolicy::default()).unwrap(), "SELECT ?");
    assert_eq!(text.shown(TextPolicy::Full).unwrap(), "SELECT 'hunter'");
    assert_eq!(text.shown(TextPolicy::None), None);
    assert_eq!(format!("{text:?}"), r#"StatementText("SELECT ?")"#);
}

#[test]
fn passwords_are_masked_even_in_full_text() {
    for (dialect, raw) in [
        (MySql, "CREATE USER a@'%' IDENTIFIED BY 'hunter'"),
        (MySql, "/*!80000 alter user a identified by 'hunter' */"),
        (
            MySql,
            "CHANGE REPLICATION SOURCE TO SOURCE_PASSWORD='hunter'",
        ),
        (Postgres, "ALTER ROLE a PASSWORD 'hunter"),
        (
            Postgres,
            "DO $$ BEGIN CREATE ROLE a PASSWORD 'hunter'; END $$",
        ),
        (
            Postgres,
            "SELECT dblink_connect('postgres://a:hunter@db/shop')",
        ),
        (Postgres, "SELECT crypt('hunter', gen_salt('bf'))"),
    ] {
        let shown = StatementText::new(raw, dialect)
            .shown(TextPolicy::Full)
            .unwrap();
        assert!(!shown.contains("hunter"), "{shown}");
    }
}

#[test]
fn a_secret_is_masked_however_it_was_mistyped() {
    for (dialect, raw) in [
        (Postgres, r#"BEGIN; ALTER ROLE app PASSWORD "hunter""#),
        (Postgres, "ALTER ROLE app PASSWORD hunter;two"),
        (Postgres, "ALTER ROLE app PASSWORD admin"),
        (Postgres, "ALTER ROLE app PASSWORD \u{2018}hunter\u{2019}"),
        (Postgres, "ALTER ROLE app PASSWORD = !hunter@two"),
        (Postgres, "ALTER ROLE app PSASWORD hunter.two"),
        (Postgres, r#"CREATE USER admin2 WITH "hunter""#),
        (
            Postgres,
            r#"CREATE SUBSCRIPTION s CONNECTION "host=a hunter" PUBLICATION p"#,
        ),
        (
            Postgres,
            r#"CREATE USER MAPPING FOR a SERVER b OPTIONS (user 'a', password "hunter")"#,
        ),
        (Postgres, r#"ALTER SYSTEM SET primary_conninfo = "hunter""#),
        (Postgres, "SET app.jwt_secret TO hunter"),
        (MySql, "ALTER USER a@b IDENTIFIED BY `hunter`"),
        (MySql, "GRANT ALL ON *.* TO a IDENTIFIED BY hunter"),
        (MySql, "SET PASSWORD FOR a = PASSWORD(hunter)"),
        (MySql, "CHANGE MASTER TO MASTER_PASSWORD = hunter"),
        (MySql, "SET GLOBAL wsrep_sst_auth = 'sst:hunter'"),
    ] {
        for policy in [TextPolicy::Redacted, TextPolicy::Full] {
            let shown = StatementText::new(raw, dialect).shown(policy).unwrap();
            assert!(
                !["hunter", "two", "admin "]
                    .iter()
                    .any(|part| shown.contains(part)),
                "{shown}"
            );
        }
    }
}

#[test]
fn bare_values_are_masked_and_names_stay() {
    for (raw, has_failed, masked) in [
        ("SET app.tenant = acme", false, "SET app.tenant = ?"),
        (
            "ALTER ROLE app PASSWORD 'a' LOGIN",
            false,
            "ALTER ROLE app PASSWORD ? LOGIN",
        ),
        (
            "SELECT password, email FROM accounts",
            false,
            "SELECT password, email FROM accounts",
        ),
        (
            "ALTER TABLE accounts ADD token citext",
            false,
            "ALTER TABLE accounts ADD token citext",
        ),
        (
            r#"UPDATE accounts SET email = "al" WHERE "a"."b" = 1"#,
            true,
            r#"UPDATE accounts SET email = ? WHERE "a"."b" = ?"#,
        ),
        (
            "DELETE FROM accounts WHERE email = al@b.example",
            true,
            "DELETE FROM accounts WHERE email = ? ...",
        ),
        (
            "DELETE FROM accounts WHERE email = al.b.c@b.example",
            true,
            "DELETE FROM accounts WHERE email = ? ...",
        ),
        ("ALTR ROLE app hunter", true, "? ..."),
    ] {
        assert_eq!(
            StatementText::new(raw, Postgres)
                .may_have_failed(has_failed)
                .masked(),
            masked
        );
    }
}

#[test]
fn long_text_is_capped_between_characters() {
    let text = StatementText::new(&format!("SELECT '{}'", "あ".repeat(40_000)), MySql);
    assert_eq!(text.masked(), "SELECT ? ...");
    let expected = format!("SELECT '{} ...", "あ".repeat((4096 - 8) / 3));
    assert_eq!(text.shown(TextPolicy::Full).unwrap(), expected);
}

/// Data is made of these and code never is, so one of them in masked text is a leak.
const DATA_MARKS: [char; 3] = ['z', '7', 'ж'];

fn pick<'a>(rng: &mut Rng, choices: &[&'a str]) -> &'a str {
    choices[rng.usize(..choices.len())]
}

fn data(rng: &mut Rng) -> String {
    let parts = [
        "z", " z ", "7", "ж", "'", "\"", "`", "\\", "$$", "/*", "*/", "-- ", "#", "\n", ",", ")",
        " ",
    ];
    (0..rng.usize(..7)).map(|_| pick(rng, &parts)).collect()
}

fn quoted(rng: &mut Rng, quote: &str, backslash_escapes: bool) -> String {
    let mut body = data(rng);
    if backslash_escapes {
        body = body.replace('\\', r"\\");
    }
    let escape = if backslash_escapes && rng.bool() {
        "\\"
    } else {
        quote
    };
    format!(
        "{quote}{}{quote}",
        body.replace(quote, &format!("{escape}{quote}"))
    )
}

/// A literal or a comment, as a session with the given setting would write it.
fn secret(rng: &mut Rng, dialect: Dialect, escapes: bool) -> String {
    let line = data(rng).replace('\n', " ");
    match (rng.u8(..9), dialect) {
        (0, _) => pick(
            rng,
            &["7", "7.7", ".7", "7e7", "7.e-7", "0x7A7", "X'77'", "7_7"],
        )
        .into(),
        (1, _) => format!("/* {} */", data(rng).replace('*', "")),
        (2, _) => format!("-- {line}\n"),
        (3, _) => format!("N{}", quoted(rng, "'", escapes)),
        (4, MySql) => quoted(rng, "\"", escapes),
        (5, MySql) => format!("#{line}\n"),
        (6, MySql) => {
            let opening = pick(rng, &["/*!", "/*!50000", "/*M!100100", "/*+"]);
            format!("{opening} {} */", quoted(rng, "'", escapes))
        }
        (4, Postgres) => format!("E{}\n{}", quoted(rng, "'", true), quoted(rng, "'", true)),
        (5, Postgres) => {
            let tag = pick(rng, &["$q$", "$é$", "$😀$"]);
            format!("{tag}{}{tag}", data(rng))
        }
        (6, Postgres) => format!("/* z /* {} */ z */", data(rng).replace('*', "")),
        _ => quoted(rng, "'", escapes),
    }
}

#[test]
fn no_literal_survives_wherever_the_text_is_cut() {
    let code = [
        " a ", " = ", ",", ", (", ") ", "||", "<", "+", " @", " AND b ", "->>", "%",
    ];
    let mut read_to_the_end = 0;
    for seed in 0..1500 {
        let rng = &mut Rng::with_seed(seed);
        let dialect = if rng.bool() { MySql } else { Postgres };
        let escapes = rng.bool();
        let mut raw = String::from("SELECT");
        for _ in 0..4 {
            raw += pick(rng, &code);
            raw += &secret(rng, dialect, escapes);
        }
        raw += " FROM t";
        for (cut, _) in raw.char_indices() {
            let masked = StatementText::new(&raw[..cut], dialect).masked();
            assert!(
                !masked.contains(DATA_MARKS) && !masked.contains('\n'),
                "seed {seed}, {dialect:?}: {:?} became {masked:?}",
                &raw[..cut]
            );
        }
        read_to_the_end += usize::from(
            StatementText::new(&raw, dialect)
                .masked()
                .ends_with("FROM t"),
        );
    }
    // Masking that gave up at once would pass the check above.
    assert!(read_to_the_end > 500, "{read_to_the_end}");
}

#[test]
fn noise_never_panics() {
    let parts = [
        "(",
        ")",
        ",",
        "?",
        "...",
        ".",
        "-",
        "_",
        "n",
        "é",
        "'",
        "$",
        "1",
        "e",
        "0x",
        " ",
        "\r",
        "\0",
        "/*!",
        "*/",
        ";",
        "WITH ",
        "ALTER TABLE ",
        "@",
        "\\",
        "`",
        "\"",
        "&",
        "share",
    ];
    let rng = &mut Rng::with_seed(1);
    for _ in 0..5000 {
        let raw: String = (0..rng.usize(..16)).map(|_| pick(rng, &parts)).collect();
        let text = StatementText::new(&raw, if rng.bool() { MySql } else { Postgres });
        assert!(!text.masked().contains(char::is_control), "{raw:?}");
        let _ = (text.verb(), text.altered_table(), text.asks_shared_lock());
    }
}
