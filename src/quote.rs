//! Untrusted text as part of a statement or a link, so that it stays text whatever the server's settings.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, PercentEncode, utf8_percent_encode};

use crate::human::is_unprintable;

/// Only the form E'' reads the same with `standard_conforming_strings` on and off.
pub fn postgres_literal(text: &str) -> String {
    let doubled = text.replace('\'', "''");
    if needs_escapes(text) {
        format!("E'{}'", escaped(&doubled, |code| format!("\\U{code:08X}")))
    } else {
        format!("'{doubled}'")
    }
}

pub fn postgres_identifier(name: &str) -> String {
    let doubled = name.replace('"', "\"\"");
    if name.contains(is_unprintable) {
        format!(
            "U&\"{}\"",
            escaped(&doubled, |code| format!("\\+{code:06X}"))
        )
    } else {
        format!("\"{doubled}\"")
    }
}

/// Backslashes mean different things under different `sql_mode`s, so text with any goes in hexadecimal.
pub fn mysql_literal(text: &str) -> String {
    if needs_escapes(text) {
        let hex: String = text.bytes().map(|byte| format!("{byte:02X}")).collect();
        format!("_utf8mb4 X'{hex}'")
    } else {
        format!("'{}'", text.replace('\'', "''"))
    }
}

pub fn mysql_identifier(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

/// `user@host`, as `CURRENT_USER()` gives it, ready for GRANT.
pub fn mysql_account(account: &str) -> String {
    let (user, host) = account.rsplit_once('@').unwrap_or((account, "%"));
    format!("{}@{}", mysql_identifier(user), mysql_identifier(host))
}

fn needs_escapes(text: &str) -> bool {
    text.contains(|character| character == '\\' || is_unprintable(character))
}

fn escaped(text: &str, escape: fn(u32) -> String) -> String {
    text.chars()
        .map(|character| match character {
            '\\' => r"\\".to_owned(),
            _ if is_unprintable(character) => escape(character.into()),
            _ => character.to_string(),
        })
        .collect()
}

/// For one part of a URL's path.
pub fn path_segment(text: &str) -> PercentEncode<'_> {
    const SEGMENT: &AsciiSet = &NON_ALPHANUMERIC
        .remove(b'-')
        .remove(b'.')
        .remove(b'_')
        .remove(b':');
    utf8_percent_encode(text, SEGMENT)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_breaks_out_of_its_quotes() {
        assert_eq!(postgres_literal("it's"), "'it''s'");
        assert_eq!(postgres_literal("a\\'\n"), r"E'a\\''\U0000000A'");
        assert_eq!(postgres_identifier("\\\n"), r#"U&"\\\+00000A""#);
        assert_eq!(postgres_identifier("a\"b"), "\"a\"\"b\"");
        assert_eq!(mysql_literal("\\'"), "_utf8mb4 X'5C27'");
        assert_eq!(mysql_account("a@b`c@%"), "`a@b``c`@`%`");
    }
}
