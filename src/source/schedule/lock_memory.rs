//! What a target's polls remember of its locks, and by that which waits are worth a read of them.

use std::time::Duration;

use tokio::time::Instant;

use super::known_waits::KnownWaits;
use super::lock_pace::LockPace;
use crate::config::Target;
use crate::config::thresholds::LOCK_WAIT;
use crate::sample::{Layer, Session, Sessions, Wait};

/// So many waiters are news however young they are, and may soon keep the locks from being read.
pub const CROWD: usize = 100;
/// A server on which a brief wait has come to nothing is taken to have many, for this long.
const BRIEF_WAITS_LAST: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct LockMemory {
    pub pace: LockPace,
    pub known: KnownWaits,
    /// MySQL's, which are read apart from the others.
    pub known_rows: KnownWaits,
    read_for_brief_waits_at: Option<Instant>,
}

/// A wait is brief until then. That is well short of a finding, and of a poll.
pub fn brief_seconds(target: &Target) -> f64 {
    (target.thresholds.get(LOCK_WAIT) / 4.0).min(target.settings.interval.as_secs_f64() / 2.0)
}

/// A busy row's queue is not fair, and passes some waiters over. While no transaction that could hold the row is as
/// old as they are, the queue moves, and they have twice as long.
fn any_has_lasted(waits: &[Wait], sessions: &Sessions, brief_seconds: f64) -> bool {
    let has_lasted = |wait: &Wait, seconds: f64| {
        // MySQL times a statement in whole seconds of the clock, but its transaction exactly.
        let transaction = (sessions.get(&wait.waiter)).and_then(Session::transaction_seconds);
        wait.age.at_most_seconds() >= seconds && transaction.is_none_or(|age| age >= seconds)
    };
    let may_be_root = |one: &Session| {
        let is_old = one.transaction.as_ref().is_some_and(|transaction| {
            transaction.holds_row_locks != Some(false)
                && (transaction.age_seconds).is_none_or(|age| age >= brief_seconds)
        });
        is_old && !(waits.iter()).any(|wait| wait.waiter == one.id && wait.layer == Layer::Row)
    };
    let mut lasting = (waits.iter().filter(|wait| has_lasted(wait, brief_seconds))).peekable();
    lasting.peek().is_some()
        && (lasting.any(|wait| wait.layer != Layer::Row || has_lasted(wait, 2.0 * brief_seconds))
            || sessions.iter().any(may_be_root))
}

impl LockMemory {
    /// Call once a poll. If the answer is no, all that was known of earlier waits is forgotten.
    pub fn are_worth_a_read(
        &mut self,
        waits: &[Wait],
        sessions: &Sessions,
        target: &Target,
    ) -> bool {
        self.pace.earn(target);
        let is_worth = if waits.is_empty() {
            false
        } else if self.known.has_a_lasting_root(sessions)
            || self.known_rows.has_a_lasting_root(sessions)
        {
            self.read_for_brief_waits_at = None;
            true
        } else if waits.len() >= CROWD || any_has_lasted(waits, sessions, brief_seconds(target)) {
            true
        } else if self
            .read_for_brief_waits_at
            .is_none_or(|at| at.elapsed() >= BRIEF_WAITS_LAST)
        {
            // Where waits are rare, one that has just begun may well last.
            self.read_for_brief_waits_at = Some(Instant::now());
            true
        } else {
            false
        };
        if !is_worth {
            self.known.forget_waits();
            self.known_rows.forget_waits();
        }
        is_worth
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sample::{SessionId, SessionState, Transaction, WaitAge};

    #[test]
    fn a_waiter_that_a_moving_queue_passes_over_has_twice_as_long() {
        let writer = |id, seconds| Session {
            transaction: Some(Box::new(Transaction {
                age_seconds: Some(seconds),
                holds_row_locks: Some(true),
                ..Transaction::default()
            })),
            ..Session::new(SessionId::Connection(id), SessionState::Active)
        };
        for (layer, holder_seconds, waiter_seconds, has_lasted) in [
            (Layer::Row, 0.01, 0.7, false),
            (Layer::Row, 0.01, 1.1, true),
            (Layer::Row, 0.8, 0.7, true),
            (Layer::Row, 9.0, 0.3, false),
            (Layer::Advisory, 0.01, 0.7, true),
        ] {
            let sessions = vec![writer(1, holder_seconds), writer(2, waiter_seconds)].into();
            let age = WaitAge::AtMostSeconds(waiter_seconds);
            let waits = [Wait::without_holder(SessionId::Connection(2), layer, age)];
            assert_eq!(
                any_has_lasted(&waits, &sessions, 0.5),
                has_lasted,
                "{layer:?} {holder_seconds} {waiter_seconds}"
            );
        }
    }
}
