//! Waits for a table to be closed. They have no pending lock, so every edge here is inferred.
//!
//! The blocker is whoever has had the table open since before the wait, never the FLUSH: once the old
//! version is marked, ending the FLUSH frees no one.

use std::collections::{BTreeMap, BTreeSet};

use super::metadata_locks::MetadataLocks;
use crate::sample::{Blocker, Layer, Session, SessionId, UNKNOWN_OBJECT, Wait};
use crate::source::Rows;
use crate::source::mysql::sessions::{Stall, Threads};
use crate::sql_text::{StatementText, Verb};

type UsersByTable = BTreeMap<String, BTreeSet<SessionId>>;

/// No one can open a table while an old version of it is in use, so its users are all in the way, or none is.
#[derive(Default)]
struct OpenTable {
    users: BTreeSet<SessionId>,
    /// Since the first of them opened it.
    seconds: f64,
}

pub fn resolve(threads: &Threads, locks: &MetadataLocks, handles: &Rows) -> Vec<Wait> {
    if !threads.any_awaits_open_tables() {
        return Vec::new();
    }
    let lock_holders: UsersByTable = locks
        .tables()
        .map(|(key, queue)| {
            (
                key.object(),
                queue
                    .granted
                    .iter()
                    .filter_map(|request| request.owner.clone())
                    .collect(),
            )
        })
        .collect();
    let mut oldest_first = Vec::from_iter(open_tables(threads, &lock_holders, handles));
    oldest_first.sort_by(|(_, a), (_, b)| b.seconds.total_cmp(&a.seconds));

    let wait = |waiter: &Session| {
        let mut needed = oldest_first
            .iter()
            .filter(|(table, _)| needs_closed(waiter, table, &lock_holders));
        // Of the tables that it needs, the one that has been open longest is an old version if any is.
        let oldest = needed.next();
        // A FLUSH waits for several at once. Its own age is known only to the second.
        let flush_seconds = flush(waiter).and(waiter.statement_seconds);
        let others = needed.take_while(|(_, open)| {
            flush_seconds.is_some_and(|seconds| open.seconds >= seconds + 1.0)
        });
        Wait {
            waiter: waiter.id.clone(),
            layer: Layer::Metadata,
            object: oldest.map_or(UNKNOWN_OBJECT, |(table, _)| table).to_owned(),
            mode: None,
            age: threads.wait_age(&waiter.id),
            blockers: oldest
                .into_iter()
                .chain(others)
                .flat_map(|(_, open)| &open.users)
                .cloned()
                .map(Blocker::inferred)
                .collect(),
        }
    };
    threads
        .sessions
        .iter()
        .filter(|session| is_stalled(threads, &session.id))
        .map(wait)
        .collect()
}

fn is_stalled(threads: &Threads, id: &SessionId) -> bool {
    threads.stalls.get(id) == Some(&Stall::OpenTable)
}

fn open_tables(
    threads: &Threads,
    lock_holders: &UsersByTable,
    handles: &Rows,
) -> BTreeMap<String, OpenTable> {
    let mut tables: BTreeMap<String, OpenTable> = BTreeMap::new();
    let mut add = |table: String, user: &Session, seconds: Option<f64>| {
        if !is_stalled(threads, &user.id) {
            let open = tables.entry(table).or_default();
            open.users.insert(user.id.clone());
            open.seconds = open
                .seconds
                .max(seconds.or(user.statement_seconds).unwrap_or(f64::INFINITY));
        }
    };
    for row in handles.iter() {
        let user = row
            .get("owner_thread_id")
            .and_then(|thread| threads.session_of(thread));
        if let Some(user) = user.and_then(|id| threads.sessions.get(&id)) {
            let table = format!("{}.{}", row.text("object_schema"), row.text("object_name"));
            // Negative if the server's timer has wrapped since.
            add(
                table,
                user,
                row.get("seconds").filter(|seconds| *seconds >= 0.0),
            );
        }
    }
    if handles.is_empty() {
        // Where handles are not tracked, a running statement with a lock on the table is the best sign.
        for (table, holders) in lock_holders {
            let holders = holders.iter().filter_map(|id| threads.sessions.get(id));
            for user in holders.filter(|holder| holder.state.is_running()) {
                add(table.clone(), user, None);
            }
        }
    }
    tables
}

fn flush(waiter: &Session) -> Option<&StatementText> {
    waiter
        .statement
        .as_ref()
        .filter(|text| text.verb() == Verb::Flush)
}

fn needs_closed(waiter: &Session, table: &str, lock_holders: &UsersByTable) -> bool {
    match flush(waiter) {
        Some(flush) => {
            flush.flushes_every_table()
                || table
                    .split_once('.')
                    .is_some_and(|(_, name)| flush.mentions(name))
        }
        None => lock_holders
            .get(table)
            .is_some_and(|holders| holders.contains(&waiter.id)),
    }
}
