//! Who blocks whom among metadata locks, by the server's own compatibility rules.

use std::collections::BTreeMap;

use super::metadata_locks::{Key, MetadataLocks, Queue, Request, mode_while_copying};
use super::rules::{BackupType, LockType};
use crate::sample::{
    Blocker, Layer, LockMode, MetadataMode, Session, SessionId, SessionState, Wait,
};
use crate::source::mysql::sessions::Threads;
use crate::source::mysql::sessions::details::LockEvents;

/// A request that is in the way, and whether that is a guess.
type Obstacle<'a> = (&'a Request, bool);

type Suspicion<'a> = &'a dyn Fn(&Request, &Session) -> bool;

pub fn resolve(
    locks: &MetadataLocks,
    threads: &Threads,
    readers_may_overtake: bool,
    events: &mut LockEvents,
) -> Vec<Wait> {
    let mut waits = Vec::new();
    for (key, queue) in locks
        .queues
        .iter()
        .filter(|(_, queue)| !queue.pending.is_empty())
    {
        let object = key.object();
        // Worked out once for each type, so a crowd of readers costs no more than its size.
        let mut obstacles_by_type: BTreeMap<LockType, Vec<Obstacle<'_>>> = BTreeMap::new();
        for request in &queue.pending {
            let Some(waiter) = &request.owner else {
                continue;
            };
            let is_another = |(other, _): &Obstacle<'_>| other.owner.as_ref() != Some(waiter);
            let known = obstacles_by_type
                .entry(request.lock_type)
                .or_insert_with(|| {
                    obstacles(key, queue, request.lock_type, threads, readers_may_overtake)
                });
            let mut in_the_way: Vec<Obstacle<'_>> =
                known.iter().copied().filter(is_another).collect();
            if in_the_way.is_empty() {
                in_the_way = likely_upgraded(queue, waiter, threads);
            }
            // A request whose owner the server does not show stands for whoever holds that request up.
            let ownerless = queue.pending.iter().filter(|other| {
                other.owner.is_none() && request.lock_type.yields_to(other.lock_type)
            });
            for hidden in ownerless {
                let holders = queue
                    .granted
                    .iter()
                    .filter(|held| hidden.lock_type.conflicts_with(held.lock_type));
                in_the_way.extend(holders.map(|held| (held, true)).filter(is_another));
            }
            let mut blockers = Vec::with_capacity(in_the_way.len());
            for (obstacle, is_guess) in in_the_way {
                if let Some(id) = &obstacle.owner {
                    events.note(id, obstacle.event_id);
                    blockers.push(Blocker {
                        inferred: is_guess || obstacle.owner_is_guessed,
                        ..Blocker::shown(id.clone())
                    });
                }
            }
            let mode = match request.lock_type {
                LockType::Plain(mode) if key.layer() == Layer::Metadata => {
                    Some(LockMode::Metadata(mode))
                }
                _ => None,
            };
            waits.push(Wait {
                waiter: waiter.clone(),
                layer: key.layer(),
                object: object.clone(),
                mode,
                age: threads.wait_age(waiter),
                blockers,
            });
        }
    }
    waits
}

fn owner<'a>(request: &Request, threads: &'a Threads) -> Option<&'a Session> {
    threads.sessions.get(request.owner.as_ref()?)
}

fn obstacles<'a>(
    key: &Key,
    queue: &'a Queue,
    wanted: LockType,
    threads: &Threads,
    readers_may_overtake: bool,
) -> Vec<Obstacle<'a>> {
    let granted = queue.granted.iter().filter_map(|held| {
        if wanted.conflicts_with(held.lock_type) {
            return Some((held, false));
        }
        let real = mode_while_copying(key, held, owner(held, threads)?)?;
        wanted
            .conflicts_with(LockType::Plain(real))
            .then_some((held, true))
    });
    let pending = queue
        .pending
        .iter()
        .filter(|other| wanted.yields_to(other.lock_type))
        .map(|other| (other, readers_may_overtake));
    granted.chain(pending).collect()
}

/// Before MySQL 9, and on MariaDB, an upgraded lock keeps the type that it was first taken with. So when
/// the rules explain nothing, the blocker is a holder of a type that gets upgraded.
fn likely_upgraded<'a>(
    queue: &'a Queue,
    waiter: &SessionId,
    threads: &Threads,
) -> Vec<Obstacle<'a>> {
    let shown_as = |held: &Request, mode| held.lock_type == LockType::Plain(mode);
    let suspicions: [Suspicion<'_>; 5] = [
        &|held, _| held.lock_type.hides_upgrades(),
        // The last step of MariaDB's FLUSH TABLES WITH READ LOCK or BACKUP STAGE waits for commits under way.
        &|held, _| held.lock_type == LockType::Backup(BackupType::Commit),
        // CREATE TABLE.
        &|held, session| shown_as(held, MetadataMode::Shared) && session.state.is_running(),
        // MariaDB's LOCK TABLES ... READ, which outlasts its statement with no transaction open.
        &|held, session| {
            shown_as(held, MetadataMode::SharedRead) && session.state == SessionState::Idle
        },
        // The same, while its session runs something that has not touched a row.
        &|held, session| {
            shown_as(held, MetadataMode::SharedRead)
                && session.transaction.is_none()
                && !queue
                    .pending
                    .iter()
                    .any(|request| request.owner == held.owner)
        },
    ];
    let others = || {
        queue
            .granted
            .iter()
            .filter(|held| held.owner.as_ref() != Some(waiter))
    };
    let suspects = |is_suspect: Suspicion<'_>| -> Vec<Obstacle<'a>> {
        others()
            .filter(|held| owner(held, threads).is_some_and(|session| is_suspect(held, session)))
            .map(|held| (held, true))
            .collect()
    };
    suspicions
        .into_iter()
        .map(suspects)
        .find(|suspects| !suspects.is_empty())
        .unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::source::Rows;

    #[test]
    fn a_request_of_a_thread_that_is_not_listed_stands_for_its_holder() {
        let list = Rows::from_table(
            "thread_id | id | user | command\n41 | 1 | app | Sleep\n43 | 3 | app | Query",
        );
        let threads = Threads::of_list(&list, &Rows::default(), &Default::default());
        let locks = Rows::from_table(
            "object_type | object_schema      | object_name    | lock_type   | lock_status | owner_thread_id
             TABLE       | performance_schema | metadata_locks | SHARED_READ | GRANTED     | 9
             TABLE       | shop               | orders         | SHARED_READ | GRANTED     | 41
             TABLE       | shop               | orders         | EXCLUSIVE   | PENDING     | 42
             TABLE       | shop               | orders         | SHARED_READ | PENDING     | 43",
);
        let locks = MetadataLocks::new(locks.iter(), &threads).unwrap();
        let waits = resolve(&locks, &threads, false, &mut LockEvents::default());
        assert_eq!(waits.len(), 1);
        assert_eq!(
            waits[0].blockers,
            [Blocker::inferred(SessionId::Connection(1))]
        );
    }
}
