//! InnoDB's waiters, grouped by the record that they queue for.
//!
//! The server pairs each waiter with everyone ahead of it, which is the square of a queue's length. In
//! a long queue, one waiter of each kind is asked about and stands for the rest.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::sample::{Blocker, SessionId, Sessions};
use crate::source::mysql::sessions::transactions::{InnodbTransaction, LockRequest};

/// About what 70 waiters on one row make; the server lists that many pairs in a few milliseconds.
const FEW_PAIRS: usize = 2500;
const MAX_SPOKESMEN: usize = 32;

#[derive(Clone, Copy)]
pub struct Waiter<'a> {
    pub transaction: &'a InnodbTransaction,
    pub request: &'a LockRequest,
}

impl Waiter<'_> {
    pub fn id(&self) -> &SessionId {
        &self.transaction.owner
    }

    /// Least for the one that came first. InnoDB counts whole seconds; within one, the older transaction is the best guess.
    fn arrival(&self) -> (Reverse<u64>, Option<u64>) {
        (
            Reverse(self.request.whole_seconds as u64),
            self.transaction.id.parse().ok(),
        )
    }
}

/// Tablespace, page and slot. The rest of a lock id differs between versions, and between waiters.
pub fn record(lock_id: &str, is_legacy: bool) -> Vec<&str> {
    let parts: Vec<&str> = lock_id.split(':').collect();
    match parts[..] {
        [_, space, page, slot] if is_legacy => vec![space, page, slot],
        [_, .., space, page, slot, _] => vec![space, page, slot],
        _ => vec![lock_id],
    }
}

pub struct Queues<'a>(Vec<Vec<Waiter<'a>>>);

impl<'a> Queues<'a> {
    pub fn new(waiters: impl Iterator<Item = Waiter<'a>>, is_legacy: bool) -> Self {
        let mut by_record: BTreeMap<Vec<&str>, Vec<Waiter<'a>>> = BTreeMap::new();
        for waiter in waiters {
            by_record
                .entry(record(&waiter.request.lock_id, is_legacy))
                .or_default()
                .push(waiter);
        }
        Self(by_record.into_values().collect())
    }

    pub fn waiters(&self) -> impl Iterator<Item = Waiter<'a>> {
        self.0.iter().flatten().copied()
    }

    pub fn are_short(&self) -> bool {
        self.0
            .iter()
            .map(|queue| queue.len() * (queue.len() - 1) / 2)
            .sum::<usize>()
            <= FEW_PAIRS
    }

    /// Waiters on one record that do the same thing to it, and so want the same mode; the longest-waiting
    /// first in each crowd, and the largest crowds first.
    pub fn crowds(&self, sessions: &Sessions) -> Vec<Vec<Waiter<'a>>> {
        let mut crowds: BTreeMap<(usize, &str, bool), Vec<Waiter<'a>>> = BTreeMap::new();
        for (index, queue) in self.0.iter().enumerate() {
            for waiter in queue {
                let statement = sessions
                    .get(waiter.id())
                    .and_then(|session| session.statement.as_ref());
                let kind = (
                    index,
                    waiter.request.operation.as_str(),
                    statement.is_some_and(|text| text.asks_shared_lock()),
                );
                crowds.entry(kind).or_default().push(*waiter);
            }
        }
        let mut crowds: Vec<_> = crowds.into_values().collect();
        for crowd in &mut crowds {
            crowd.sort_by_cached_key(Waiter::arrival);
        }
        // Half the questions go to the largest crowds, the rest to whoever has waited longest: that is where roots are.
        crowds.sort_by_key(|crowd| Reverse(crowd.len()));
        if let Some(rest) = crowds.get_mut(MAX_SPOKESMEN / 2..) {
            rest.sort_by_key(|crowd| crowd.first().map(Waiter::arrival));
        }
        crowds.truncate(MAX_SPOKESMEN);
        crowds
    }

    /// Drops the edges inside each queue whose members all wait for the same holders; they add no root.
    pub fn drop_inner_edges(&self, blockers: &mut HashMap<SessionId, Vec<Blocker>>) {
        for queue in self.0.iter().filter(|queue| queue.len() > 1) {
            let members: BTreeSet<&SessionId> = queue.iter().map(Waiter::id).collect();
            let of = |id: &SessionId| {
                blockers
                    .get(id)
                    .into_iter()
                    .flatten()
                    .map(|blocker| &blocker.id)
            };
            let holders: BTreeSet<BTreeSet<&SessionId>> = members
                .iter()
                .filter(|id| blockers.contains_key(id))
                .map(|id| {
                    of(id)
                        .filter(|blocker| !members.contains(blocker))
                        .collect()
                })
                .collect();
            // Two that both hold the row shared and want it exclusively are a cycle, which must stay visible.
            let is_mutual = |id: &&SessionId| {
                of(id).any(|other| members.contains(other) && of(other).any(|back| back == *id))
            };
            if holders.len() == 1
                && holders.iter().all(|holders| !holders.is_empty())
                && !members.iter().any(is_mutual)
            {
                for id in &members {
                    blockers.entry((*id).clone()).and_modify(|blockers| {
                        blockers.retain(|blocker| !members.contains(&blocker.id))
                    });
                }
            }
        }
    }

    /// Gives each crowd's members the blockers of its first, marked as inferred.
    pub fn spread(
        &self,
        crowds: &[Vec<Waiter<'a>>],
        blockers: &mut HashMap<SessionId, Vec<Blocker>>,
    ) {
        let places: HashMap<&SessionId, (usize, &Waiter<'a>)> = self
            .0
            .iter()
            .enumerate()
            .flat_map(|(index, queue)| {
                queue
                    .iter()
                    .map(move |waiter| (waiter.id(), (index, waiter)))
            })
            .collect();
        let queue_of = |id: &SessionId| places.get(id).map(|(index, _)| *index);
        for crowd in crowds {
            let Some((first, rest)) = crowd.split_first() else {
                continue;
            };
            let Some(known) = blockers.get_mut(first.id()) else {
                continue;
            };
            let members: BTreeSet<&SessionId> = crowd.iter().map(Waiter::id).collect();
            let is_holder = |blocker: &Blocker| queue_of(&blocker.id) != queue_of(first.id());
            // Others in the queue matter only if no holder does, as for a reader behind a waiting writer.
            if known.iter().any(is_holder) {
                known.retain(is_holder);
            } else {
                known.retain(|blocker| !members.contains(&blocker.id));
                // The foremost is ahead of the whole crowd, and leads to the same holders as the rest.
                known.sort_by_key(|blocker| {
                    places.get(&blocker.id).map(|(_, waiter)| waiter.arrival())
                });
                known.truncate(1);
            }
            let inferred: Vec<Blocker> = known
                .iter()
                .map(|blocker| Blocker::inferred(blocker.id.clone()))
                .collect();
            blockers.extend(
                rest.iter()
                    .map(|waiter| (waiter.id().clone(), inferred.clone())),
            );
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_versions_lock_id_gives_the_record() {
        for (lock_id, is_legacy) in [
            ("1321:23:4:3", true),
            ("1403:23:4:3:1404", false),
            ("1403:77:23:4:3:1404", false),
        ] {
            assert_eq!(record(lock_id, is_legacy), ["23", "4", "3"]);
        }
        assert_eq!(
            record("1403:77:1066:1404", false),
            ["1403:77:1066:1404"],
            "a table lock shares no record"
        );
    }
}
