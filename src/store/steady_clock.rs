//! The time to prune by. What is pruned is gone, so a clock that has leapt ahead is believed only after an hour.

use std::time::{Duration, Instant, SystemTime};

const MAX_LEAP: Duration = Duration::from_secs(60);
const BELIEVED_AFTER: Duration = Duration::from_secs(3600);

pub(super) struct SteadyClock {
    /// The latest reading that was believed.
    believed: (SystemTime, Instant),
}

impl SteadyClock {
    pub fn new(clock: SystemTime, instant: Instant) -> Self {
        Self {
            believed: (clock, instant),
        }
    }

    pub fn read(&mut self, clock: SystemTime, instant: Instant) -> SystemTime {
        let elapsed = instant.duration_since(self.believed.1);
        let steady = self.believed.0 + elapsed;
        if clock > steady + MAX_LEAP && elapsed < BELIEVED_AFTER {
            return steady;
        }
        self.believed = (clock, instant);
        clock
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_leap_is_followed_only_if_it_lasts() {
        let (start, instant) = (SystemTime::now(), Instant::now());
        let minutes = |count: u64| Duration::from_secs(60 * count);
        let mut clock = SteadyClock::new(start, instant);
        let mut read = |at, leap| clock.read(start + minutes(at + leap), instant + minutes(at));
        assert_eq!(read(4, 57_600), start + minutes(4));
        assert_eq!(read(8, 0), start + minutes(8));
        assert_eq!(read(64, 57_600), start + minutes(64));
        assert_eq!(read(68, 57_600), start + minutes(68 + 57_600));
    }
}
