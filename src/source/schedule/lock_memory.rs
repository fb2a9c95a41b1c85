//! What a target's polls remember of its locks, and by that which waits are worth a read of them.

use std::time::Duration;

use tokio::time::Instant;

use super::known_waits::KnownWaits;
use super::lock_pace::LockPace;
use crate::config::Target;
use crate::config::thresholds::LOCK_WAIT;
use crate::sample::{Sessions, Wait};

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

impl LockMemory {
    /// Call once a poll. If the answer is no, all that was known of earlier waits is forgotten.
    pub fn are_worth_a_read(
        &mut self,
        waits: &[Wait],
        sessions: &Sessions,
        target: &Target,
    ) -> bool {
        self.pace.earn(target);
        let brief_seconds = brief_seconds(target);
        let has_lasted = |wait: &Wait| {
            // MySQL times a statement in whole seconds of the clock, but its transaction exactly.
            let transaction = sessions
                .get(&wait.waiter)
                .and_then(|one| one.transaction_seconds());
            wait.age.at_most_seconds() >= brief_seconds
                && transaction.is_none_or(|seconds| seconds >= brief_seconds)
        };

        let is_worth = if waits.is_empty() {
            false
        } else if self.known.has_a_lasting_root(sessions)
            || self.known_rows.has_a_lasting_root(sessions)
        {
            self.read_for_brief_waits_at = None;
            true
        } else if waits.len() >= CROWD || waits.iter().any(has_lasted) {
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
