//! Readings over the last `window`, for rates and trends.

use std::collections::VecDeque;
use std::time::Duration;

use crate::sample::Moment;

/// A long window keeps its readings further apart, not more of them.
const MAX_READINGS: f64 = 240.0;

pub struct Window<Reading> {
    readings: VecDeque<(Moment, Reading)>,
}

impl<Reading> Default for Window<Reading> {
    fn default() -> Self {
        Self {
            readings: VecDeque::new(),
        }
    }
}

impl<Reading> Window<Reading> {
    /// Keeps one reading from before the span too, so that a full window covers all of it. A second reading
    /// of the same moment replaces the first.
    pub fn push(&mut self, now: Moment, reading: Reading, span: Duration) {
        let span_seconds = span.as_secs_f64();
        let is_stale = |latest: &Moment| now.seconds_since(*latest) > span_seconds.max(60.0);
        if self.readings.back().is_some_and(|(at, _)| is_stale(at)) {
            self.clear();
        }
        self.readings.pop_back_if(|(latest, _)| *latest == now);
        let mut latest_first = self.readings.iter().rev();
        if let Some(((latest, _), (before, _))) = latest_first.next().zip(latest_first.next())
            && latest.seconds_since(*before) < span_seconds / MAX_READINGS
        {
            self.readings.pop_back();
        }
        self.readings.push_back((now, reading));
        let is_old = |(at, _): &(Moment, Reading)| now.seconds_since(*at) >= span_seconds;
        while self.readings.get(1).is_some_and(is_old) {
            self.readings.pop_front();
        }
    }

    pub fn clear(&mut self) {
        self.readings.clear();
    }

    pub fn latest(&self) -> Option<&Reading> {
        self.readings.back().map(|(_, reading)| reading)
    }

    /// The oldest reading, the latest, and the seconds between them, once there are two.
    pub fn ends(&self) -> Option<(&Reading, &Reading, f64)> {
        let ((began, oldest), (ended, latest)) = self.readings.front().zip(self.readings.back())?;
        Some((oldest, latest, ended.seconds_since(*began))).filter(|(.., seconds)| *seconds > 0.0)
    }

    pub fn first_middle_last(&self) -> Option<[&(Moment, Reading); 3]> {
        let middle = self.readings.get(self.readings.len() / 2)?;
        let (first, last) = (self.readings.front()?, self.readings.back()?);
        (self.readings.len() > 1).then_some([first, middle, last])
    }

    pub fn covers(&self, span: Duration) -> bool {
        self.ends()
            .is_some_and(|(.., seconds)| seconds >= span.as_secs_f64())
    }

    /// Oldest first.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &(Moment, Reading)> + Clone {
        self.readings.iter()
    }
}
