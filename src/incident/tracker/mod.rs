//! Decides when one target's incidents open, worsen and close, and when they are due to be saved.

mod case;
#[cfg(test)]
mod tests;

use std::cmp::Reverse;
use std::time::{Duration, SystemTime};

use self::case::Case;
use super::timeline::LEAD_IN;
use super::{Observation, Outcome, Recording, Timeline, Trouble, seconds_between};
use crate::diagnosis::EVENT_SECONDS;
use crate::report::OTHER;

/// A finding that is back this soon after it cleared is the same incident. The lead-in fills the gap.
const FLAPS_WITHIN: Duration = LEAD_IN;
/// The same for one whose end was not seen, as across a restart.
pub const RESUMES_WITHIN: Duration = Duration::from_secs(5 * 60);
/// Of those that may yet come back.
const MAX_CLOSED: usize = 100;

/// A clock that gains or loses more than this between two polls has been set.
const STEP_SECONDS: f64 = 2.0;

const MERGED: &str = "Its queue now has the root of another incident, and goes on in that one.";
const UNWATCHED: &str = "dbtriage stopped watching.";

#[derive(Default)]
pub struct Tracker {
    recent: Timeline,
    /// The latest poll by both clocks.
    latest: Option<(SystemTime, f64)>,
    cases: Vec<Case>,
}

impl Tracker {
    /// Takes over what an earlier run has stored, newest first. If that was open it is closed, to be resumed
    /// should its finding show again, and is returned for saving.
    pub fn adopt(&mut self, recording: Recording) -> Option<Recording> {
        let mut case = Case::from(recording);
        let closed = case.is_open().then(|| case.abandon(UNWATCHED));
        let is_superseded = |newer: &Case| newer.finding_id() == case.finding_id();
        if !self.cases.iter().any(is_superseded) {
            self.cases.push(case);
        }
        closed
    }

    /// Returns the recordings that are due to be saved.
    pub fn observe(&mut self, observation: &Observation) -> Vec<Recording> {
        let now = observation.point.at;
        self.follow_the_clock(observation);
        self.recent.roll(observation);
        self.forget_the_finished(now);
        let troubles = &observation.troubles;
        let mut seen: Vec<Option<&Trouble>> = vec![None; self.cases.len()];
        for trouble in troubles {
            let likeness = |case: &Case| {
                let (has_root, has_finding) =
                    (case.has_root_of(trouble), case.has_finding_of(trouble));
                (has_root || has_finding).then_some((case.is_open(), has_root, has_finding))
            };
            let free = self
                .cases
                .iter()
                .zip(&mut seen)
                .filter(|(_, seen)| seen.is_none());
            let alike = free.filter_map(|(case, seen)| Some((likeness(case)?, seen)));
            match alike
                .min_by_key(|(likeness, _)| Reverse(*likeness))
                .map(|(_, seen)| seen)
            {
                Some(own) => *own = Some(trouble),
                None => {
                    self.cases.push(Case::open(trouble));
                    seen.push(Some(trouble));
                }
            }
        }
        let mut due = Vec::new();
        for (case, trouble) in self.cases.iter_mut().zip(seen) {
            match trouble {
                Some(trouble) => due.extend(case.see(trouble, observation, &self.recent)),
                None if case.is_open() => {
                    let doubt = why_unseen(case, observation);
                    let has_merged = troubles.iter().any(|trouble| case.has_finding_of(trouble));
                    let remark = doubt.as_deref().or(has_merged.then_some(MERGED));
                    due.push(case.close(observation, doubt.is_none(), remark, &self.recent));
                }
                None => case.miss(observation),
            }
        }
        due
    }

    fn follow_the_clock(&mut self, observation: &Observation) {
        let (now, monotonic_seconds) = (observation.point.at, observation.monotonic_seconds);
        let earlier = self.latest.replace((now, monotonic_seconds));
        let step = earlier
            .map(|(then, seconds)| seconds_between(then, now) - (monotonic_seconds - seconds));
        if let Some(step) = step.filter(|step| step.abs() > STEP_SECONDS) {
            self.recent.shift(step);
            for case in &mut self.cases {
                case.shift_seconds -= step;
            }
        }
    }

    /// Closes what is open, since no one will see its end.
    pub fn stop(&mut self) -> Vec<Recording> {
        self.recent = Timeline::default();
        let open = self.cases.iter_mut().filter(|case| case.is_open());
        open.map(|case| case.abandon(UNWATCHED)).collect()
    }

    /// Whether it holds an incident that could still come back.
    pub fn may_resume(&mut self, now: SystemTime) -> bool {
        self.forget_the_finished(now);
        !self.cases.is_empty()
    }

    /// Leaves the open ones first, then those that closed last.
    fn forget_the_finished(&mut self, now: SystemTime) {
        (self.cases).sort_by_key(|case| case.ending(now).map(|(seconds, _)| seconds as i64));
        let mut closed_count = 0;
        self.cases.retain(|case| {
            let Some((seconds_ago, outcome)) = case.ending(now) else {
                return true;
            };
            closed_count += 1;
            let grace = match outcome {
                _ if case.worst().kind.is_event() => {
                    Duration::from_secs_f64(EVENT_SECONDS) + FLAPS_WITHIN
                }
                Outcome::Resolved => FLAPS_WITHIN,
                Outcome::LostContact => RESUMES_WITHIN,
            };
            closed_count <= MAX_CLOSED && seconds_ago <= grace.as_secs_f64()
        });
    }
}

/// Why a finding's absence does not prove that the trouble is over.
fn why_unseen(case: &Case, observation: &Observation) -> Option<String> {
    let mut findings = observation.troubles.iter().map(|trouble| &trouble.finding);
    if !observation.point.up {
        return Some(
            findings
                .next()
                .map_or_else(String::new, |outage| outage.summary.clone()),
        );
    }
    let fold = format!("{}:{}:{OTHER}", case.worst().target, case.worst().kind);
    if findings.any(|other| other.id == fold) {
        return Some("It may be among the findings that were folded into one.".to_owned());
    }
    let collector = case.blinded_collector(observation)?;
    Some(format!("Cannot see {} any more.", collector.subject()))
}
