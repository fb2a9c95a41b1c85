//! State that backends keep between transactions. It shows only while a backend is idle, so it is remembered.

use std::collections::BTreeMap;
use std::time::Duration;

use tokio::time::Instant;

use crate::sample::{Gap, RetainedSessionState, RetainedStateKind, SessionId, SlowSample};
use crate::source::postgres::locks::advisory_key;
use crate::source::{Query, Row, SlowRead, SlowReader, lock_names, query};
use crate::sql_text::{Dialect, StatementText};

const ADVISORY_LOCKS: Query = query!("postgres/slow/advisory_locks");
const LAST_STATEMENTS: Query = query!("postgres/slow/last_statements");

/// The next statement erases a hint, though not the state behind it.
const HINT_KEPT: Duration = Duration::from_secs(5 * 60);

/// What may follow SET without harm: it ends with the transaction, or PgBouncer restores it for each client.
const HARMLESS_SETTINGS: [&str; 10] = [
    "local",
    "transaction",
    "constraints",
    "application_name",
    "client_encoding",
    "names",
    "datestyle",
    "timezone",
    "time",
    "standard_conforming_strings",
];

#[derive(Default)]
pub struct RetainedStateRead {
    locks: Vec<RetainedSessionState>,
    hints: BTreeMap<RetainedSessionState, Instant>,
}

impl SlowRead for RetainedStateRead {
    async fn read(&mut self, reader: SlowReader<'_>, slow: &mut SlowSample) -> Result<(), Gap> {
        slow.retained_state = Default::default();
        // Without a cluster no backend is known to be pooled.
        if reader.target().cluster.is_none() {
            return Ok(());
        }
        let batch = [ADVISORY_LOCKS, LAST_STATEMENTS];
        let mut results = reader.read(&batch).await?;
        self.locks = results
            .rows(&ADVISORY_LOCKS)?
            .iter()
            .filter_map(|row| {
                let key = lock_names::shown(&advisory_key(row), reader.target(), reader.server);
                let lock = retained(row, RetainedStateKind::AdvisoryLock(key))?;
                (row.is_true("is_outside_transaction") || self.locks.contains(&lock))
                    .then_some(lock)
            })
            .collect();
        self.hints.retain(|_, seen| seen.elapsed() < HINT_KEPT);
        for row in results.rows(&LAST_STATEMENTS)?.iter() {
            let hint = hint(row.text("query")).and_then(|kind| retained(row, kind));
            self.hints.extend(hint.map(|hint| (hint, Instant::now())));
        }
        slow.retained_state = self
            .locks
            .iter()
            .chain(self.hints.keys())
            .cloned()
            .collect();
        Ok(())
    }
}

fn retained(row: Row<'_>, kind: RetainedStateKind) -> Option<RetainedSessionState> {
    Some(RetainedSessionState {
        session: SessionId::Connection(row.get("pid")?),
        started: row.get("backend_start")?,
        kind,
    })
}

fn hint(statement: &str) -> Option<RetainedStateKind> {
    let text = StatementText::new(statement, Dialect::Postgres)
        .masked()
        .to_ascii_lowercase();
    let words: Vec<&str> = text
        .split(|c: char| !c.is_alphanumeric() && c != '_')
        .filter(|word| !word.is_empty())
        .collect();
    let has = |phrase: [&str; 2]| words.windows(2).any(|pair| pair == phrase);
    match words.as_slice() {
        ["set", "session", name, ..] | ["set", name, ..] => {
            (!HARMLESS_SETTINGS.contains(name)).then_some(RetainedStateKind::Set)
        }
        ["listen", ..] => Some(RetainedStateKind::Listen),
        ["create", "temp" | "temporary", ..] if !has(["commit", "drop"]) => {
            Some(RetainedStateKind::TemporaryTable)
        }
        ["declare", ..] if has(["with", "hold"]) => Some(RetainedStateKind::HeldCursor),
        ["prepare", name, ..] if *name != "transaction" => {
            Some(RetainedStateKind::PreparedStatement)
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_outlives_the_transaction_is_a_hint() {
        use RetainedStateKind::*;
        for (statement, expected) in [
            ("set search_path=tenant_7", Some(Set)),
            ("SET SESSION statement_timeout TO 5", Some(Set)),
            ("SET LOCAL statement_timeout = 5", None),
            ("SET application_name='web'", None),
            ("LISTEN jobs", Some(Listen)),
            ("CREATE TEMP TABLE t (a int)", Some(TemporaryTable)),
            ("CREATE TEMP TABLE t (a int) ON COMMIT DROP", None),
            ("DECLARE c CURSOR WITH HOLD FOR SELECT 1", Some(HeldCursor)),
            ("DECLARE c CURSOR FOR SELECT 'with hold'", None),
            ("PREPARE q AS SELECT 1", Some(PreparedStatement)),
            ("PREPARE TRANSACTION 'a'", None),
        ] {
            assert_eq!(hint(statement), expected, "{statement}");
        }
    }
}
