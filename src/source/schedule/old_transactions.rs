//! Which transactions are worth a closer look while nothing waits.

use std::collections::BTreeMap;

use tokio::time::Instant;

use crate::config::Target;
use crate::config::thresholds::{IDLE_IN_TRANSACTION, LONG_TRANSACTION};
use crate::sample::{Session, SessionId, SessionKind, Sessions, TableLock};

/// Younger transactions are ordinary traffic, whose text is not fetched.
pub fn text_from_seconds(target: &Target) -> f64 {
    let limits = [IDLE_IN_TRANSACTION, LONG_TRANSACTION].map(|one| target.thresholds.get(one));
    limits.into_iter().fold(1.0, f64::min)
}

pub fn is_past_a_threshold(session: &Session, target: &Target) -> bool {
    let is_past = |seconds, threshold| seconds >= Some(target.thresholds.get(threshold));
    session.kind == SessionKind::Client
        && session.transaction.is_some()
        && (is_past(session.idle_seconds, IDLE_IN_TRANSACTION)
            || is_past(session.transaction_seconds(), LONG_TRANSACTION))
}

/// The table locks of old transactions, kept so that lock tables are read once a slow interval at most.
#[derive(Default)]
pub struct KnownTableLocks {
    read_at: Option<Instant>,
    by_session: BTreeMap<SessionId, Vec<TableLock>>,
}

impl KnownTableLocks {
    pub fn is_due(&self, sessions: &Sessions, target: &Target) -> bool {
        self.read_at
            .is_none_or(|read_at| read_at.elapsed() >= target.settings.slow_interval)
            && sessions
                .iter()
                .any(|session| is_past_a_threshold(session, target))
    }

    /// Call after a poll that read the lock tables.
    pub fn remember(&mut self, sessions: &Sessions, target: &Target) {
        self.by_session = sessions
            .iter()
            .filter(|session| is_past_a_threshold(session, target))
            .filter_map(|session| Some((session.id.clone(), session.table_locks.clone()?)))
            .collect();
        self.read_at = (!self.by_session.is_empty())
            .then(Instant::now)
            .or(self.read_at);
    }

    /// Call after a poll that did not. A transaction keeps its locks, so those of one that is still open hold.
    pub fn recall(&self, sessions: &mut Sessions) {
        let Some(read_at) = self.read_at else { return };
        for (id, locks) in &self.by_session {
            if let Some(session) = sessions.get_mut(id)
                && session
                    .transaction_seconds()
                    .is_some_and(|age| age >= read_at.elapsed().as_secs_f64())
            {
                session.table_locks = Some(locks.clone());
            }
        }
    }
}
