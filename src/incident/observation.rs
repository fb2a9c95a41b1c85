//! What is worth keeping of one report. Its size does not grow with the server's.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::snapshot::shorten_statements;
use super::timeline::{QueueLength, Scope};
use super::{Point, Snapshot, Waiters};
use crate::report::{Finding, Level, Occurred, Queue, Report, SessionKey, Stuck};
use crate::sample::{Collector, SessionState};

/// Of one poll, and so of the minute before an incident.
const MAX_QUEUES: usize = 50;

#[derive(Clone, Debug)]
pub struct Observation {
    /// Of the whole target, with `queues` in place of the numbers of waiters.
    pub point: Point,
    pub monotonic_seconds: f64,
    /// Of the whole target. `None` if the poll got no answer.
    pub snapshot: Option<Arc<Snapshot>>,
    pub troubles: Vec<Trouble>,
    pub blind: BTreeSet<Collector>,
}

/// A finding of level warning or worse, together with the others of its kind that have its root.
#[derive(Clone, Debug)]
pub struct Trouble {
    /// The worst of them, without its actions.
    pub finding: Finding,
    pub finding_ids: Vec<String>,
    pub root: Option<SessionKey>,
    pub objects: BTreeSet<String>,
    pub occurred: Option<Occurred>,
    pub scope: Scope,
    pub point: Point,
    pub snapshot: Arc<Snapshot>,
}

impl Observation {
    pub fn new(report: &Report, monotonic_seconds: f64) -> Self {
        let sample = report.sample.as_ref().ok();
        let coverage = sample.iter().flat_map(|sample| sample.coverage.iter());
        let is_pooler = sample.is_some_and(|sample| sample.pooler.is_some());
        let point = Point {
            up: sample.is_some(),
            waiters: Waiters::none_in(report.measures.layers.keys().copied(), is_pooler),
            connections_used: sample.and_then(|sample| sample.connections_used),
            queues: lengths(all_waits(report))
                .into_iter()
                .take(MAX_QUEUES)
                .collect(),
            ..Point::unseen(report.polled)
        };
        let mut groups: Vec<Vec<&Finding>> = Vec::new();
        for finding in report
            .findings
            .iter()
            .filter(|finding| finding.level >= Level::Warning)
        {
            let root = finding.root().map(SessionKey::from);
            let is_like = |other: &&Finding| {
                other.kind == finding.kind
                    && root.is_some()
                    && other.root().map(SessionKey::from) == root
            };
            match groups
                .iter_mut()
                .find(|group| group.first().is_some_and(is_like))
            {
                Some(group) => group.push(finding),
                None => groups.push(vec![finding]),
            }
        }
        Self {
            troubles: groups
                .iter()
                .filter_map(|group| Trouble::new(report, &point, group))
                .collect(),
            point,
            monotonic_seconds,
            snapshot: sample.map(|_| Arc::new(Snapshot::new(report.polled, &report.locks))),
            blind: coverage
                .filter_map(|(collector, gap)| gap.map(|_| collector))
                .collect(),
        }
    }
}

impl Trouble {
    fn new(report: &Report, whole: &Point, findings: &[&Finding]) -> Option<Self> {
        let worst = *findings.first()?;
        let stuck = findings
            .iter()
            .flat_map(|finding| &finding.involvement.stuck);
        let stuck: BTreeMap<String, &Stuck> = stuck.map(|one| (one.id.to_string(), one)).collect();
        let snapshot = Snapshot::above(report.polled, &report.locks, |id, _, _| {
            stuck.contains_key(id)
        });
        let queues = lengths(stuck.values().map(|one| (one.queue.clone(), one.seconds)));
        let scope = Scope {
            queues: queues
                .iter()
                .take(MAX_QUEUES)
                .map(|length| length.queue.clone())
                .collect(),
            sessions: snapshot
                .locks
                .sessions
                .iter()
                .map(|one| one.id.clone())
                .collect(),
        };
        let locked = queues.iter().filter_map(|length| match &length.queue {
            Queue::Lock(_, object) if worst.root().is_some() => Some(object.to_string()),
            _ => None,
        });
        let mut finding = Finding {
            actions: Vec::new(),
            involvement: Default::default(),
            ..worst.clone()
        };
        (finding.culprits.iter_mut().skip(1)).for_each(shorten_statements);
        Some(Self {
            finding,
            finding_ids: findings.iter().map(|one| one.id.clone()).collect(),
            root: worst.root().map(SessionKey::from),
            objects: locked
                .chain(
                    worst
                        .object
                        .clone()
                        .filter(|object| object != crate::report::OTHER),
                )
                .collect(),
            occurred: worst.involvement.occurred.clone(),
            point: whole.counting(&scope, &queues),
            scope,
            snapshot: Arc::new(snapshot),
        })
    }
}

/// Each waiting session's queue, and how long it has waited.
fn all_waits(report: &Report) -> impl Iterator<Item = (Queue, f64)> {
    let shown = report.locks.sessions.iter();
    let seconds: BTreeMap<&str, f64> = shown
        .filter_map(|one| Some((&*one.id, one.wait_seconds?)))
        .collect();
    let sample = report.sample.iter();
    let for_locks = sample
        .clone()
        .flat_map(|sample| &sample.waits)
        .map(move |wait| {
            let waited = seconds.get(wait.waiter.to_string().as_str()).copied();
            (
                Queue::Lock(wait.layer, wait.object.as_str().into()),
                waited.unwrap_or(0.0),
            )
        });
    let others = sample.flat_map(|sample| {
        sample.sessions.iter().filter_map(|session| {
            let queue = match session.state {
                SessionState::Committing => Queue::Commit,
                SessionState::Waiting if sample.pooler.is_some() => {
                    Queue::Pooler(session.database.clone(), session.user.clone())
                }
                _ => return None,
            };
            Some((queue, session.statement_seconds.unwrap_or(0.0)))
        })
    });
    for_locks.chain(others)
}

/// The longest first.
fn lengths(waits: impl Iterator<Item = (Queue, f64)>) -> Vec<QueueLength> {
    let mut sums: BTreeMap<Queue, (u32, f64)> = BTreeMap::new();
    for (queue, seconds) in waits {
        let (waiters, longest) = sums.entry(queue).or_default();
        (*waiters, *longest) = (waiters.saturating_add(1), seconds.max(*longest));
    }
    let length = |(queue, (waiters, longest_wait_seconds))| QueueLength {
        queue,
        waiters,
        longest_wait_seconds,
    };
    let mut lengths = Vec::from_iter(sums.into_iter().map(length));
    lengths.sort_by_key(|length| std::cmp::Reverse(length.waiters));
    lengths
}
