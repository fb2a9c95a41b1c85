//! `metadata_lock_queue`, `row_lock_queue` and `advisory_lock_queue`: sessions that have waited for one
//! object past `lock_wait`, blamed on the roots of their chains, in whichever layer those end.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::queue_advice::{Advice, Holder, advise};
use super::stuck;
use super::wait_graph::{Root, Waiter, longest_seconds};
use crate::config::thresholds::LOCK_WAIT;
use crate::diagnosis::context::MAX_CULPRITS;

use crate::diagnosis::{Context, Detector, Diagnosis, LabelBounds, Output};
use crate::human;
use crate::report::{
    self, Blame, Evidence, Finding, Involvement, Kind, Level, Precedence, SessionKey,
};
use crate::sample::{Collector, Layer, SessionId};

pub const METADATA: Diagnosis = Diagnosis {
    kind: Kind::MetadataLockQueue,
    causes: &[],
    thresholds: &[LOCK_WAIT],
    collectors: Collector::ESSENTIAL,
    metrics: &[],
    labels: LabelBounds::Neither,
    prevention: "Give migrations a lock time-out of a second or two and a retry, and run dbtriage preflight before \
        each. Find the code that kept the root's transaction open, and have it commit sooner.",
    detector: || Box::new(Queues(Layer::Metadata)),
};

pub const ROW: Diagnosis = Diagnosis {
    kind: Kind::RowLockQueue,
    prevention: "Make no call to another service inside a transaction, and change contended rows just before the \
        commit. A lock time-out keeps the waiters from using up their pools.",
    detector: || Box::new(Queues(Layer::Row)),
    ..METADATA
};

pub const ADVISORY: Diagnosis = Diagnosis {
    kind: Kind::AdvisoryLockQueue,
    labels: LabelBounds::AdvisoryKey,
    prevention: "Release the lock on every path, errors included, and ask for it with a time limit.",
    detector: || Box::new(Queues(Layer::Advisory)),
    ..METADATA
};

pub struct Queue<'a> {
    pub layer: Layer,
    pub object: &'a str,
    pub waiters: Vec<&'a Waiter<'a>>,
}

struct Queues(Layer);

impl Detector for Queues {
    fn observe(&mut self, context: &Context<'_>, out: &mut Output) {
        let (layer, all) = (self.0, context.graph.waiters.iter());
        let mut by_object: BTreeMap<&str, Vec<&Waiter<'_>>> = BTreeMap::new();
        for one in all.filter(|waiter| waiter.wait.layer == layer) {
            by_object.entry(&one.wait.object).or_default().push(one);
        }
        by_object
            .retain(|_, all| longest_seconds(all.iter().copied()) >= context.lock_wait_seconds());
        let queue = |(object, waiters)| Queue {
            layer,
            object,
            waiters,
        };
        let mut queues: Vec<Queue<'_>> = by_object.into_iter().map(queue).collect();
        queues.sort_by_key(|queue| Reverse(queue.waiters.len()));
        out.findings
            .extend(queues.iter().map(|queue| finding(context, queue)));
    }
}

#[derive(serde::Serialize)]
struct QueueEvidence {
    layer: Layer,
    #[serde(flatten)]
    blame: Blame,
    longest_wait_seconds: f64,
    roots: usize,
    holder_unseen: bool,
    queued_behind: Vec<report::Session>,
}

fn finding<'a>(context: &Context<'a>, queue: &Queue<'a>) -> Finding {
    let graph = context.graph;
    // A table can have brief, harmless waits on other rows beside the stuck ones; their holders are innocent.
    let is_overdue = |waiter: &&&Waiter<'_>| waiter.seconds >= context.lock_wait_seconds();
    let overdue = || queue.waiters.iter().filter(is_overdue);
    let roots = BTreeSet::from_iter(overdue().flat_map(|waiter| &waiter.roots));
    let roots = Vec::from_iter(roots.into_iter().filter_map(|at| graph.roots.get(*at)));
    let cycles = BTreeSet::from_iter(overdue().flat_map(|waiter| &waiter.cycles));
    let cycles = cycles.into_iter().filter_map(|at| graph.cycles.get(*at));
    let in_cycles = cycles.flat_map(|members| graph.waiters_at(members));
    let holders = Vec::from_iter(roots.iter().flat_map(|root| Holder::behind(context, root)));
    let mut culprits = Vec::from_iter(holders.iter().take(MAX_CULPRITS).map(Holder::shown));
    culprits.extend(context.culprits(in_cycles.map(|member| member.session)));
    culprits.truncate(MAX_CULPRITS);

    let kind = match queue.layer {
        Layer::Metadata => Kind::MetadataLockQueue,
        Layer::Row => Kind::RowLockQueue,
        Layer::Advisory => Kind::AdvisoryLockQueue,
    };
    let longest = longest_seconds(queue.waiters.iter().copied());
    let Advice {
        remedy,
        actions,
        heads,
    } = advise(context, queue, &holders, !culprits.is_empty());
    let involvement = involvement(context, queue, &culprits);
    let is_election = (queue.waiters.iter()).all(|waiter| stuck::is_candidate(context, waiter));
    let (level, involvement) = match is_election {
        true => (Level::Info, Involvement::default()),
        false => (stuck::level(context, &involvement.stuck), involvement),
    };
    Finding {
        summary: format!(
            "{} waited {}{} for {}, {}.",
            if queue.waiters.len() == 1 {
                "1 session has".to_owned()
            } else {
                format!("{} sessions have", queue.waiters.len())
            },
            if queue.waiters.len() == 1 {
                ""
            } else {
                "up to "
            },
            human::duration(longest),
            queue.layer.lock_on(queue.object),
            blame(context, &roots, &culprits),
        ),
        object: Some(queue.object.to_owned()),
        evidence: Evidence::of(QueueEvidence {
            layer: queue.layer,
            blame: Blame::new(
                queue.waiters.len(),
                roots.first().is_some_and(|root| root.inferred),
            ),
            longest_wait_seconds: human::to_milliseconds(longest),
            roots: roots.len(),

            holder_unseen: culprits.is_empty(),
            queued_behind: context.culprits(heads.iter().map(|head| head.session)),
        }),
        remedy,
        actions,
        involvement,
        culprits,
        ..context.finding(kind, level, queue.object)
    }
}

/// Those that share their root with an overdue waiter are stuck too, however often they give up and try again.
fn involvement(
    context: &Context<'_>,
    queue: &Queue<'_>,
    culprits: &[report::Session],
) -> Involvement {
    let all = queue.waiters.iter().copied();
    let overdue = all
        .clone()
        .filter(|waiter| waiter.seconds >= context.lock_wait_seconds());
    let ends = BTreeSet::from_iter(
        overdue
            .clone()
            .map(|waiter| (&waiter.roots, &waiter.cycles)),
    );
    let roots = BTreeSet::from_iter(ends.iter().flat_map(|(roots, _)| *roots));
    let is_stuck = |one: &&Waiter<'_>| {
        ends.contains(&(&one.roots, &one.cycles))
            || one.roots.iter().any(|root| roots.contains(root))
    };
    let stuck = stuck::among(context, all.filter(is_stuck));

    let blockers =
        BTreeSet::from_iter(overdue.clone().flat_map(|waiter| waiter.wait.blocker_ids()));
    let is_outside = |id: &&SessionId| {
        (context.graph.waiter(id)).is_none_or(|other| other.wait.object != queue.object)
    };
    let held_by = match culprits {
        [] => blockers
            .iter()
            .copied()
            .filter(is_outside)
            .map(|id| context.key(id))
            .collect(),
        _ => culprits.iter().map(SessionKey::from).collect(),
    };
    let has_unseen_holder = overdue
        .clone()
        .any(|waiter| waiter.wait.blockers.is_empty());
    let precedence = if !stuck.iter().any(|one| one.is_client) {
        Precedence::QueueWithoutClients
    } else if has_unseen_holder || blockers.iter().any(|id| context.graph.waiter(id).is_none()) {
        Precedence::QueueAtRoot
    } else {
        Precedence::QueueBehindQueue
    };
    let mut involvement = Involvement::new(precedence, held_by, stuck);
    // No other finding can account for a holder that is not seen.
    involvement.accounted_min += usize::from(has_unseen_holder);
    involvement
}

fn blame(context: &Context<'_>, roots: &[&Root<'_>], culprits: &[report::Session]) -> String {
    match (roots, culprits) {
        ([root, others @ ..], [first, ..]) => {
            let doubt = if root.inferred { "probably " } else { "" };
            let others = if others.is_empty() {
                String::new()
            } else {
                format!(" and {}", human::count(others.len(), "other root"))
            };
            let primary = Some(&first.target).filter(|name| **name != context.target.name);
            let place = human::optional(primary, |name| format!(" on the primary, {name}"));
            format!("{doubt}behind {}{place}{others}", first.introduced())
        }
        (_, [_, ..]) => format!(
            "because of a cycle among sessions {}",
            human::list(culprits.iter().map(|member| &member.id), 5)
        ),
        (_, []) => "behind a holder that cannot be seen".to_owned(),
    }
}
