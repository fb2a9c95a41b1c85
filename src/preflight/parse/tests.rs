use super::split::{MAX_NESTING, MAX_WORDS};
use super::*;
use crate::preflight::command::Command;

const ENGINES: [Engine; 2] = [Engine::Postgres, Engine::MySql];

fn lines(engine: Engine, file: impl AsRef<[u8]>) -> Vec<u64> {
    let script = Script::parse(engine, file.as_ref()).unwrap_or_else(|error| panic!("{error}"));
    script
        .statements
        .iter()
        .map(|statement| statement.line)
        .collect()
}

fn refusal(engine: Engine, file: &str) -> String {
    Script::parse(engine, file.as_bytes())
        .map(drop)
        .expect_err(file)
        .to_string()
}

#[test]
fn a_file_as_people_save_it_reads_like_a_clean_one() {
    let clean = "-- caf\u{e9}; it's here\nALTER TABLE t ADD c INT;\n\n/* a;\nb */ UPDATE t SET c = 1 WHERE d = ';';;\nDROP TABLE u";
    let utf16: Vec<u8> = format!("\u{feff}{clean}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let latin1: Vec<u8> = clean.chars().map(|character| character as u8).collect();
    let texts = [
        clean.replace('\n', "\r\n"),
        clean.replace('\n', "\r"),
        format!("\u{feff}{clean}"),
        clean.replace("\nDROP", "\n\u{feff}DROP"),
    ];
    for engine in ENGINES {
        let read = |file: &[u8]| format!("{:?}", Script::parse(engine, file).unwrap());
        assert_eq!(lines(engine, clean), [2, 5, 6]);
        for file in texts
            .iter()
            .map(String::as_bytes)
            .chain([&utf16[..], &latin1])
        {
            assert_eq!(read(file), read(clean.as_bytes()));
        }
    }
}

#[test]
fn names_are_folded_as_the_server_folds_them() {
    let names = |engine, file: &str| {
        Vec::from_iter(
            Script::parse(engine, file.as_bytes())
                .unwrap()
                .request
                .names,
        )
    };
    assert_eq!(
        names(
            Engine::Postgres,
            r#"drop table Shop.ORDERS, "Mixed ""Case""""#
        ),
        ["Mixed \"Case\"", "orders"]
    );
    assert_eq!(
        names(Engine::Postgres, &format!("DROP TABLE {}", "x".repeat(70))),
        ["x".repeat(63)]
    );
    assert_eq!(
        names(Engine::MySql, "Drop Table shop.Orders, `a``b`"),
        ["Orders", "a`b"]
    );
}

#[test]
fn a_routine_ends_where_its_body_does() {
    let body = "CREATE TRIGGER g BEFORE INSERT ON t FOR EACH ROW BEGIN\nIF NEW.end THEN SET NEW.a = CASE WHEN 1 THEN 2 END; END IF;\nEND";
    assert_eq!(
        lines(Engine::MySql, format!("{body};\nDROP TABLE t")),
        [1, 4]
    );
    assert_eq!(
        lines(
            Engine::MySql,
            format!("DELIMITER $$\n{body}$$\ndelimiter ;\nDROP TABLE t")
        ),
        [2, 6]
    );
    assert_eq!(
        lines(
            Engine::Postgres,
            "CREATE FUNCTION f() RETURNS int BEGIN ATOMIC SELECT 1; END;\nDROP TABLE t"
        ),
        [1, 2]
    );
    assert!(
        refusal(
            Engine::MySql,
            "CREATE PROCEDURE p() BEGIN SELECT 1;\nDROP TABLE t;"
        )
        .contains("no END")
    );
}

#[test]
fn ddl_in_an_executable_comment_counts() {
    for comment in ["/*!40000 DROP TABLE t */;", "/*M!100100 DROP TABLE t */;"] {
        let script = Script::parse(Engine::MySql, comment.as_bytes()).unwrap();
        assert!(matches!(
            script.statements[0].commands[..],
            [Command::Drop { .. }]
        ));
    }
}

#[test]
fn a_pasted_no_break_space_is_named() {
    for engine in ENGINES {
        let message = refusal(engine, "ALTER\u{a0}TABLE t ADD c INT");
        assert!(message.contains("U+00A0"), "{message}");
    }
}

#[test]
fn what_is_not_understood_is_refused_with_its_line() {
    let anywhere = [
        "ALTER TABLE t FROBNICATE",
        "ALTER TABLE t ADD c INT NOT NUL",
        "ALTER TABLE t ADD c INT\nDROP TABLE u",
        "GRANT SELECT ON t TO a\nDROP TABLE u",
        "INSERT INTO t VALUES (1)\nDROP TABLE u",
        "ALTER TABLE ${table} ADD c INT",
        "ALTER TABLE t ADD c INT DEFAULT 'never closed;\n\nDROP TABLE u",
        "/* never closed\nDROP TABLE u",
        "DROP DATABASE shop",
        "CREATE TABLE t (a INT",
    ];
    let postgres = [
        "\\i other.sql",
        "DO $$ BEGIN EXECUTE 'DROP TABLE ' || name; END $$",
        "DO $$ BEGIN IF false THEN DROP TABLE t; END $$",
        "DO $$ BEGIN DROP TABLE t; END; END $$",
        "DO $$ BEGIN /* dbtriage: allow blocks_writes */ DROP TABLE t; END $$",
        "DO LANGUAGE plperl $$ 1 $$",
        "DROP COLLATION german CASCADE",
        "-- THIS OPERATION CANNOT BE WRITTEN AS SQL\nSELECT 1",
        "ALTER TYPE pair ADD ATTRIBUTE c int",
        "SET lock_timeout = '2 seconds'",
        "CREATE SCHEMA s CREATE TABLE t (a int)",
        "VACUUM FULL",
    ];
    let mysql = [
        "PREPARE s FROM @ddl",
        "SOURCE other.sql",
        "SET old_alter_table = 1",
        "ALTER TABLE t ADD c INT, ALGORITHM=QUICK",
    ];
    for (engine, own) in [(Engine::Postgres, &postgres[..]), (Engine::MySql, &mysql)] {
        for statement in anywhere.iter().chain(own) {
            let error = refusal(engine, &format!("SELECT 1;\n\n{statement};"));
            assert!(error.starts_with("line 3: "), "{statement}: {error}");
        }
    }
}

#[test]
fn djangos_python_step_can_be_waived() {
    let file = "BEGIN;\n-- dbtriage: allow no_verdict\n-- THIS OPERATION CANNOT BE WRITTEN AS SQL\nCOMMIT;";
    assert_eq!(lines(Engine::Postgres, file), [1, 3, 4]);
}

#[test]
fn blocks_and_texts_that_multiply_are_refused() {
    let nested = format!("DO $$ {} END $$", "BEGIN ".repeat(10_000));
    assert!(refusal(Engine::Postgres, &nested).contains("blocks deep"));
    let quoted = (0..100).fold("SELECT 1".to_owned(), |inner, n| {
        format!("DO $t{n}$ BEGIN {inner}; END $t{n}$")
    });
    assert!(refusal(Engine::Postgres, &quoted).contains("blocks deep"));
    let doubled = format!(
        "SET @a = IF(1, 'a', 'b'); {} PREPARE s FROM @a",
        "SET @a = CONCAT(@a, @a);".repeat(99)
    );
    assert!(refusal(Engine::MySql, &doubled).contains("run time"));
}

#[test]
fn passwords_are_not_shown() {
    for (engine, statement) in [
        (Engine::Postgres, "ALTER ROLE a PASSWORD 's3cret'"),
        (Engine::MySql, "CREATE USER a IDENTIFIED BY 's3cret'"),
        (
            Engine::MySql,
            "PREPARE s FROM 'CREATE USER a IDENTIFIED BY ''s3cret'''",
        ),
    ] {
        assert!(
            !format!("{:?}", Script::parse(engine, statement.as_bytes()).unwrap())
                .contains("s3cret")
        );
    }
}

#[test]
fn the_limits_hold_and_what_is_within_them_is_read() {
    let nested = |depth| {
        format!(
            "UPDATE t SET a = {}1{}",
            "(".repeat(depth),
            ")".repeat(depth)
        )
    };
    let chain = |length| format!("UPDATE t SET a = 1{}", "+1".repeat(length));
    for engine in ENGINES {
        assert_eq!(lines(engine, nested(MAX_NESTING)), [1]);
        assert!(refusal(engine, &nested(MAX_NESTING + 1)).contains("parentheses"));
        assert_eq!(lines(engine, chain(MAX_WORDS - 10)), [1]);
        assert!(refusal(engine, &chain(MAX_WORDS)).contains("words"));
        assert!(refusal(engine, &format!("SELECT {}1", "- ".repeat(1000))).contains("too deeply"));
        assert_eq!(
            Script::parse(engine, &vec![b' '; MAX_FILE_BYTES + 1]).err(),
            Some(Error::TooLarge)
        );
        assert_eq!(lines(engine, b"\xef\xbb\xbf\r\n"), [0_u64; 0]);
        assert_eq!(lines(engine, "-- This is an empty migration."), [0_u64; 0]);
    }
}

#[test]
fn a_file_cut_anywhere_gives_statements_or_a_line() {
    let files = [
        (
            Engine::Postgres,
            include_str!("../../../tests/fixtures/migrations/postgres/django.sql"),
        ),
        (
            Engine::MySql,
            include_str!("../../../tests/fixtures/migrations/mysql/rails.sql"),
        ),
    ];
    for (engine, file) in files {
        for end in (1..file.len()).step_by(3) {
            let outcome = Script::parse(engine, &file.as_bytes()[..end]);
            assert!(
                matches!(outcome, Ok(_) | Err(Error::Line { .. })),
                "{outcome:?}"
            );
        }
    }
}
