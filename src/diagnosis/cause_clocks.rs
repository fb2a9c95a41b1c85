//! Times each finding that is no symptom, so that an alert need not wait again.

use std::collections::{BTreeMap, HashMap};

use super::label_budget::Labels;
use crate::report::{CauseLabels, Causes, Culprit, Finding, Level, OpenCause, SessionKey};
use crate::sample::{Collector, Coverage, Moment};

/// A cause that is back within this time keeps its clock, and one that falls from critical keeps that level. A
/// symptom may outlast its cause by as much before it counts as a cause itself.
const GRACE_SECONDS: f64 = 10.0;
/// Longer than any usual scrape interval.
const ENDED_SHOWN_SECONDS: f64 = 300.0;

#[derive(Default)]
pub struct CauseClocks {
    clocks: Vec<Clock>,
    /// When each finding was last a symptom.
    symptoms: HashMap<String, Moment>,
    /// When each stopped being critical, and how long it had been.
    ended: BTreeMap<CauseLabels, (Moment, f64)>,
    latest: Moment,
}

struct Clock {
    /// As they were when it opened, since other labels would make another alert.
    labels: CauseLabels,
    finding_id: String,
    root: Option<SessionKey>,
    cause: OpenCause,
    seen: Moment,
    seen_critical: Moment,
    /// Those of its collectors that could see when it was last seen.
    seeing: Vec<Collector>,
    missing_since: Option<Moment>,
}

impl CauseClocks {
    /// `coverage` is `None` if the poll got no answer.
    pub fn advance(
        &mut self,
        now: Moment,
        findings: &[Finding],
        coverage: Option<&Coverage>,
        labels: &mut Labels,
    ) -> Causes {
        let previous = std::mem::replace(&mut self.latest, now);
        let is_recent = |moment: Moment| now.seconds_since(moment) < GRACE_SECONDS;
        self.clocks
            .retain(|clock| clock.missing_since.is_none_or(is_recent));
        self.symptoms.retain(|_, moment| is_recent(*moment));
        self.ended
            .retain(|_, (moment, _)| now.seconds_since(*moment) < ENDED_SHOWN_SECONDS);

        let mut earlier = std::mem::take(&mut self.clocks);
        for finding in findings {
            if finding.symptom_of.is_some() {
                self.symptoms.insert(finding.id.clone(), now);
                continue;
            }
            // One root's queue can move from object to object.
            let is_open = |id: &str| {
                findings
                    .iter()
                    .any(|one| one.id == id && one.symptom_of.is_none())
            };
            let has_moved = |clock: &Clock| {
                clock.labels.0 == finding.kind
                    && clock.root.is_some()
                    && clock.root == root(finding)
                    && !is_open(&clock.finding_id)
            };
            let place = (earlier
                .iter()
                .position(|clock| clock.finding_id == finding.id))
            .or_else(|| earlier.iter().position(has_moved));
            if place.is_none() && self.symptoms.contains_key(&finding.id) {
                continue;
            }
            let bounded = labels.of_finding(finding);
            let mut clock = place.map_or_else(
                || Clock::new((finding.kind, bounded.object), now),
                |place| earlier.swap_remove(place),
            );
            if clock.missing_since.take().is_some() && clock.critical_seconds().is_some() {
                self.ended.remove(&clock.labels);
            }
            clock.see(finding, bounded.application, previous, now);
            clock.seeing = collectors(finding)
                .filter(|one| coverage.is_some_and(|all| all.sees(*one)))
                .collect();
            if !is_recent(clock.seen_critical) {
                let seconds = clock.cause.seconds.remove(&Level::Critical);
                self.ended
                    .extend(seconds.map(|seconds| (clock.labels.clone(), (now, seconds))));
            }
            self.clocks.push(clock);
        }
        for mut clock in earlier {
            // Having no data is not recovery.
            let would_be_seen =
                coverage.is_some_and(|all| clock.seeing.iter().all(|one| all.sees(*one)));
            if would_be_seen && clock.missing_since.is_none() {
                clock.missing_since = Some(now);
                let has_ended = !self.symptoms.contains_key(&clock.finding_id);
                let seconds = clock.critical_seconds().filter(|_| has_ended);
                self.ended
                    .extend(seconds.map(|seconds| (clock.labels.clone(), (now, seconds))));
            }
            self.clocks.push(clock);
        }
        self.shown()
    }

    /// Of several with the same labels, the one that has been critical longest, or else open longest.
    fn shown(&self) -> Causes {
        let mut open = Vec::from_iter(
            self.clocks
                .iter()
                .filter(|clock| clock.missing_since.is_none()),
        );
        let age = |clock: &Clock| {
            [Level::Critical, Level::Warning, Level::Info].map(|level| {
                clock
                    .cause
                    .seconds
                    .get(&level)
                    .map(|seconds| *seconds as u64)
            })
        };
        open.sort_by_key(|clock| age(clock));
        Causes {
            open: (open
                .iter()
                .map(|clock| (clock.labels.clone(), clock.cause.clone())))
            .collect(),
            ended_critical_seconds: (self
                .ended
                .iter()
                .map(|(labels, (_, seconds))| (labels.clone(), *seconds)))
            .collect(),
        }
    }
}

impl Clock {
    fn new(labels: CauseLabels, now: Moment) -> Self {
        Self {
            labels,
            finding_id: String::new(),
            root: None,
            cause: OpenCause::default(),
            seen: now,
            seen_critical: now,
            seeing: Vec::new(),
            missing_since: None,
        }
    }

    fn critical_seconds(&self) -> Option<f64> {
        self.cause.seconds.get(&Level::Critical).copied()
    }

    /// Only the time between two polls that both saw it counts.
    fn see(&mut self, finding: &Finding, application: String, previous: Moment, now: Moment) {
        let elapsed = |seen: Moment| {
            if seen == previous {
                now.seconds_since(previous)
            } else {
                0.0
            }
        };
        let seconds = &mut self.cause.seconds;
        let (lowest, other) = match finding.level {
            Level::Info => (Level::Info, Level::Warning),
            Level::Warning | Level::Critical => (Level::Warning, Level::Info),
        };
        seconds.remove(&other);
        seconds
            .entry(lowest)
            .and_modify(|sum| *sum += elapsed(self.seen))
            .or_default();
        if finding.level == Level::Critical {
            seconds
                .entry(Level::Critical)
                .and_modify(|sum| *sum += elapsed(self.seen_critical))
                .or_default();
            self.seen_critical = now;
        }
        self.seen = now;
        self.finding_id.clone_from(&finding.id);
        self.root = root(finding);
        self.cause.stuck_sessions = finding.involvement.stuck_with_symptoms;
        let culprit = finding
            .culprits
            .first()
            .filter(|_| !finding.kind.is_event());
        self.cause.culprit = culprit.map(|session| Culprit {
            connection_id: session.id.parse().ok(),
            target: session.target.clone(),
            application,
            user: session.user.clone().unwrap_or_default(),
            state: session.state,
        });
    }
}

fn root(finding: &Finding) -> Option<SessionKey> {
    finding.root().map(SessionKey::from)
}

fn collectors(finding: &Finding) -> impl Iterator<Item = Collector> {
    super::of_kind(finding.kind).collectors.iter().copied()
}
