//! Commits that wait for a semi-synchronous replica.

use crate::sample::{Outage, Session, SessionState, Sessions, Synchronous};
use crate::source::{Connection, Query, query};

const STATUS: Query = query!("mysql/poll/semi_sync_status");
const TIMEOUT: Query = query!("mysql/poll/semi_sync_timeout");

/// MySQL commits in groups. Only a group's leader shows that it waits, and the others stand in these states.
const BEHIND_THE_LEADER: [&str; 3] = ["waiting for handler commit", "query end", "Commit"];

pub fn mark_commits(sessions: &mut [Session]) {
    let awaits_ack = |one: &Session| {
        (one.wait_event.as_ref())
            .is_some_and(|state| state.starts_with("Waiting for semi-sync ACK"))
    };
    if !sessions.iter().any(awaits_ack) {
        return;
    }
    for session in sessions {
        let state = session.wait_event.as_deref().unwrap_or_default();
        // MySQL 5.7 gives an explicit COMMIT no state of its own.
        let commits = || {
            session
                .statement
                .as_ref()
                .is_some_and(|text| text.mentions("commit"))
        };
        if awaits_ack(session)
            || BEHIND_THE_LEADER.contains(&state)
            || state == "starting" && commits()
        {
            session.state = SessionState::Committing;
            // Whole seconds of the clock can be too many by almost one.
            let at_least = |seconds: f64| {
                if seconds.fract() == 0.0 {
                    (seconds - 0.999).max(0.0)
                } else {
                    seconds
                }
            };
            session.statement_seconds = session.statement_seconds.map(at_least);
        }
    }
}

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
    let mut results = connection.read(&[STATUS, TIMEOUT]).await?;
    let [status, timeout] = [STATUS, TIMEOUT].map(|query| results.rows(&query).unwrap_or_default());
    Ok(["source", "master"].into_iter().find_map(|side| {
        let milliseconds: Option<f64> = timeout.named(&format!("rpl_semi_sync_{side}_timeout"));
        Some(Synchronous::SemiSync {
            side: side.to_owned(),
            replicas: status.named(&format!("Rpl_semi_sync_{side}_clients"))?,
            timeout_seconds: milliseconds.map(|milliseconds| milliseconds / 1000.0),
        })
    }))
}
