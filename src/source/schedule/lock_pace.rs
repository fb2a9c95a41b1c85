//! How often a large lock table is read, so that it takes 1% of one of the server's cores at most.
//! An `interval` shorter than the default asks for more, and raises that share in proportion.

use std::time::Duration;

use tokio::time::Instant;

use crate::config::Target;

const SHARE: f64 = 0.01;
/// Spent before any news has to wait, so that the first reads of an incident are made at once.
const MAX_CREDIT_SECONDS: f64 = 0.25;
/// A read that took longer was mostly waiting for a busy machine.
const MAX_COST_SECONDS: f64 = 3.0;
/// With nothing new to learn, a read rests this many times as long.
const ROUTINE_REST: f64 = 10.0;
/// After a stall, the next may be moments away.
const STALL_LASTS: Duration = Duration::from_secs(10);

/// Why the lock table would be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    /// What is known does not explain who waits.
    News,
    Routine,
}

#[derive(Default)]
pub struct LockPace {
    seconds_per_poll: f64,
    latest_cost_seconds: f64,
    /// What reads for news have cost beyond their share.
    debt_seconds: f64,
    /// The share of the polls since the latest read.
    saved_seconds: f64,
    stalled_at: Option<Instant>,
}

impl Need {
    pub fn of(has_news: bool) -> Self {
        if has_news { Self::News } else { Self::Routine }
    }
}

impl LockPace {
    /// Call once a poll.
    pub fn earn(&mut self, target: &Target) {
        self.seconds_per_poll = SHARE * target.settings.interval.as_secs_f64().max(1.0);
        self.debt_seconds = (self.debt_seconds - self.seconds_per_poll).max(0.0);
        self.saved_seconds += self.seconds_per_poll;
    }

    /// Whether a read in every poll would stay within the share.
    pub fn is_cheap(&self) -> bool {
        self.latest_cost_seconds <= self.seconds_per_poll
    }

    pub fn latest_cost(&self) -> Duration {
        Duration::from_secs_f64(self.latest_cost_seconds)
    }

    pub fn allows(&self, need: Need) -> bool {
        self.is_cheap()
            || need == Need::News && self.debt_seconds < MAX_CREDIT_SECONDS
            || self.saved_seconds >= ROUTINE_REST * self.latest_cost_seconds
    }

    /// A routine read has been saved up for, and so delays no news.
    pub fn pay(&mut self, need: Need, cost_seconds: f64) {
        self.latest_cost_seconds = cost_seconds.clamp(0.0, MAX_COST_SECONDS);
        self.saved_seconds = 0.0;
        if need == Need::News {
            self.debt_seconds += self.latest_cost_seconds;
        }
    }

    /// A read has had no answer in time, or would have none.
    pub fn note_stall(&mut self) {
        self.stalled_at = Some(Instant::now());
    }

    pub fn has_stalled(&self) -> bool {
        self.stalled_at.is_some_and(|at| at.elapsed() < STALL_LASTS)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;

    #[test]
    fn news_takes_one_percent_and_routine_a_tenth_of_that() {
        let target = Target::from_url("postgres://db", &Arc::default()).unwrap();
        for (need, share) in [(Need::News, 0.01), (Need::Routine, 0.001)] {
            for cost_seconds in [0.03, 0.4, 2.0] {
                let (mut pace, mut busy_seconds) = (LockPace::default(), 0.0);
                for _poll in 0..100_000 {
                    pace.earn(&target);
                    if pace.allows(need) {
                        pace.pay(need, cost_seconds);
                        busy_seconds += cost_seconds;
                    }
                }
                let ratio = busy_seconds / 100_000.0 / share;
                assert!(
                    (0.9..1.1).contains(&ratio),
                    "{need:?} {cost_seconds} {ratio}"
                );
                assert!(need == Need::News || pace.allows(Need::News));
            }
        }
    }
}
