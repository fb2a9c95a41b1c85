//! `metadata_lock_queue`, `row_lock_queue` and `advisory_lock_queue`: sessions that have waited for one
//! object past `lock_wait`, blamed on the roots of their chains, in whichever layer those end.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;

use super::wait_graph::{Root, Waiter, longest_seconds};
use crate::diagnosis::advice::MAX_ENDED;
use crate::diagnosis::{Context, Output};
use crate::human;
use crate::report::{self, Action, Finding, Kind, Level};
use crate::sample::{Engine, Layer};

/// From this many stuck sessions on, the queue is an outage and not one slow client.
const CRITICAL_WAITERS: usize = 5;

pub fn level_for(stuck_sessions: usize) -> Level {
    if stuck_sessions >= CRITICAL_WAITERS {
        Level::Critical
    } else {
        Level::Warning
    }
}

struct Queue<'a> {
    layer: Layer,
    object: &'a str,
    waiters: Vec<&'a Waiter<'a>>,
}

pub fn observe(context: &Context<'_>, out: &mut Output<'_>) {
    let mut by_object: BTreeMap<(Layer, &str), Vec<&Waiter<'_>>> = BTreeMap::new();
    for waiter in &context.graph.waiters {
        by_object
            .entry((waiter.wait.layer, &waiter.wait.object))
            .or_default()
            .push(waiter);
    }
    let mut queues: Vec<Queue<'_>> = by_object
        .into_iter()
        .filter(|(_, waiters)| {
            longest_seconds(waiters.iter().copied()) >= context.lock_wait_seconds()
        })
        .map(|((layer, object), waiters)| Queue {
            layer,
            object,
            waiters,
        })
        .collect();
    queues.sort_by_key(|queue| Reverse(queue.waiters.len()));
    out.findings
        .extend(queues.iter().map(|queue| finding(context, queue)));
}

fn finding(context: &Context<'_>, queue: &Queue<'_>) -> Finding {
    let graph = context.graph;
    // A table can have brief, harmless waits on other rows beside the stuck ones; their holders are innocent.
    let overdue = || {
        queue
            .waiters
            .iter()
            .filter(|waiter| waiter.seconds >= context.lock_wait_seconds())
    };
    let root_indexes: BTreeSet<usize> = overdue()
        .flat_map(|waiter| &waiter.roots)
        .copied()
        .collect();
    let roots: Vec<&Root<'_>> = root_indexes
        .into_iter()
        .filter_map(|index| graph.roots.get(index))
        .collect();
    let cycles: BTreeSet<usize> = overdue()
        .flat_map(|waiter| &waiter.cycles)
        .copied()
        .collect();
    let in_cycles = cycles
        .iter()
        .filter_map(|index| graph.cycles.get(*index))
        .flat_map(|members| graph.waiters_at(members));
    let culprits = context.culprits(
        roots
            .iter()
            .map(|root| root.session)
            .chain(in_cycles.map(|member| member.session)),
    );

    let (kind, remedy) = kind_and_remedy(queue.layer, context.engine());
    let longest = longest_seconds(queue.waiters.iter().copied());
    let heads: Vec<&Waiter<'_>> = queue
        .waiters
        .iter()
        .copied()
        .filter(|waiter| heads_a_queue(waiter))
        .take(MAX_ENDED)
        .collect();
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
            blame(&roots, &culprits),
        ),
        object: Some(queue.object.to_owned()),
        evidence: json!({
            "layer": queue.layer,
            "waiters": queue.waiters.len(),
            "longest_wait_seconds": human::to_milliseconds(longest),
            "roots": roots.len(),
            "inferred": roots.first().is_some_and(|root| root.inferred),
            "holder_unseen": culprits.is_empty(),
            "queued_behind": context.culprits(heads.iter().map(|head| head.session)),
        }),
        remedy: if culprits.is_empty() {
            UNSEEN_REMEDY
        } else {
            remedy
        }
        .to_owned(),
        actions: actions(context, &heads, &roots),
        culprits,
        ..context.finding(kind, level_for(queue.waiters.len()), queue.object)
    }
}

/// Typically DDL: it has done nothing yet, and its mere request holds others up.
fn heads_a_queue(waiter: &Waiter<'_>) -> bool {
    waiter.blocks_others
        && waiter.wait.layer == Layer::Metadata
        && waiter.wait.mode.is_some_and(|mode| mode.blocks_writes())
}

fn blame(roots: &[&Root<'_>], culprits: &[report::Session]) -> String {
    match (roots, culprits) {
        ([root, others @ ..], [first, ..]) => {
            let doubt = if root.inferred { "probably " } else { "" };
            let others = if others.is_empty() {
                String::new()
            } else {
                format!(" and {}", human::count(others.len(), "other root"))
            };
            format!("{doubt}behind {}{others}", first.introduced())
        }
        (_, [_, ..]) => format!(
            "because of a cycle among sessions {}",
            human::list(culprits.iter().map(|member| &member.id), 5)
        ),
        (_, []) => "behind a holder that cannot be seen".to_owned(),
    }
}

fn actions(context: &Context<'_>, heads: &[&Waiter<'_>], roots: &[&Root<'_>]) -> Vec<Action> {
    let advisor = context.advisor();
    let cancel = |head: &&Waiter<'_>| {
        advisor.cancel(
            head.session,
            "those that queue behind it go on at once, and it can be run again later",
        )
    };
    heads
        .iter()
        .filter_map(cancel)
        .chain(
            roots
                .iter()
                .take(MAX_ENDED)
                .flat_map(|root| advisor.end(root.session)),
        )
        .collect()
}

const UNSEEN_REMEDY: &str = "End no one on a guess. Fix any blind_spot of this target; a lock taken before its instrument was \
    enabled stays unseen, and then the oldest open transaction is the first suspect. Cancelling the longest waiter is safe.";

fn kind_and_remedy(layer: Layer, engine: Engine) -> (Kind, &'static str) {
    match (layer, engine) {
        (Layer::Metadata, Engine::MySql) => (
            Kind::MetadataLockQueue,
            "Cancel the waiting DDL, which is safest, or end the root. Run migrations with SET SESSION lock_wait_timeout = 2 and retry, \
             so that they give way and no queue forms.",
        ),
        (Layer::Metadata, _) => (
            Kind::MetadataLockQueue,
            "Cancel the waiting DDL, which is safest, or end the root. Run migrations with SET lock_timeout = '2s' and retry, \
             so that they give way and no queue forms.",
        ),
        (Layer::Row, _) => (
            Kind::RowLockQueue,
            "Have the root commit, or end it; ending the waiters frees nothing. Keep transactions short, and change contended rows last.",
        ),
        (Layer::Advisory, _) => (
            Kind::AdvisoryLockQueue,
            "Have the root release the lock, or end it. Release advisory locks on every path, errors included, and wait for them with a time limit.",
        ),
    }
}
