//! The wait graph at one moment, cut down to a size that can be kept.

use std::collections::{HashMap, HashSet, VecDeque};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::human;
use crate::report::{Edge, Locks, Session};
use crate::sample::Layer;

const MAX_SESSIONS: usize = 60;
const MAX_WAITS: usize = 3 * MAX_SESSIONS;
/// Leaves room for those who wait behind a crowd of roots.
const MAX_TOPS: usize = MAX_SESSIONS / 3;
const MAX_STATEMENT_CHARACTERS: usize = 500;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Snapshot {
    #[serde(with = "humantime_serde")]
    pub at: SystemTime,
    pub locks: Locks,
    pub sessions_left_out: usize,
}

impl Snapshot {
    pub fn new(at: SystemTime, locks: &Locks) -> Self {
        let mut kept = only(locks, &nearest_the_top(locks));
        kept.sessions.iter_mut().for_each(shorten_statements);
        kept.waits = bounded(kept.waits.iter());
        Self {
            at,
            sessions_left_out: locks.sessions.len().saturating_sub(kept.sessions.len()),
            locks: kept,
        }
    }

    /// Only these waits, each a waiter, a layer and an object, and the chains from them to their roots.
    pub(super) fn above(
        at: SystemTime,
        locks: &Locks,
        is_own: impl Fn(&str, Layer, &str) -> bool,
    ) -> Self {
        let mut blockers_of: HashMap<&str, Vec<&str>> = HashMap::new();
        for edge in &locks.waits {
            blockers_of
                .entry(&edge.waiter)
                .or_default()
                .push(&edge.blocker);
        }
        let seen = locks
            .waits
            .iter()
            .map(|edge| (&*edge.waiter, edge.layer, &*edge.object));
        let unseen = locks
            .unseen_holders
            .iter()
            .map(|wait| (&*wait.waiter, wait.layer, &*wait.object));
        let own_waits = seen
            .chain(unseen)
            .filter(|(id, layer, object)| is_own(id, *layer, object));
        let mut next = Vec::from_iter(own_waits.map(|(id, ..)| id));
        let mut own = HashSet::new();
        while let Some(id) = next.pop() {
            if own.insert(id) {
                next.extend(blockers_of.get(id).into_iter().flatten());
            }
        }
        Self::new(at, &only(locks, &own))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.locks.sessions.is_empty()
    }

    /// Whether only ages and statements differ.
    pub(super) fn has_shape_of(&self, other: &Self) -> bool {
        self.locks.waits == other.locks.waits
            && self.locks.unseen_holders == other.locks.unseen_holders
            && self.sessions_left_out == other.sessions_left_out
    }
}

fn only(locks: &Locks, kept: &HashSet<&str>) -> Locks {
    let is_kept = |id: &str| kept.contains(id);
    let kept_of = |ids: &Vec<String>| Vec::from_iter(ids.iter().filter(|id| is_kept(id)).cloned());
    Locks {
        waits: (locks
            .waits
            .iter()
            .filter(|edge| is_kept(&edge.waiter) && is_kept(&edge.blocker)))
        .cloned()
        .collect(),
        roots: kept_of(&locks.roots),
        cycles: (locks.cycles.iter().map(kept_of))
            .filter(|members| !members.is_empty())
            .collect(),
        unseen_holders: (locks
            .unseen_holders
            .iter()
            .filter(|wait| is_kept(&wait.waiter)))
        .cloned()
        .collect(),
        complete: locks.complete,
        sessions: (locks.sessions.iter().filter(|session| is_kept(&session.id)))
            .cloned()
            .collect(),
    }
}

pub(super) fn shorten_statements(session: &mut Session) {
    for text in (session.statement.iter_mut()).chain(&mut session.lock_statement) {
        *text = human::shortened(text, MAX_STATEMENT_CHARACTERS);
    }
}

/// Walks down from the roots, blockers before those who only wait, so that what is kept hangs together.
fn nearest_the_top(locks: &Locks) -> HashSet<&str> {
    if locks.sessions.len() <= MAX_SESSIONS {
        let ids = locks.sessions.iter().map(|session| session.id.as_str());
        return ids.collect();
    }
    let mut waiters_of: HashMap<&str, Vec<&str>> = HashMap::new();
    for edge in &locks.waits {
        (waiters_of.entry(&edge.blocker).or_default()).push(&edge.waiter);
    }
    let tops = (locks.roots.iter().take(MAX_TOPS))
        .chain(locks.cycles.iter().flatten().take(MAX_TOPS))
        .chain((locks.unseen_holders.iter().take(MAX_TOPS)).map(|wait| &wait.waiter));
    let mut blockers: VecDeque<&str> = tops.map(String::as_str).collect();
    let mut leaves = VecDeque::new();
    let mut kept = HashSet::new();
    while kept.len() < MAX_SESSIONS
        && let Some(id) = blockers.pop_front().or_else(|| leaves.pop_front())
    {
        if !kept.insert(id) {
            continue;
        }
        for &waiter in waiters_of.get(id).into_iter().flatten() {
            if waiters_of.contains_key(waiter) {
                blockers.push_back(waiter);
            } else {
                leaves.push_back(waiter);
            }
        }
    }
    kept
}

/// Many waiters times many holders is too many edges. Each session's first edge, in and out, stays.
fn bounded<'a>(waits: impl Iterator<Item = &'a Edge>) -> Vec<Edge> {
    let (mut waiters, mut blockers) = (HashSet::new(), HashSet::new());
    let (needed, spare): (Vec<&Edge>, Vec<&Edge>) =
        waits.partition(|edge| waiters.insert(&edge.waiter) | blockers.insert(&edge.blocker));
    let kept = needed.into_iter().chain(spare).take(MAX_WAITS);
    kept.cloned().collect()
}
