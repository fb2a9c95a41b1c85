//! `synchronous_standby_names`, read once a commit has waited for a while.

use crate::sample::{Outage, SessionState, Sessions, Synchronous};
use crate::source::{Connection, Query, query};

const SYNCHRONOUS: Query = query!("postgres/poll/synchronous");

pub async fn read(
    connection: &mut Connection,
    sessions: &Sessions,
    min_seconds: f64,
) -> Result<Option<Synchronous>, Outage> {
    let mut commits = sessions
        .iter()
        .filter(|one| one.state == SessionState::Committing);
    if !commits.any(|commit| commit.statement_seconds >= Some(min_seconds)) {
        return Ok(None);
    }
    Ok(connection
        .read_one(SYNCHRONOUS)
        .await?
        .ok()
        .map(|rows| Synchronous::Standbys {
            listed: names(rows.first().text("setting")),
            streaming: rows
                .iter()
                .filter_map(|row| row.get("application_name"))
                .collect(),
            is_reloadable: rows.first().is_true("is_reloadable"),
        }))
}

/// The setting is `a, b`, `FIRST 2 (a, b)` or `ANY 2 (a, b)`, and a name may be in double quotes.
fn names(setting: &str) -> Vec<String> {
    let (mut names, mut name, mut is_quoted) = (Vec::new(), String::new(), false);
    let mut characters = setting.chars().peekable();
    while let Some(character) = characters.next() {
        match character {
            '"' if is_quoted && characters.next_if_eq(&'"').is_some() => name.push('"'),
            '"' => is_quoted = !is_quoted,
            _ if is_quoted => name.push(character),
            '(' => name.clear(),
            ',' => names.push(std::mem::take(&mut name)),
            _ if character == ')' || character.is_whitespace() => {}
            _ => name.push(character),
        }
    }
    names.extend((!name.is_empty()).then_some(name));
    names
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_form_of_the_setting_gives_its_names() {
        for setting in [
            r#"a, "b,""(c""#,
            r#"ANY 2 (a,"b,""(c")"#,
            r#"1( a , "b,""(c" )"#,
        ] {
            assert_eq!(super::names(setting), ["a", r#"b,"(c"#]);
        }
        assert!(super::names("").is_empty());
    }
}
