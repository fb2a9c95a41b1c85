//! Seconds, minutes and hours, and which of them answer for which part of a span.

use std::ops::Range;

use super::{DAY, HOUR, ceil, floor};

const MAX_POINTS: i64 = 240;
const STEPS: [i64; 18] = [
    1,
    2,
    5,
    10,
    15,
    30,
    60,
    120,
    300,
    600,
    900,
    1800,
    HOUR,
    2 * HOUR,
    3 * HOUR,
    6 * HOUR,
    12 * HOUR,
    DAY,
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Resolution {
    Second,
    Minute,
    Hour,
}

impl Resolution {
    pub const ALL: [Self; 3] = [Self::Second, Self::Minute, Self::Hour];

    pub fn seconds(self) -> i64 {
        [1, 60, HOUR][self as usize]
    }

    /// The span of one stored block.
    pub fn block_seconds(self) -> i64 {
        [300, HOUR, HOUR][self as usize]
    }

    fn finer(self) -> Option<Self> {
        Self::ALL.into_iter().rfind(|other| *other < self)
    }
}

/// For each resolution, the second before which it has been deleted.
#[derive(Clone, Copy, Debug, Default)]
pub struct Horizons(pub [i64; 3]);

impl Horizons {
    pub fn of(self, resolution: Resolution) -> i64 {
        self.0[resolution as usize..]
            .iter()
            .fold(0, |latest, one| latest.max(*one))
    }

    fn finest_at(self, second: i64) -> Resolution {
        let is_kept = |one: &Resolution| self.of(*one) <= second.max(self.of(Resolution::Hour));
        Resolution::ALL
            .into_iter()
            .find(is_kept)
            .unwrap_or(Resolution::Hour)
    }
}

#[derive(Debug, PartialEq)]
pub struct Plan {
    /// Widened where its ends fall within a minute or an hour whose parts are gone.
    pub span: Range<i64>,
    pub step_seconds: i64,
    pub pieces: Vec<(Resolution, Range<i64>)>,
}

impl Plan {
    pub fn new(wanted: Range<i64>, horizons: Horizons) -> Self {
        let finest = horizons.finest_at(wanted.start);
        let span = floor(wanted.start, finest.seconds())
            ..ceil(wanted.end, horizons.finest_at(wanted.end - 1).seconds());
        let seconds = span.end - span.start;
        let bulk = finest.max(match seconds {
            _ if seconds <= 2 * HOUR => Resolution::Second,
            _ if seconds <= 2 * DAY => Resolution::Minute,
            _ => Resolution::Hour,
        });
        let mut plan = Self {
            span: span.clone(),
            step_seconds: step_of_at_least(seconds / MAX_POINTS, bulk.seconds()),
            pieces: Vec::new(),
        };
        plan.cover(span, bulk);
        plan
    }

    /// Whole units come from `resolution`, and what is left at either end from the finer ones.
    fn cover(&mut self, span: Range<i64>, resolution: Resolution) {
        let whole = ceil(span.start, resolution.seconds())..floor(span.end, resolution.seconds());
        match resolution.finer() {
            _ if span.is_empty() => {}
            None => self.pieces.push((resolution, span)),
            Some(finer) if whole.is_empty() => self.cover(span, finer),
            Some(finer) => {
                self.cover(span.start..whole.start, finer);
                self.pieces.push((resolution, whole.clone()));
                self.cover(whole.end..span.end, finer);
            }
        }
    }
}

/// A round number of seconds that is a multiple of `unit`.
pub fn step_of_at_least(seconds: i64, unit: i64) -> i64 {
    let round = STEPS
        .into_iter()
        .find(|step| *step >= seconds && step % unit == 0);
    round.unwrap_or_else(|| ceil(seconds.max(unit), DAY))
}

#[cfg(test)]
mod tests {
    use super::Resolution::{Hour, Minute, Second};
    use super::*;

    #[test]
    fn the_ends_of_a_span_are_as_exact_as_what_is_kept_there() {
        let wanted = HOUR + 90..5 * DAY + 75;
        let plan = Plan::new(wanted.clone(), Horizons([4 * DAY, 0, 0]));
        let expected = [
            (Minute, HOUR + 60..2 * HOUR),
            (Hour, 2 * HOUR..5 * DAY),
            (Minute, 5 * DAY..5 * DAY + 60),
            (Second, 5 * DAY + 60..5 * DAY + 75),
        ];
        assert_eq!((plan.step_seconds, plan.pieces), (HOUR, expected.to_vec()));
        let plan = Plan::new(wanted, Horizons([0, 6 * DAY, 0]));
        assert_eq!(plan.pieces, [(Hour, HOUR..5 * DAY + HOUR)]);
    }
}
