//! Rankings, counters and drift, from successive readings of the statement statistics.
//!
//! Unlike the other diagnoses this one outlives the server's restarts, as its baselines must.

mod baseline;
mod baselines;
mod counters;
pub mod query_drift;
mod rankings;
#[cfg(test)]
mod replays;

use std::sync::Arc;
use std::time::UNIX_EPOCH;

pub use self::baseline::Baseline;
pub use self::baselines::{Baselines, MAX_BASELINES};
use self::counters::Counters;
use self::rankings::Ranker;

use crate::config::Target;
use crate::report::StatementReport;
use crate::sample::{Moment, Sample, Statements, StatementsToInspect, Tally};

/// Only the worst are analysed and reported; the next come up as these are fixed or accepted.
const MAX_DRIFTING: usize = 50;
/// A statement has stopped running after this many windows without a call, or twice its usual pause.
const STOPPED_WINDOWS: f64 = 20.0;

#[derive(Default)]
pub struct StatementWatch {
    pub baselines: Baselines,
    counters: Counters,
    latest: Option<Arc<Statements>>,
    /// The start of the recent rankings' span, and the reading that takes its place once a `window` has passed.
    marks: Option<[(Moment, Arc<Tally>); 2]>,
    /// Polls between two readings repeat this. It holds the baselines' revision that it was made from.
    verdict: Option<(u64, Arc<StatementReport>)>,
}

impl StatementWatch {
    pub fn measure(&mut self, target: &Target, sample: &Sample) -> Option<Arc<StatementReport>> {
        let reading = sample.slow.statements.as_ref()?;
        if !(self.latest.as_ref()).is_some_and(|latest| Arc::ptr_eq(latest, reading)) {
            self.take_in(reading, target.settings.window.as_secs_f64());
        }
        let revision = self.baselines.revision;
        let current = self.verdict.take().filter(|(of, _)| *of == revision);
        let verdict = current.unwrap_or_else(|| (revision, Arc::new(self.judge(target, reading))));
        Some(Arc::clone(&self.verdict.insert(verdict).1))
    }

    /// The next reading is of other counters, and so cannot be compared with the last.
    pub fn forget_server(&mut self) {
        (self.latest, self.marks, self.verdict) = (None, None, None);
    }

    fn take_in(&mut self, reading: &Arc<Statements>, window_seconds: f64) {
        let earlier = self.latest.replace(Arc::clone(reading));
        let earlier = earlier.as_ref().unwrap_or(reading);
        let ran = reading.totals.since(&earlier.totals);
        // Readings come a little early or late, and two of them should make a window of twice their interval.
        let window_seconds = 0.9 * window_seconds;
        (self.baselines).observe(&ran, earlier.taken, reading, window_seconds);
        self.counters.add(&ran, reading);

        let mark = (reading.taken, Arc::clone(&reading.totals));
        self.marks = Some(match self.marks.take() {
            None => [mark.clone(), mark],
            Some([_, next]) if reading.taken.seconds_since(next.0) >= window_seconds => {
                [next, mark]
            }
            Some(marks) => marks,
        });
        self.verdict = None;
    }

    /// What ran over the last one or two windows, and in how many seconds.
    fn recent(&self, reading: &Statements) -> Option<(Tally, f64)> {
        let [(began, totals), _] = self.marks.as_ref()?;
        let span_seconds = reading.taken.seconds_since(*began);
        (span_seconds > 0.0).then(|| (reading.totals.since(totals), span_seconds))
    }

    fn judge(&self, target: &Target, reading: &Statements) -> StatementReport {
        let (settings, recent) = (&target.settings, self.recent(reading));
        let recent_tally = recent.as_ref().map(|(tally, _)| tally);

        let stopped_seconds = STOPPED_WINDOWS * settings.window.as_secs_f64();
        let mut drifting = self.baselines.drifting();
        drifting.retain(|(_, baseline)| {
            let pause_seconds = unix_seconds(reading.taken).saturating_sub(baseline.last_run);
            f64::from(pause_seconds)
                <= stopped_seconds.max(2.0 * f64::from(baseline.window_seconds))
        });
        drifting.truncate(MAX_DRIFTING);

        let to_inspect = StatementsToInspect {
            drifting: drifting.iter().map(|(id, _)| *id).collect(),
            ranked: recent_tally.into_iter().flat_map(Tally::ranked).collect(),
        };
        let mut ranker = Ranker {
            reading,
            baselines: &self.baselines,
            drifting: &to_inspect.drifting,
            policy: settings.statement_text,
            shown: Default::default(),
        };
        StatementReport {
            work_unit: reading.unit,
            since_reset: ranker.rankings(&reading.totals, None),
            recent: (recent.as_ref())
                .map(|(tally, span_seconds)| ranker.rankings(tally, Some(*span_seconds))),
            counters: self.counters.shown(),
            to_inspect,
        }
    }
}

fn unix_seconds(moment: Moment) -> u32 {
    let elapsed = moment.wall.duration_since(UNIX_EPOCH).unwrap_or_default();
    u32::try_from(elapsed.as_secs()).unwrap_or(u32::MAX)
}

/// To six significant digits, which hides the noise of binary fractions.
fn rounded(number: impl Into<f64>) -> f64 {
    let number = number.into();
    format!("{number:.5e}").parse().unwrap_or(number)
}
