//! Decides when one target's incidents open, worsen and close, and when they are due to be saved.

mod case;
#[cfg(test)]
mod tests;

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::time::{Duration, SystemTime};

use self::case::Case;
use super::timeline::LEAD_IN;
use super::{Observation, Outcome, Recording, Timeline};
use crate::report::{Finding, OTHER};
use crate::sample::Collector;

/// A finding that is back this soon after it cleared is the same incident. The lead-in fills the gap.
const FLAPS_WITHIN: Duration = LEAD_IN;
/// The same for one whose end was not seen, as across a restart.
pub const RESUMES_WITHIN: Duration = Duration::from_secs(5 * 60);
/// Of those that may yet come back.
const MAX_CLOSED: usize = 100;

const UNWATCHED: &str = "dbtriage stopped watching.";

#[derive(Default)]
pub struct Tracker {
    recent: Timeline,
    blind: BTreeSet<Collector>,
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
        self.recent.roll(observation);
        self.forget_the_finished(now);
        let mut due = Vec::new();
        for case in &mut self.cases {
            let mut findings = observation.findings.iter();
            match findings.find(|finding| finding.id == case.finding_id()) {
                Some(finding) => due.extend(case.see(finding, &observation.point, &self.recent)),
                None if case.is_open() => {
                    let doubt = why_unseen(case.worst(), observation, &self.blind);
                    due.push(case.close(now, doubt.as_deref(), &self.recent));
                }
                None => {}
            }
        }
        for finding in &observation.findings {
            if !(self.cases.iter()).any(|case| case.finding_id() == finding.id) {
                let mut case = Case::open(finding, &observation.point, &self.recent);
                due.push(case.save(now));
                self.cases.push(case);
            }
        }
        self.blind.clone_from(&observation.blind);
        due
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

    fn forget_the_finished(&mut self, now: SystemTime) {
        self.cases
            .sort_by_key(|case| Reverse(case.ending().map(|(closed, _)| closed)));
        let mut closed_count = 0;
        self.cases.retain(|case| {
            let Some((closed, outcome)) = case.ending() else {
                return true;
            };
            closed_count += 1;
            let grace = match outcome {
                Outcome::Resolved => FLAPS_WITHIN,
                Outcome::LostContact => RESUMES_WITHIN,
            };
            closed_count <= MAX_CLOSED && now.duration_since(closed).unwrap_or_default() <= grace
        });
    }
}

/// Why a finding's absence does not prove that the trouble is over.
fn why_unseen(
    finding: &Finding,
    observation: &Observation,
    blind_before: &BTreeSet<Collector>,
) -> Option<String> {
    if !observation.point.up {
        let outage = observation.findings.first();
        return Some(outage.map_or_else(String::new, |outage| outage.summary.clone()));
    }
    let fold = format!("{}:{}:{OTHER}", finding.target, finding.kind);
    if observation.findings.iter().any(|other| other.id == fold) {
        return Some("It may be among the findings that were folded into one.".to_owned());
    }
    let mut newly_blind = observation.blind.difference(blind_before);
    let rests_on = crate::diagnosis::of_kind(finding.kind).collectors;
    let collector = newly_blind.find(|collector| rests_on.contains(collector))?;
    Some(format!("Cannot see {} any more.", collector.subject()))
}
