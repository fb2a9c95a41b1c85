//! Who blocks whom on PostgreSQL.
//!
//! `pg_blocking_pids` for every waiter would cost the square of a queue's length. Holders follow from
//! the conflict table instead, and the server is asked only where a queue's order decides the root.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::names::Names;
use super::{Lock, LockTable};
use crate::sample::{Blocker, PostgresMode, SessionId, Wait, WaitAge};
use crate::source::Rows;
use crate::source::postgres::sessions::Backends;

/// From this many waiters in one mode on, one of them may stand for the rest.
const CROWD: usize = 32;

type ByMode<'a> = BTreeMap<PostgresMode, Vec<&'a Lock<'a>>>;

#[derive(Default)]
struct Queue<'a> {
    holders: ByMode<'a>,
    waiters: ByMode<'a>,
}

/// The requests in `by_mode` that conflict with `request`. A parallel query never blocks itself.
fn conflicting<'a>(
    by_mode: &'a ByMode<'a>,
    request: &'a Lock<'a>,
) -> impl Iterator<Item = &'a SessionId> {
    let modes = by_mode
        .iter()
        .filter(|(mode, _)| request.mode.conflicts_with(**mode));
    modes
        .flat_map(|(_, locks)| locks)
        .map(|lock| &lock.owner)
        .filter(|owner| **owner != request.owner)
}

/// A waiter whose place in its queue decides whom it waits for.
struct Undecided<'a> {
    wait_index: usize,
    queue: &'a Queue<'a>,
    request: &'a Lock<'a>,
    /// Whom the server is asked about: the waiter, or the first of its crowd.
    asked_pid: u64,
    is_in_crowd: bool,
}

impl Queue<'_> {
    /// Whether many want `mode`, and wait only because of rivals that all want one other mode. Any rival
    /// that is ahead of the first of them is then ahead of all, and leads to every root.
    fn is_crowd(&self, mode: PostgresMode) -> bool {
        self.waiters.len() == 2
            && self
                .waiters
                .get(&mode)
                .is_some_and(|requests| requests.len() >= CROWD)
            && !self.holders.keys().any(|held| mode.conflicts_with(*held))
            && !mode.conflicts_with(mode)
    }

    /// Whether some waiter that conflicts with `mode` is held up by a lock that `mode` itself could pass.
    /// If not, those ahead in the queue lead to no further root.
    fn order_matters_to(&self, mode: PostgresMode) -> bool {
        let rivals = self
            .waiters
            .keys()
            .filter(|rival| mode.conflicts_with(**rival));
        let passable = || {
            self.holders
                .keys()
                .chain(self.waiters.keys())
                .filter(|other| !mode.conflicts_with(**other))
        };
        rivals.filter(|rival| **rival != mode).any(|rival| {
            passable().any(|other| {
                rival.conflicts_with(*other) && (*other != mode || self.holders.contains_key(other))
            })
        })
    }
}

/// Also gives the pids whose place in their queue matters. Call again with `order`, the server's answer about those.
pub fn resolve(
    table: &LockTable<'_>,
    backends: &Backends,
    names: &Names,
    order: &Rows,
) -> (Vec<Wait>, BTreeSet<u64>) {
    let mut queues: BTreeMap<&str, Queue<'_>> = BTreeMap::new();
    for lock in &table.locks {
        let queue = queues.entry(lock.tag).or_default();
        let side = if lock.granted {
            &mut queue.holders
        } else {
            &mut queue.waiters
        };
        side.entry(lock.mode).or_default().push(lock);
    }

    let statement_seconds = |request: &Lock<'_>| {
        let session = backends.sessions.get(&request.owner);
        // The startup process runs no statement.
        let seconds = session.and_then(|one| one.statement_seconds.or(one.connected_seconds));
        seconds.unwrap_or(0.0)
    };
    let seconds = |request: &Lock<'_>| {
        request
            .wait_seconds()
            .unwrap_or_else(|| statement_seconds(request))
    };
    let mut waits = Vec::new();
    let mut undecided = Vec::new();
    for queue in queues.values() {
        for (mode, requests) in &queue.waiters {
            let order_matters = queue.order_matters_to(*mode);
            let first_of_crowd = requests
                .iter()
                .filter(|_| queue.is_crowd(*mode))
                .max_by(|a, b| seconds(a).total_cmp(&seconds(b)))
                .and_then(|first| first.pid());
            for request in requests {
                let mut blockers: Vec<&SessionId> = conflicting(&queue.holders, request).collect();
                if order_matters || blockers.is_empty() {
                    let mut rivals = conflicting(&queue.waiters, request);
                    match (rivals.next(), rivals.next()) {
                        (None, _) => {}
                        // No holder is in its way, so it can only be behind its one rival.
                        (Some(rival), None) if blockers.is_empty() => blockers.push(rival),
                        _ => undecided.extend(first_of_crowd.or(request.pid()).map(|asked_pid| {
                            Undecided {
                                wait_index: waits.len(),
                                queue,
                                request,
                                asked_pid,
                                is_in_crowd: first_of_crowd.is_some(),
                            }
                        })),
                    }
                }
                waits.push(Wait {
                    waiter: request.owner.clone(),
                    layer: request.layer(),
                    object: table.object(request, backends, names),
                    mode: request.telling_mode(),
                    age: request.wait_seconds().map_or(
                        WaitAge::AtMostSeconds(statement_seconds(request)),
                        WaitAge::Seconds,
                    ),
                    blockers: blockers.into_iter().cloned().map(Blocker::shown).collect(),
                });
            }
        }
    }
    let asked: BTreeSet<u64> = undecided.iter().map(|waiter| waiter.asked_pid).collect();
    let behind: HashSet<(u64, u64)> = order
        .iter()
        .filter_map(|row| row.get("pid").zip(row.get("blocker")))
        .collect();
    for waiter in undecided {
        // By now it may wait for something else, so only rivals in this queue count.
        let ahead = conflicting(&waiter.queue.waiters, waiter.request).filter(|rival| {
            rival
                .connection()
                .is_some_and(|rival| behind.contains(&(waiter.asked_pid, rival)))
        });
        let max = if waiter.is_in_crowd { 1 } else { usize::MAX };
        let blocker = |rival: &SessionId| Blocker {
            inferred: waiter.request.pid() != Some(waiter.asked_pid),
            ..Blocker::shown(rival.clone())
        };
        if let Some(wait) = waits.get_mut(waiter.wait_index) {
            wait.blockers.extend(ahead.take(max).map(blocker));
        }
    }
    (waits, asked)
}
