//! Times each finding that is no symptom, so that an alert need not wait again.

use std::collections::{BTreeMap, HashMap};

use super::label_budget::Labels;
use crate::report::{CauseLabels, Causes, Culprit, Finding, Kind, Level, OpenCause, SessionKey};
use crate::sample::{Collector, Coverage, Moment};

/// A cause that is back within this time keeps its clock, and one that falls from critical keeps that level. A
/// symptom may outlast its cause by as much before it counts as a cause itself.
const GRACE_SECONDS: f64 = 10.0;
/// A critical spell shorter than this may be one round of clients that time out and try again.
const BRIEF_SECONDS: f64 = 5.0;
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
    has_come_back: bool,
    /// It is missing, yet shown until its grace is over, since it will probably come back.
    lingers: bool,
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
        for gone in self
            .clocks
            .extract_if(.., |clock| !clock.missing_since.is_none_or(is_recent))
        {
            let seconds = gone.critical_seconds().filter(|_| gone.lingers);
            self.ended
                .extend(seconds.map(|seconds| (gone.labels, (now, seconds))));
        }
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
                (clock.labels.0 == finding.kind
                    || is_queue(clock.labels.0) && is_queue(finding.kind))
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
            let mut clock = match place {
                Some(place) => earlier.swap_remove(place),
                None => Clock::new(
                    own_labels(finding, bounded.object, earlier.iter().chain(&self.clocks)),
                    now,
                ),
            };
            if clock.missing_since.take().is_some() {
                clock.has_come_back = true;
                if clock.critical_seconds().is_some() {
                    self.ended.remove(&clock.labels);
                }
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
                let is_brief = clock
                    .critical_seconds()
                    .is_some_and(|seconds| seconds < BRIEF_SECONDS);
                clock.lingers = has_ended && (clock.has_come_back || is_brief);
                let seconds = clock
                    .critical_seconds()
                    .filter(|_| has_ended && !clock.lingers);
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
                .filter(|clock| clock.missing_since.is_none() || clock.lingers),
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
            has_come_back: false,
            lingers: false,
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

/// A cause with stuck sessions must not hide behind another that has its labels, so it gets a number.
fn own_labels<'a>(
    finding: &Finding,
    object: String,
    others: impl Iterator<Item = &'a Clock> + Clone,
) -> CauseLabels {
    let is_taken = |name: &String| {
        let mut open = others.clone().filter(|other| other.missing_since.is_none());
        open.any(|other| other.labels.0 == finding.kind && other.labels.1 == *name)
    };
    let needs_its_own =
        !finding.involvement.stuck.is_empty() && !object.is_empty() && is_taken(&object);
    let mut numbered = (2..).map(|number| format!("{object} ({number})"));
    let own = needs_its_own.then(|| numbered.find(|name| !is_taken(name)));
    (
        finding.kind,
        own.flatten().unwrap_or_else(|| object.clone()),
    )
}

fn is_queue(kind: Kind) -> bool {
    matches!(
        kind,
        Kind::MetadataLockQueue | Kind::RowLockQueue | Kind::AdvisoryLockQueue
    )
}

fn root(finding: &Finding) -> Option<SessionKey> {
    finding.root().map(SessionKey::from)
}

fn collectors(finding: &Finding) -> impl Iterator<Item = Collector> {
    super::of_kind(finding.kind).collectors.iter().copied()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::report::{Involvement, Precedence, Queue, Stuck};
    use crate::sample::SessionId;

    fn queue(kind: Kind, object: &str, root: &str) -> Finding {
        let finding = json!({
            "id": format!("db:{kind}:{object}"), "target": "db", "kind": kind, "level": "critical", "object": object,
            "since": "2027-01-15T08:00:00Z", "summary": "", "evidence": {}, "remedy": "", "actions": [],
            "culprits": [{ "target": "db", "id": root, "state": "idle" }],
        });
        let stuck = Stuck {
            id: SessionId::Connection(9),
            is_client: true,
            queue: Queue::Commit,
            seconds: 3.0,
        };
        Finding {
            involvement: Involvement::new(Precedence::QueueAtRoot, Vec::new(), vec![stuck]),
            ..serde_json::from_value(finding).unwrap()
        }
    }

    /// What is shown after each poll, one a second. `None` is a poll that gets no answer.
    fn shown(polls: impl IntoIterator<Item = Option<Vec<Finding>>>) -> Vec<Causes> {
        let (mut clocks, mut labels) = (CauseClocks::default(), Labels::default());
        let poll = |(second, findings): (u32, Option<Vec<Finding>>)| {
            let now = Moment {
                monotonic_seconds: second.into(),
                ..Moment::default()
            };
            let coverage = findings.as_ref().map(|_| Coverage::default());
            clocks.advance(
                now,
                &findings.unwrap_or_default(),
                coverage.as_ref(),
                &mut labels,
            )
        };
        (1..).zip(polls).map(poll).collect()
    }

    fn open(causes: &Causes) -> Vec<(&str, f64)> {
        let all = causes.open.iter();
        all.map(|((_, object), cause)| (&**object, cause.seconds[&Level::Critical]))
            .collect()
    }

    #[test]
    fn a_root_keeps_its_alert_as_it_moves_and_hides_no_other() {
        let moved = queue(Kind::MetadataLockQueue, "items", "1");
        let polls = [
            vec![queue(Kind::RowLockQueue, "orders", "1")],
            vec![moved.clone()],
            vec![moved, queue(Kind::RowLockQueue, "orders", "2")],
        ];
        let shown = shown(polls.map(Some));
        assert_eq!(open(&shown[1]), [("orders", 1.0)]);
        assert_eq!(open(&shown[2]), [("orders", 2.0), ("orders (2)", 0.0)]);
    }

    #[test]
    fn clients_that_try_again_in_step_are_one_cause_that_ends_once() {
        let poll = |second| {
            Some(Vec::from_iter(
                (second < 20 && second % 5 < 3).then(|| queue(Kind::RowLockQueue, "t", "1")),
            ))
        };
        let shown = shown((0..30).map(poll));
        assert!(
            shown[..28]
                .iter()
                .all(|one| one.open.len() == 1 && one.ended_critical_seconds.is_empty())
        );
        assert!(shown[29].open.is_empty());
        assert_eq!(
            Vec::from_iter(shown[29].ended_critical_seconds.values()),
            [&8.0]
        );
    }

    #[test]
    fn it_stands_still_while_unseen_and_ends_as_soon_as_it_is_seen_gone() {
        let polls = std::iter::repeat_n(Some(vec![queue(Kind::RowLockQueue, "t", "1")]), 9);
        let shown = shown(polls.chain(vec![None; 60]).chain([Some(Vec::new())]));
        assert_eq!(open(&shown[68]), [("t", 8.0)]);
        assert!(shown[69].open.is_empty() && shown[69].ended_critical_seconds.len() == 1);
    }
}
