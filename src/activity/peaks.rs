//! The busiest minute of each hour of the last week, by which `load_spike` knows a peak that comes every day.

use std::collections::BTreeMap;

use super::{DAY, HOUR, floor};

const DAYS: i64 = 7;
pub const KEPT_SECONDS: i64 = (DAYS + 1) * DAY;

#[derive(Default)]
pub struct Peaks {
    /// Mean sessions at work, by the hour's first second. Hours below one session are left out.
    by_hour: BTreeMap<i64, f64>,
    minute: i64,
    polls: u32,
    sessions: usize,
}

impl Peaks {
    /// Returns an hour and its peak when that has risen.
    pub fn add_poll(&mut self, second: i64, sessions: usize) -> Option<(i64, f64)> {
        let mut risen = None;
        if floor(second, 60) != self.minute {
            let (hour, mean) = (
                floor(self.minute, HOUR),
                self.sessions as f64 / f64::from(self.polls.max(1)),
            );
            risen = (mean >= 1.0 && self.raise(hour, mean)).then_some((hour, mean));
            (self.minute, self.polls, self.sessions) = (floor(second, 60), 0, 0);
        }
        self.polls += 1;
        self.sessions += sessions;
        risen
    }

    pub fn raise(&mut self, hour: i64, sessions: f64) -> bool {
        if self.by_hour.len() as i64 > KEPT_SECONDS / HOUR {
            self.by_hour.pop_first();
        }
        let peak = self.by_hour.entry(hour).or_default();
        std::mem::replace(peak, peak.max(sessions)) < sessions
    }

    /// The highest at this time of day, give or take the hour by which summer time moves it.
    pub fn usual(&self, second: i64) -> Option<f64> {
        let same_hours = (1..=DAYS).map(|days| floor(second, HOUR) - days * DAY);
        let around = same_hours.flat_map(|hour| self.by_hour.range(hour - HOUR..=hour + HOUR));
        around.map(|(_, sessions)| *sessions).reduce(f64::max)
    }
}
