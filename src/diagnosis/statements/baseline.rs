//! What one statement used to cost, what it costs now, and whether that is drift.
//!
//! Work per call decides. Time per call is only evidence, since it also rises with locks and with load.

use serde::{Deserialize, Serialize};

use crate::sample::{Usage, WorkUnit};

/// Drift that lasts: the average and the latest window are both this many times the baseline.
const LASTING_GROWTH: f32 = 2.0;
/// Drift that one window proves.
const SUDDEN_GROWTH: f32 = 10.0;
/// Back to normal: the latest window is below this, or the average is below [`SETTLED_GROWTH`].
const FIXED_GROWTH: f32 = 1.25;
const SETTLED_GROWTH: f32 = 1.5;
/// A baseline follows a statement that has become this many times cheaper, so that a relapse shows.
const IMPROVEMENT: f32 = 4.0;
/// The average remembers half of the baseline's life, up to this, so that a weekly peak hardly moves it.
const WEEK_SECONDS: u32 = 7 * 24 * 3600;
const MAX_POINTS: usize = 24;

/// One window's cost per call. Times are seconds since 1970.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "(u32, f32, f32)", into = "(u32, f32, f32)")]
pub struct Point {
    pub at: u32,
    pub work: f32,
    /// Without lock waits, as far as the server tells them apart.
    pub seconds: f32,
}

impl From<(u32, f32, f32)> for Point {
    fn from((at, work, seconds): (u32, f32, f32)) -> Self {
        Self { at, work, seconds }
    }
}

impl From<Point> for (u32, f32, f32) {
    fn from(point: Point) -> Self {
        (point.at, point.work, point.seconds)
    }
}

impl Point {
    fn of(usage: Usage, at: u32) -> Self {
        Self {
            at,
            work: usage.work_per_call() as f32,
            seconds: usage.per_call((usage.seconds - usage.lock_seconds).max(0.0)) as f32,
        }
    }
}

/// This is stored as JSON, so a new field needs a default.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Baseline {
    /// It never rises by itself, so slow growth cannot carry it along.
    pub level: Point,
    pub latest: Point,
    /// A moving geometric mean of work per call.
    pub average_work: f32,
    /// In the latest window.
    pub rows_per_call: f32,
    pub scan_ratio: f32,
    /// How long the latest window took to see enough calls.
    pub window_seconds: u32,
    pub last_run: u32,
    pub drifting_since: Option<u32>,
    /// Windows spread evenly from the first to the latest.
    pub trend: Vec<Point>,
}

impl Baseline {
    pub fn first(window: Usage, at: u32) -> Self {
        let level = Point::of(window, at);
        Self {
            level,
            latest: level,
            average_work: level.work,
            rows_per_call: 0.0,
            scan_ratio: 0.0,
            window_seconds: 0,
            last_run: at,
            drifting_since: None,
            trend: vec![level],
        }
    }

    pub fn observe(&mut self, window: Usage, at: u32, unit: WorkUnit) {
        let point = Point::of(window, at);
        let age_seconds = at.saturating_sub(self.level.at);
        self.window_seconds = at.saturating_sub(self.latest.at);
        let memory_seconds = (age_seconds / 2).clamp(1, WEEK_SECONDS);
        let weight =
            1.0 - (-f64::from(self.window_seconds.max(1)) / f64::from(memory_seconds)).exp();
        let (average, work) = (
            f64::from(self.average_work.max(1.0)),
            f64::from(point.work.max(1.0)),
        );
        self.average_work = (average * (work / average).powf(weight)) as f32;
        self.latest = point;
        self.rows_per_call = window.per_call(window.rows as f64) as f32;
        self.scan_ratio = window.per_call(window.scans as f64) as f32;
        self.extend_trend(point);

        let is_drifting = self.is_drifting(unit);
        self.drifting_since = is_drifting.then(|| self.drifting_since.unwrap_or(at));
        let has_improved = self.average_work.max(point.work) * IMPROVEMENT < self.level.work;
        if has_improved && age_seconds >= WEEK_SECONDS {
            self.accept();
        }
    }

    /// Makes today's cost the baseline.
    pub fn accept(&mut self) {
        self.average_work = self.average_work.max(self.latest.work);
        self.level = Point {
            work: self.average_work,
            ..self.latest
        };
        self.drifting_since = None;
    }

    pub fn growth(&self) -> f32 {
        self.latest.work / self.level.work.max(1.0)
    }

    fn is_drifting(&self, unit: WorkUnit) -> bool {
        // A key lookup takes one more block with each level that its index gains, and that can be a doubling.
        let min_rise = match unit {
            WorkUnit::RowsExamined => 1000.0,
            WorkUnit::Blocks => 25.0,
        };
        let rise = self.latest.work - self.level.work;
        let (latest, average) = (self.growth(), self.average_work / self.level.work.max(1.0));
        if self.drifting_since.is_some() {
            let has_settled = latest < LASTING_GROWTH && average < SETTLED_GROWTH;
            rise >= min_rise / 2.0 && latest >= FIXED_GROWTH && !has_settled
        } else {
            rise >= min_rise && (latest >= SUDDEN_GROWTH || latest.min(average) >= LASTING_GROWTH)
        }
    }

    fn extend_trend(&mut self, point: Point) {
        self.trend.reserve_exact(1);
        self.trend.push(point);
        if self.trend.len() <= MAX_POINTS {
            return;
        }
        let gaps = self.trend.iter().zip(self.trend.iter().skip(2));
        let most_crowded = (1..)
            .zip(gaps)
            .min_by_key(|(_, (before, after))| after.at.saturating_sub(before.at));
        if let Some((position, _)) = most_crowded {
            self.trend.remove(position);
        }
    }
}
