//! What only successive polls can tell of a session: how long its commit has waited, how fast it rolls back, and
//! how long its statement worked before it waited.

use std::collections::HashMap;

use crate::sample::{Moment, Observed, Sample, Session, SessionId, SessionState, WaitAge};

#[derive(Default)]
pub struct Observer {
    /// The first poll since contact was last made.
    watching_since: Moment,
    /// When each rollback was first seen, and its rows then.
    rollbacks: HashMap<SessionId, (Moment, u64)>,
}

impl Observer {
    /// `wait_seconds` has an entry for each of the sample's waits.
    pub fn observe(
        &mut self,
        sample: &mut Sample,
        previous: Option<&Sample>,
        wait_seconds: &[f64],
    ) {
        let now = sample.taken;
        if previous.is_none() {
            self.watching_since = now;
        }
        for (wait, waited) in sample.waits.iter().zip(wait_seconds) {
            let Some(session) = sample.sessions.get_mut(&wait.waiter) else {
                continue;
            };
            let is_timed = matches!(wait.age, WaitAge::Seconds(_))
                || *waited < now.seconds_since(self.watching_since);
            session.observed = session.statement_seconds.map(|seconds| {
                Box::new(match is_timed {
                    true => Observed::WorkedSeconds((seconds - waited).max(0.0)),
                    false => Observed::WorkedAtMostSeconds(seconds),
                })
            });
        }
        let earlier_rollbacks = std::mem::take(&mut self.rollbacks);
        for session in sample.sessions.iter_mut() {
            let rows = session.transaction.as_ref().and_then(|it| it.rows_modified);
            let observed = match (session.state, rows) {
                (SessionState::Committing, _) => Some(Observed::CommitSeconds(commit_seconds(
                    session, previous, now,
                ))),
                (SessionState::RollingBack, Some(rows)) => {
                    let (began, first_rows) =
                        *earlier_rollbacks.get(&session.id).unwrap_or(&(now, rows));
                    self.rollbacks
                        .insert(session.id.clone(), (began, first_rows));
                    let undone = first_rows.saturating_sub(rows);
                    (undone > 0).then(|| {
                        Observed::RollbackSecondsLeft(
                            rows as f64 * now.seconds_since(began) / undone as f64,
                        )
                    })
                }
                _ => continue,
            };
            session.observed = observed.map(Box::new);
        }
    }
}

/// The server times only the statement, which may have worked for long before its commit.
fn commit_seconds(session: &Session, previous: Option<&Sample>, now: Moment) -> f64 {
    let statement_seconds = session.statement_seconds.unwrap_or(0.0);
    let Some(previous) = previous else {
        return statement_seconds;
    };
    let elapsed = now.seconds_since(previous.taken);
    let earlier = previous.sessions.get(&session.id);
    match earlier.map(|one| (one.observed.as_deref(), one.statement_seconds)) {
        Some((Some(Observed::CommitSeconds(seconds)), _)) => {
            statement_seconds.min(seconds + elapsed)
        }
        // Seen at work a poll ago, it may have reached its commit only now.
        Some((_, Some(_))) if statement_seconds > elapsed => 0.0,
        _ => statement_seconds.min(elapsed),
    }
}
