//! What must hold for any input to each parser. The seeded tests and the fuzzer in `tests/fuzz/` share these checks.

use dbtriage::config::{Address, ServerUrl, my_cnf, pgpass};
use dbtriage::diagnosis::locks::deadlock_cause::classify;
use dbtriage::preflight::{self, Script};
use dbtriage::sample::Engine;
use dbtriage::source::mysql::deadlock_report;
use dbtriage::sql_text::{Dialect, StatementText, TextPolicy};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use secrecy::ExposeSecret;

pub type Check = fn(&str);

pub const CHECKS: [(&str, Check); 6] = [
    ("statement", statement),
    ("deadlock", deadlock),
    ("url", url),
    ("pgpass", password_file),
    ("my_cnf", option_file),
    ("migration", migration),
];

/// As a statement it panics nowhere. As a literal or a comment nothing of it is shown, whole or cut.
fn statement(input: &str) {
    for dialect in [Dialect::Postgres, Dialect::MySql] {
        let text = StatementText::new(input, dialect);
        assert!(!text.masked().contains(char::is_control), "{input:?}");
        let _ = (text.verb(), text.altered_table(), text.mentions("t"));
        let _ = (text.flushes_every_table(), text.asks_shared_lock());
        let _ = (
            text.explainable(),
            text.lookup(),
            text.shown(TextPolicy::Full),
        );

        let escaped = input.replace('\\', r"\\");
        let mut secrets = vec![
            format!("'{}'", input.replace('\'', "''")),
            format!("'{}'", escaped.replace('\'', "''")),
            format!("'{}'", escaped.replace('\'', r"\'")),
            format!("-- {}\n", input.replace(['\n', '\r', '\0'], " ")),
        ];
        secrets.push(match dialect {
            Dialect::Postgres => format!("$q${}$q$", input.replace('q', "")),
            Dialect::MySql => format!("\"{}\"", escaped.replace('"', "\\\"")),
        });
        for secret in secrets {
            let raw = format!("SELECT {secret} FROM t");
            // Each input is cut at another place.
            let cut = input.bytes().map(usize::from).sum::<usize>() % raw.len();
            for raw in [&raw, &raw[..raw.floor_char_boundary(cut)]] {
                let masked = StatementText::new(raw, dialect).masked();
                let code = masked.replace(['?', '.', ',', ' ', '-', '$'], "");
                assert!(
                    "SELECTFROMt".starts_with(&code),
                    "{dialect:?}: {raw:?} became {masked:?}"
                );
            }
        }
    }
}

fn deadlock(input: &str) {
    if let Some(report) = deadlock_report::parse(input) {
        let _ = classify(&report);
    }
}

/// As an escaped password it is read back. Unescaped, it neither shows in an error nor changes where we log in.
fn url(input: &str) {
    const MARK: &str = "s3cret";
    let _ = ServerUrl::parse(input);

    let escaped = utf8_percent_encode(input, NON_ALPHANUMERIC);
    for text in [
        format!("postgres://u:{escaped}@db.example/shop"),
        format!("mysql://u@db.example/shop?password={escaped}"),
    ] {
        let (_, password) = ServerUrl::parse(&text).unwrap();
        assert_eq!(
            password.unwrap_or_default().expose_secret(),
            input,
            "{text}"
        );
    }

    for password in [format!("{input}{MARK}"), format!("{MARK}{input}")] {
        let text = format!("postgres://u:{password}@db.example/shop");
        match ServerUrl::parse(&text) {
            Ok((url, _)) => {
                assert_eq!(url.address, Address::Host("db.example".into()), "{text:?}");
                assert_eq!(
                    (url.user.as_deref(), url.database.as_deref(), url.port),
                    (Some("u"), Some("shop"), 5432),
                    "{text:?}"
                );
            }
            Err(error) => assert!(!format!("{error} {error:?}").contains(MARK), "{text:?}"),
        }
    }
}

/// As a file it panics nowhere. As an escaped user and password it is read back.
fn password_file(input: &str) {
    let find = |text: &str, user| pgpass::find(text, [&["db"], &["5432"], &["shop"], &[user]]);
    let _ = find(input, "u");
    let field = input.replace(['\r', '\n'], "");
    let escaped = field.replace('\\', r"\\").replace(':', r"\:");
    let password = find(&format!("db:*:shop:{escaped}:{escaped}\r\n"), &field);
    assert_eq!(password.unwrap().expose_secret(), field);
}

/// As a file it panics nowhere. As a quoted password it is read back.
fn option_file(input: &str) {
    let _ = my_cnf::parse(input, "db");
    for quote in ["'", "\""] {
        let escaped = input.replace('\\', r"\\").replace('\n', r"\n");
        let escaped = escaped.replace(quote, &format!("\\{quote}"));
        let text = format!("[client]\npassword={quote}{escaped}{quote} # note\n");
        let password = my_cnf::parse(&text, "db").unwrap().password;
        assert_eq!(password.unwrap().expose_secret(), input);
    }
}

fn migration(input: &str) {
    for engine in [Engine::Postgres, Engine::MySql] {
        let error = Script::parse(engine, input.as_bytes()).err();
        // That is what a panic in the parser becomes.
        assert_ne!(error, Some(preflight::Error::ParserFailed), "{input:?}");
    }
}
