//! When a log was first seen to reach each position. Lag follows from that with one clock, and is 0 under an idle source.

use std::collections::VecDeque;

use crate::sample::{Moment, Position};

const MAX_MARKS: usize = 2048;

#[derive(Default)]
pub struct Timeline(VecDeque<(Position, Moment)>);

impl Timeline {
    pub fn note(&mut self, position: Position, at: Moment) {
        if Some(position) <= self.end() {
            return;
        }
        if self.0.len() >= MAX_MARKS {
            self.0 = self.0.iter().step_by(2).copied().collect();
        }
        self.0.push_back((position, at));
    }

    pub fn end(&self) -> Option<Position> {
        self.0.back().map(|(position, _)| *position)
    }

    /// For how long the log has been known to go on past `position`.
    pub fn seconds_past(&self, position: Position, now: Moment) -> f64 {
        let first_past = self
            .0
            .get(self.0.partition_point(|(mark, _)| *mark <= position));
        first_past.map_or(0.0, |(_, at)| now.seconds_since(*at))
    }

    /// For a log that has been reset, or replaced in a failover: what was seen past `end` before `at` is gone.
    pub fn cut_back(&mut self, end: Position, at: Moment) {
        self.0
            .retain(|(mark, seen)| *mark <= end || at.seconds_since(*seen) == 0.0);
    }

    /// The end is kept.
    pub fn forget_up_to(&mut self, position: Position) {
        let passed = self.0.partition_point(|(mark, _)| *mark <= position);
        self.0.drain(..passed.min(self.0.len().saturating_sub(1)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_failover_has_lost_is_no_lag() {
        let at = |monotonic_seconds| Moment {
            monotonic_seconds,
            ..Moment::default()
        };
        let offset = |offset| Position { file: 0, offset };
        let mut log = Timeline::default();
        log.note(offset(10), at(1.0));
        log.note(offset(20), at(5.0));
        // An older reading proves nothing.
        log.cut_back(offset(10), at(4.0));
        assert_eq!(log.seconds_past(offset(10), at(9.0)), 4.0);
        log.cut_back(offset(10), at(6.0));
        assert_eq!(log.seconds_past(offset(10), at(9.0)), 0.0);
    }
}
