//! Reads `metadata_locks` whole while it is small. Of a large one it reads only what the waits need, at its pace.

use std::collections::BTreeSet;
use std::time::Duration;

use tokio::time::Instant;

use super::metadata_locks::MetadataLocks;
use super::{metadata_waits, table_flushes};
use crate::sample::{Gap, Outage, Session, SessionId, Wait};
use crate::source::mysql::Poll;
use crate::source::mysql::sessions::Threads;
use crate::source::mysql::sessions::details::LockEvents;
use crate::source::mysql::sessions::transactions::InnodbTransactions;
use crate::source::schedule::known_waits::Trust;
use crate::source::schedule::lock_memory::{LockMemory, brief_seconds};
use crate::source::schedule::lock_pace::Need;
use crate::source::schedule::old_transactions::{self, KnownTableLocks};
use crate::source::{BatchResults, Query, ReadError, Row, Rows, Sql, query};

pub const METADATA_LOCKS: Query = query!("mysql/poll/metadata_locks");
const ON_OBJECT: Query = query!("mysql/poll/metadata_locks_on");
const OF_THREADS: Query = query!("mysql/poll/metadata_locks_of");
const OPEN_TABLES: Query = query!("mysql/poll/open_tables");

/// The table is large past this many rows, and this many more for each session.
const FEW_LOCKS: usize = 1000;
const FEW_LOCKS_EACH: usize = 4;
const STAYS_LARGE_FOR: Duration = Duration::from_secs(60);
/// Each look-up in the index walks all locks, so past this many one scan is cheaper.
const MAX_INDEX_LOOKUPS: usize = 8;

pub fn first_rows(most: usize) -> Query {
    rows_where(Sql::constant("TRUE"), most)
}

fn rows_where(wanted: Sql, most: usize) -> Query {
    METADATA_LOCKS.bind("wanted", wanted).bind("most", most)
}

/// What one poll has seen before it turns to the metadata locks.
pub struct Scene<'a> {
    pub threads: &'a mut Threads,
    pub innodb: &'a InnodbTransactions,
    /// Those of every layer, if they are worth a read.
    pub waits: &'a [Wait],
    /// Rows are waited for, but InnoDB's list cannot say by whom. The waiters' metadata locks will name the table.
    pub has_unlisted_waits: bool,
}

#[derive(Default)]
pub struct MetadataReader {
    found_large_at: Option<Instant>,
    /// Who waited, in any layer, when a large table was last read.
    waiters: BTreeSet<SessionId>,
    known_table_locks: KnownTableLocks,
}

/// Some of the table's rows.
#[derive(Default)]
struct Reading {
    /// Every request on some objects, or on all.
    queues: Rows,
    /// Some sessions' locks on tables.
    holdings: Vec<Rows>,
    /// Those whose locks on tables are all there, unless that is everyone.
    complete_for: Option<BTreeSet<SessionId>>,
    open_tables: Rows,
}

impl MetadataReader {
    /// `Ok(None)` if the server does not record its locks.
    pub async fn read(
        &mut self,
        poll: &mut Poll<'_>,
        scene: &mut Scene<'_>,
        memory: &mut LockMemory,
        events: &mut LockEvents,
    ) -> Result<Result<Option<Vec<Wait>>, Gap>, Outage> {
        let sessions = &mut scene.threads.sessions;
        if scene.waits.is_empty()
            && !scene.has_unlisted_waits
            && !self.known_table_locks.is_due(sessions, poll.target)
        {
            self.known_table_locks.recall(sessions);
            return Ok(Ok(Some(Vec::new())));
        }
        let asked_at = Instant::now();
        let mut whole = None;
        if self
            .found_large_at
            .is_none_or(|at| at.elapsed() >= STAYS_LARGE_FOR)
        {
            let most = few_locks(scene);
            let (mut results, open_tables) =
                read_with_sessions(poll, scene, vec![first_rows(most)]).await?;
            match results.rows(&METADATA_LOCKS) {
                Ok(rows) if rows.iter().len() == most => self.found_large_at = Some(asked_at),
                rows => {
                    whole = Some(rows.map(|queues| Reading {
                        queues,
                        open_tables,
                        ..Reading::default()
                    }))
                }
            }
        }
        let reading = match whole {
            Some(reading) => reading,
            None => {
                let threads = &mut *scene.threads;
                let waits = memory.known.recall(
                    threads.waits_without_holders(),
                    &threads.sessions,
                    Trust::Unmoved,
                );
                let has_newcomers = scene
                    .waits
                    .iter()
                    .any(|wait| !self.waiters.contains(&wait.waiter));
                let need = Need::of(
                    !scene.waits.is_empty()
                        && (has_newcomers || memory.known.lack_some_of(&waits, &threads.sessions)),
                );
                if !memory.pace.allows(need) {
                    memory.known.recall_holdings(&mut threads.sessions);
                    self.known_table_locks.recall(&mut threads.sessions);
                    let progress = Vec::from_iter(threads.progress_query());
                    threads.record_progress(&mut poll.connection.read(&progress).await?);
                    return Ok(Ok(Some(if scene.waits.is_empty() {
                        Vec::new()
                    } else {
                        waits
                    })));
                }
                self.waiters = scene.waits.iter().map(|wait| wait.waiter.clone()).collect();
                let began = Instant::now();
                let reading = read_what_matters(poll, scene, &self.waiters).await?;
                memory.pace.pay(need, began.elapsed().as_secs_f64());
                reading
            }
        };
        let reading = match reading {
            Ok(reading) => reading,
            Err(error) => return Ok(Err(error.into())),
        };
        let threads = &mut *scene.threads;
        let whole_queues = BTreeSet::from_iter(
            reading
                .queues
                .iter()
                .filter(|_| !reading.holdings.is_empty())
                .map(object),
        );
        let others = reading
            .holdings
            .iter()
            .flat_map(Rows::iter)
            .filter(|row| !whole_queues.contains(&object(*row)));
        let Some(locks) = MetadataLocks::new(reading.queues.iter().chain(others), threads) else {
            return Ok(Ok(None));
        };
        let mut waits = metadata_waits::resolve(
            &locks,
            threads,
            poll.capabilities.lets_readers_overtake,
            events,
        );
        waits.extend(table_flushes::resolve(
            threads,
            &locks,
            &reading.open_tables,
        ));
        locks.describe_holders(&mut threads.sessions);
        if let Some(complete_for) = &reading.complete_for {
            let others = threads
                .sessions
                .iter_mut()
                .filter(|one| !complete_for.contains(&one.id));
            others.for_each(|session| session.table_locks = None);
        }
        self.known_table_locks
            .remember(&threads.sessions, poll.target);
        memory
            .known
            .remember(&waits, &threads.sessions, [asked_at, Instant::now()], false);
        Ok(Ok(Some(waits)))
    }
}

fn few_locks(scene: &Scene<'_>) -> usize {
    FEW_LOCKS + FEW_LOCKS_EACH * scene.threads.sessions.iter().len()
}

fn object(row: Row<'_>) -> [Option<&str>; 3] {
    ["object_type", "object_schema", "object_name"].map(|column| row.optional_text(column))
}

/// Sessions are read again after the locks, so that every holder is among them. Also gives who has which table open.
async fn read_with_sessions(
    poll: &mut Poll<'_>,
    scene: &mut Scene<'_>,
    mut batch: Vec<Query>,
) -> Result<(BatchResults, Rows), Outage> {
    batch.extend(Threads::queries(poll.capabilities, poll.target, &poll.own));
    batch.extend(
        scene
            .threads
            .any_awaits_open_tables()
            .then_some(OPEN_TABLES),
    );
    batch.extend(scene.threads.progress_query());
    let mut results = poll.connection.read(&batch).await?;
    if let Ok(later) = Threads::new(&mut results, &poll.own) {
        *scene.threads = later;
        scene.innodb.describe(&mut scene.threads.sessions);
    }
    scene.threads.record_progress(&mut results);
    let open_tables = results.rows(&OPEN_TABLES).unwrap_or_default();
    Ok((results, open_tables))
}

/// Every request on the objects that are waited for, and the tables of the waiters and of those that may be to blame.
async fn read_what_matters(
    poll: &mut Poll<'_>,
    scene: &mut Scene<'_>,
    waiters: &BTreeSet<SessionId>,
) -> Result<Result<Reading, ReadError>, Outage> {
    let threads = &*scene.threads;
    let of = |ids: &BTreeSet<SessionId>, some, most| {
        let owner = if ids.len() > MAX_INDEX_LOOKUPS {
            "owner_thread_id + 0"
        } else {
            "owner_thread_id"
        };
        let wanted = OF_THREADS
            .bind("owner", Sql::constant(owner))
            .bind("some", Sql::constant(some));
        rows_where(
            wanted
                .bind_ids("threads", ids.iter().filter_map(|id| threads.thread_of(id)))
                .into_fragment(),
            most,
        )
    };
    let stalled = BTreeSet::from_iter(threads.stalls.keys().cloned());
    let pending = Vec::from_iter(
        (!stalled.is_empty()).then(|| of(&stalled, "lock_status = 'PENDING'", usize::MAX)),
    );
    let pending = match poll.connection.read(&pending).await?.rows(&METADATA_LOCKS) {
        Ok(pending) => pending,
        Err(error) => return Ok(Err(error)),
    };
    let own_lock = [
        Some("TABLE"),
        Some("performance_schema"),
        Some("metadata_locks"),
    ];
    let on = |[kind, schema, name]: [Option<&str>; 3]| {
        let literal = |text: Option<&str>| text.map_or(Sql::NULL, Sql::mysql_literal);
        ON_OBJECT
            .bind("type", literal(kind))
            .bind("schema", literal(schema))
            .bind("name", literal(name))
            .into_fragment()
    };
    let awaited = BTreeSet::from_iter(pending.iter().map(object).chain([own_lock]));
    let mut batch = vec![rows_where(
        Sql::join(" OR ", awaited.into_iter().map(on)),
        usize::MAX,
    )];

    let may_be_to_blame = |one: &Session| {
        let has_locked_rows = one
            .transaction
            .as_ref()
            .is_some_and(|it| it.holds_row_locks == Some(true));
        one.schema_change.is_some()
            || has_locked_rows && one.held_seconds() >= brief_seconds(poll.target)
            || threads.any_awaits_open_tables() && one.state.is_running()
    };
    // Each group has a limit of its own, so that no reader of many tables crowds out the others.
    let mut groups = [waiters.clone(), BTreeSet::new(), BTreeSet::new()];
    for session in threads
        .sessions
        .iter()
        .filter(|one| !waiters.contains(&one.id))
    {
        if !waiters.is_empty() && may_be_to_blame(session) {
            groups[1].insert(session.id.clone());
        } else if old_transactions::is_past_a_threshold(session, poll.target) {
            groups[2].insert(session.id.clone());
        }
    }
    let (groups, most) = (
        groups.into_iter().filter(|group| !group.is_empty()),
        few_locks(scene),
    );
    batch.extend(
        groups
            .clone()
            .map(|group| of(&group, "object_type = 'TABLE'", most)),
    );

    let (mut results, open_tables) = read_with_sessions(poll, scene, batch).await?;
    Ok(results.rows(&METADATA_LOCKS).map(|queues| {
        let groups = groups.filter_map(|group| Some((group, results.rows(&METADATA_LOCKS).ok()?)));
        let (complete_for, holdings): (Vec<_>, _) =
            groups.filter(|(_, rows)| rows.iter().len() < most).unzip();
        Reading {
            queues,
            holdings,
            complete_for: Some(complete_for.into_iter().flatten().collect()),
            open_tables,
        }
    }))
}
