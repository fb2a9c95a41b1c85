//! How long each slow read rests, so that together they take under 1% of one of the server's cores.
//! A `slow_interval` shorter than the default asks for more, and raises that share in proportion.

use std::time::Duration;

use crate::config::Settings;
use crate::sample::Moment;
use crate::source;

/// No read takes more than its share of the slow connection, whatever it waits for.
const REST_PER_DURATION: u32 = 5;
/// Costly reads together keep the server busy for one part in this many.
const REST_PER_COST: u32 = 150;
/// A read below this runs each `slow_interval`. At the default, ten of them take under 1%.
const CHEAP: Duration = Duration::from_millis(25);
/// Spent before any costly read has to rest, so that the first reads and a lone hiccup delay nothing.
const MAX_CREDIT: Duration = Duration::from_secs(1);
const TIME_PER_CREDIT: u32 = 1000;

pub struct Pace {
    /// `slow_interval` over its default; 1 at most.
    rest_scale: f64,
    credit: Duration,
}

/// What one read took.
#[derive(Clone, Copy, Debug, Default)]
pub struct Effort {
    /// With logins.
    pub duration: Duration,
    /// The time that its statements ran, which is as much of the server's as they can have used.
    pub cost: Duration,
}

impl Effort {
    pub fn is_costly(self) -> bool {
        self.cost > CHEAP
    }
}

impl Pace {
    pub fn new(slow_interval: Duration) -> Self {
        Self {
            rest_scale: slow_interval
                .div_duration_f64(Settings::default().slow_interval)
                .min(1.0),
            credit: MAX_CREDIT,
        }
    }

    pub fn earn(&mut self, elapsed: Duration) {
        self.credit = MAX_CREDIT.min(self.credit + elapsed / TIME_PER_CREDIT);
    }

    /// `costly_reads` counts the reads whose latest run was costly, this one included.
    pub fn rest(&mut self, effort: Effort, costly_reads: u32) -> Duration {
        let cost = if effort.is_costly() {
            effort.cost
        } else {
            Duration::ZERO
        };
        let unpaid = cost.saturating_sub(self.credit).mul_f64(self.rest_scale);
        self.credit = self.credit.saturating_sub(cost);
        (unpaid.saturating_mul(REST_PER_COST.saturating_mul(costly_reads)))
            .max(effort.duration.saturating_mul(REST_PER_DURATION))
    }
}

/// Whether a reading that feeds only trends can serve one more poll.
pub fn is_fresh(taken: Moment, max_use: Duration, per_window: u32, settings: &Settings) -> bool {
    let life = (settings.window / per_window).min(max_use);
    source::now().seconds_since(taken) + settings.interval.as_secs_f64() / 2.0 < life.as_secs_f64()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn costly_reads_share_less_than_one_percent() {
        let costs = [40, 300, 2000].map(Duration::from_millis);
        let (mut pace, mut due) = (Pace::new(Duration::from_secs(30)), [Duration::ZERO; 3]);
        let (mut now, mut busy) = (Duration::ZERO, Duration::ZERO);
        while now < Duration::from_secs(24 * 3600) {
            let (due, cost) = due.iter_mut().zip(costs).min().unwrap();
            pace.earn(*due - now);
            now = *due;
            busy += cost;
            *due += pace.rest(
                Effort {
                    duration: cost,
                    cost,
                },
                3,
            );
        }
        let share = busy.div_duration_f64(now);
        assert!((0.005..0.01).contains(&share), "{share}");
    }
}
