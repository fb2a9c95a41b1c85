//! What is lost when a session's statement is cancelled, or the session is ended.

use crate::human::{self, duration};
use crate::report::ActionKind;
use crate::sample::{Engine, Observed, Purpose, Session, SessionState};
use crate::sql_text::Verb;

/// Less than this is within what a poll and MySQL's whole seconds can tell.
const MIN_WORK_SECONDS: f64 = 1.5;
/// From here on a rollback takes long enough to notice.
const MANY_ROWS: u64 = 10_000;

pub fn of(kind: ActionKind, session: &Session, engine: Engine) -> Option<String> {
    let risks = [
        purpose(session).map(str::to_owned),
        invalid_index(session),
        lost_work(session),
        rollback(kind, session, engine),
    ];
    let risks = Vec::from_iter(risks.into_iter().flatten());
    (!risks.is_empty()).then(|| risks.join(" "))
}

fn purpose(session: &Session) -> Option<&'static str> {
    match session.purpose {
        Purpose::Backup => Some("This ruins a backup, which must be taken again from its start."),
        Purpose::Maintenance => {
            Some("This stops a maintenance program, which may leave work to clean up.")
        }
        Purpose::Client | Purpose::Replication | Purpose::Provider => None,
    }
}

fn invalid_index(session: &Session) -> Option<String> {
    let statement = session
        .statement
        .as_ref()
        .filter(|_| session.state.is_running())?;
    let index = statement.concurrent_index()?;
    let index = index.map_or("an invalid index".to_owned(), |name| {
        format!("the invalid index {name}")
    });
    Some(format!(
        "It can leave {index}, which slows writes and makes a retry fail until it is dropped."
    ))
}

fn lost_work(session: &Session) -> Option<String> {
    let is_ddl = session
        .statement
        .as_ref()
        .is_some_and(|text| text.verb() == Verb::SchemaChange);
    let (seconds, is_certain) = match (session.state, session.observed.as_deref()) {
        (SessionState::Active, _) => (session.statement_seconds?, true),
        (SessionState::Waiting, Some(Observed::WorkedSeconds(seconds))) => (*seconds, true),
        (SessionState::Waiting, Some(Observed::WorkedAtMostSeconds(seconds))) if is_ddl => {
            (*seconds, false)
        }
        _ => return None,
    };
    let is_at_work = is_ddl && session.state == SessionState::Active;
    (seconds >= MIN_WORK_SECONDS || is_at_work).then(|| match is_certain {
        true => format!("Its statement loses {} of work.", duration(seconds)),
        false => format!(
            "If it waits for its last lock and not its first, it loses up to {} of work.",
            duration(seconds)
        ),
    })
}

fn rollback(kind: ActionKind, session: &Session, engine: Engine) -> Option<String> {
    let transaction = session.transaction.as_ref()?;
    if engine == Engine::Postgres {
        // There a cancel fails the whole transaction, and no rollback takes time.
        let earlier_seconds = transaction.age_seconds? - session.statement_seconds.unwrap_or(0.0);
        let has_written =
            session.xid.is_some() && (kind == ActionKind::Terminate || earlier_seconds > 0.01);
        return has_written.then(|| "Whatever its transaction has changed is lost.".to_owned());
    }
    let rows = transaction.rows_modified.filter(|rows| *rows > 0)?;
    let changes = human::count(rows, "row change");
    let delay = "Its locks stay until that is done, which can take longer than the changes did.";
    match (kind, rows >= MANY_ROWS) {
        (ActionKind::Cancel, false) => None,
        (ActionKind::Cancel, true) => Some(format!("The rollback undoes up to {changes}. {delay}")),
        (_, false) => Some(format!("The rollback undoes {changes}.")),
        (_, true) => Some(format!("The rollback undoes {changes}. {delay}")),
    }
}
