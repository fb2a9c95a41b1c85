//! Takes the cheapest way to who blocks whom.
//!
//! | While | The way |
//! |---|---|
//! | The lock table is cheap | It is read in every poll |
//! | It is costly | It is read for news, at its pace. In between, `pg_blocking_pids` confirms what has moved |
//! | The lock manager may stall | It is read on the slow connection, and what is known meanwhile is stale |

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::names::Names;
use super::{LockTable, LockType, safe_snapshots, waits};
use crate::config::Target;
use crate::sample::{
    Blocker, Gap, Layer, Outage, SAFE_SNAPSHOT, Sample, Session, SessionId, SessionState,
    UNKNOWN_OBJECT, Wait, WaitAge,
};
use crate::source::postgres::sessions::reader::{SessionReader, Texts};
use crate::source::postgres::sessions::{Backends, awaits_safe_snapshot};
use crate::source::postgres::{SERVER, require_same_server};
use crate::source::schedule::background_lookup::BackgroundLookup;
use crate::source::schedule::known_waits::Trust;
use crate::source::schedule::lock_memory::{CROWD, LockMemory};
use crate::source::schedule::lock_pace::Need;
use crate::source::schedule::old_transactions::KnownTableLocks;
use crate::source::{
    BatchResults, Connection, Limits, Query, ReadError, ReadErrorKind, Rows, SlowConnection, Sql,
    query,
};

const LOCK_LIMITS: Query = query!("postgres/poll/lock_limits");
const LOCKS: Query = query!("postgres/poll/locks");
const PROGRESS: Query = query!("postgres/poll/progress");
const QUEUE_ORDER: Query = query!("postgres/poll/queue_order");
const BATCH_SECONDS: Query = query!("postgres/poll/batch_seconds");

/// Of the locks that no one waits for: as many of readers, and as many again of others.
const MAX_UNCONTENDED: usize = 5000;
const MAX_ASKED: usize = 32;
/// How long a poll waits for a read on the slow connection. One that takes longer is not made on the fast one.
const ASIDE_TIMEOUT: Duration = Duration::from_millis(500);
/// A reading that a later poll finds is as good as its own for this long.
const FRESH_FOR: Duration = Duration::from_secs(1);

/// What the steps of one poll share.
pub struct Poll<'a> {
    pub connection: &'a mut Connection,
    pub target: &'a Target,
    pub sessions: &'a mut SessionReader,
    pub memory: &'a mut LockMemory,
    pub sample: &'a mut Sample,
    pub backends: &'a mut Backends,
}

pub struct LockReader {
    pub names: Names,
    slow_connection: Arc<SlowConnection>,
    known_table_locks: KnownTableLocks,
    aside: BackgroundLookup<Reading>,
    /// Where most waiters were last seen. Those at a jammed lock manager do not tell what they want.
    busiest_layer: Option<Layer>,
    /// Whether the latest reading had to leave an awaited table without its name.
    lacks_names: bool,
}

struct Reading {
    results: Result<BatchResults, ReadError>,
    examined: BTreeSet<u64>,
    need: Need,
    asked_at: Instant,
    answered_at: Instant,
}

impl LockReader {
    pub fn new(slow_connection: Arc<SlowConnection>) -> Self {
        Self {
            names: Names::new(Arc::clone(&slow_connection)),
            slow_connection,
            known_table_locks: KnownTableLocks::default(),
            aside: BackgroundLookup::default(),
            busiest_layer: None,
            lacks_names: false,
        }
    }

    /// Every waiter ends up in the sample, whatever fails. `seeks_writers` asks what each writer has locked.
    pub async fn read(
        &mut self,
        poll: &mut Poll<'_>,
        seeks_writers: bool,
    ) -> Result<Result<(), Gap>, Outage> {
        let (late, waits) = (self.aside.result(), self.waits_without_holders(poll));
        let is_worth = poll
            .memory
            .are_worth_a_read(&waits, &poll.backends.sessions, poll.target);
        let pace = &poll.memory.pace;
        let is_due = self
            .known_table_locks
            .is_due(&poll.backends.sessions, poll.target)
            && pace.allows(Need::Routine)
            && !pace.has_stalled();
        if !(is_worth || is_due || seeks_writers) {
            poll.sample.brief_waits = waits;
            self.known_table_locks.recall(&mut poll.backends.sessions);
            return Ok(Ok(()));
        }

        let mut need = Need::of(is_worth || seeks_writers);
        if late.is_none() && !pace.is_cheap() && !pace.has_stalled() {
            poll.sample.waits = recall_and_ask(poll, waits, Trust::Unmoved).await?;
            let known = &poll.memory.known;
            need = Need::of(
                seeks_writers
                    || self.lacks_names
                    || known.lack_some_of(&poll.sample.waits, &poll.backends.sessions),
            );
            if !poll.memory.pace.allows(need) {
                self.finish_from_memory(poll).await?;
                return Ok(Ok(()));
            }
        }
        let reading = match late {
            None => self.read_table(poll, need, seeks_writers).await?,
            late => late,
        };
        let gap = match reading {
            Some(reading) => match self.resolve(poll, reading).await? {
                Ok(true) => return Ok(Ok(())),
                Ok(false) => stalled(),
                Err(error) => {
                    if error.kind == ReadErrorKind::TimedOut {
                        poll.memory.pace.note_stall();
                    }
                    error.into()
                }
            },
            None => stalled(),
        };
        let waits = self.waits_without_holders(poll);
        poll.sample.waits = recall_and_ask(poll, waits, Trust::Nothing).await?;
        self.finish_from_memory(poll).await?;
        Ok(Err(gap))
    }

    fn waits_without_holders(&mut self, poll: &Poll<'_>) -> Vec<Wait> {
        let (backends, memory) = (&*poll.backends, &*poll.memory);
        let mut counts: BTreeMap<Layer, usize> = BTreeMap::new();
        for (_, kind) in &backends.waiting {
            *counts.entry(kind.layer()).or_default() += 1;
        }
        let busiest = counts
            .into_iter()
            .max_by_key(|(_, count)| *count)
            .map(|(layer, _)| layer);
        self.busiest_layer = busiest.or(self.busiest_layer.filter(|_| memory.pace.has_stalled()));
        let waiting = backends
            .waiting
            .iter()
            .map(|(pid, kind)| (backends.session_of(*pid), kind.layer()));
        let jammed = backends
            .at_lock_manager
            .iter()
            .filter(|_| memory.pace.has_stalled())
            .filter_map(|pid| {
                let id = Some(backends.session_of(*pid)).filter(|id| !memory.known.is_root(id))?;
                let layer = memory.known.layer_of(&id).or(self.busiest_layer)?;
                Some((id, layer))
            });
        let deferred = backends
            .sessions
            .iter()
            .filter(|one| awaits_safe_snapshot(one));
        let deferred = deferred.map(|reader| Wait {
            object: SAFE_SNAPSHOT.to_owned(),
            ..without_holder(backends, reader.id.clone(), Layer::Metadata)
        });
        let waits = waiting
            .chain(jammed)
            .map(|(id, layer)| without_holder(backends, id, layer));
        waits.chain(deferred).collect()
    }

    /// `None` if it has no answer yet.
    async fn read_table(
        &mut self,
        poll: &mut Poll<'_>,
        need: Need,
        seeks_writers: bool,
    ) -> Result<Option<Reading>, Outage> {
        let (backends, pace) = (&*poll.backends, &poll.memory.pace);
        if self.aside.is_under_way() || !pace.allows(need) {
            return Ok(None);
        }
        let may_stall = backends.waiting.len() >= CROWD || pace.latest_cost() >= ASIDE_TIMEOUT;
        let goes_aside = pace.has_stalled() || may_stall && self.slow_connection.is_ready();
        let limits = if goes_aside {
            Limits::PATIENT
        } else {
            Limits::FAST
        };
        let examined = backends.worth_examining(poll.target, seeks_writers);
        let is_object = |(_, kind): &(u64, LockType)| {
            matches!(
                kind,
                LockType::Relation | LockType::Object | LockType::Advisory
            )
        };
        let awaits_objects = backends.waiting.iter().any(is_object)
            || pace.has_stalled() && self.busiest_layer != Some(Layer::Row);
        let mut batch = vec![
            LOCK_LIMITS.bind("statement_ms", limits.statement.as_millis()),
            LOCKS
                .bind("pids", Sql::id_array(examined.iter().copied()))
                .bind("awaits_objects", awaits_objects)
                .bind("most", MAX_UNCONTENDED),
            BATCH_SECONDS,
        ];
        // Whatever follows the first pass waits its turn again, and meanwhile the reading grows old.
        batch.extend((backends.any_changes_schema() && !pace.has_stalled()).then_some(PROGRESS));
        let passes = if awaits_objects && goes_aside { 2 } else { 1 };
        let asked_at = Instant::now();
        let reading = move |results| Reading {
            results,
            examined,
            need,
            asked_at,
            answered_at: asked_at + asked_at.elapsed() / passes,
        };
        if !goes_aside {
            batch.insert(0, SERVER);
            let mut results = poll.connection.read(&batch).await?;
            require_same_server(&mut results, &poll.sample.server)?;
            return Ok(Some(reading(Ok(results))));
        }
        let (connection, server) = (
            Arc::clone(&self.slow_connection),
            poll.sample.server.clone(),
        );
        self.aside
            .start(async move { reading(connection.read_patiently(&server, &batch).await) });
        let reading = self.aside.result_within(ASIDE_TIMEOUT).await;
        // Without a crowd, the table is only large.
        if reading.is_none()
            && (poll.backends.waiting.len() >= CROWD || poll.memory.pace.has_stalled())
        {
            poll.memory.pace.note_stall();
        }
        Ok(reading)
    }

    /// Puts the reading's waits into the sample and into memory. False if they are too old for the former.
    async fn resolve(
        &mut self,
        poll: &mut Poll<'_>,
        reading: Reading,
    ) -> Result<Result<bool, ReadError>, Outage> {
        let is_fresh = reading.answered_at.elapsed() <= FRESH_FOR;
        let (rows, mut results) = match reading
            .results
            .and_then(|mut results| Ok((results.rows(&LOCKS)?, results)))
        {
            Ok(read) => read,
            Err(error) => return Ok(Err(error)),
        };
        // Sessions are read again after the locks, so that every holder is among them.
        let advisory = rows
            .iter()
            .filter(|row| row.text("locktype") == "advisory" && row.is_true("granted"));
        let deferred =
            match read_sessions(poll, advisory.filter_map(|row| row.get("pid")).collect()).await? {
                Ok(deferred) => deferred,
                Err(error) => return Ok(Err(error)),
            };
        let waiting = self.waits_without_holders(poll);
        let (backends, has_stalled) = (&mut *poll.backends, poll.memory.pace.has_stalled());
        let table = LockTable::new(&rows, backends);
        let is_cut = rows.iter().any(|row| row.is_true("is_last"));
        let examined = if is_cut {
            BTreeSet::new()
        } else {
            reading.examined
        };
        let may_stall =
            has_stalled || backends.waiting.len() >= CROWD && self.slow_connection.is_ready();
        let connection = (!may_stall).then_some(&mut *poll.connection);
        self.names
            .look_up(
                connection,
                &poll.sample.server,
                backends,
                table.relations_to_name(&examined),
            )
            .await?;
        let awaited = table.locks.iter().filter(|lock| !lock.granted);
        self.lacks_names = awaited
            .filter_map(|lock| lock.relation)
            .any(|relation| !self.names.knows(relation));

        let mut cost_seconds = batch_seconds(&mut results);
        let (mut waits, undecided) =
            waits::resolve(&table, backends, &self.names, &Rows::default());
        if !undecided.is_empty() && !has_stalled {
            let mut results = poll
                .connection
                .read(&[QUEUE_ORDER.bind_ids("pids", undecided), BATCH_SECONDS])
                .await?;
            cost_seconds += batch_seconds(&mut results);
            match results.rows(&QUEUE_ORDER) {
                Ok(order) => waits = waits::resolve(&table, backends, &self.names, &order).0,
                Err(error) => return Ok(Err(error)),
            }
        }
        // At a jammed lock manager it has waited, and not worked.
        if backends.at_lock_manager.is_empty() || !has_stalled {
            poll.memory.pace.pay(reading.need, cost_seconds);
        }
        waits.extend(table.heads_on_their_way().map(|lock| Wait {
            object: table.object(lock, backends, &self.names),
            ..without_holder(backends, lock.owner.clone(), Layer::Row)
        }));
        table.describe_holders(
            &examined,
            &self.names,
            &results.rows(&PROGRESS).unwrap_or_default(),
            &mut backends.sessions,
        );
        if !is_fresh {
            let age_seconds = Some(reading.asked_at.elapsed().as_secs_f64());
            let have_moved_on = |one: &&mut Session| one.transaction_seconds() < age_seconds;
            (backends.sessions.iter_mut().filter(have_moved_on))
                .for_each(|one| one.table_locks = None);
        }
        self.known_table_locks
            .remember(&backends.sessions, poll.target);

        let known = &mut poll.memory.known;
        known.remember(
            &waits,
            &backends.sessions,
            [reading.asked_at, reading.answered_at],
            has_stalled,
        );
        let (mut waits, mut unexplained): (Vec<_>, Vec<_>) = waits
            .into_iter()
            .partition(|wait| !wait.blockers.is_empty());
        if has_stalled {
            let listed = BTreeSet::from_iter(
                waits
                    .iter()
                    .chain(&unexplained)
                    .map(|wait| wait.waiter.clone()),
            );
            unexplained.extend(
                waiting
                    .into_iter()
                    .filter(|wait| !listed.contains(&wait.waiter) && wait.object != SAFE_SNAPSHOT),
            );
        }
        waits.extend(known.recall(unexplained, &backends.sessions, Trust::Nothing));
        waits.extend(deferred);
        poll.sample.waits = waits;
        Ok(Ok(is_fresh))
    }

    /// Completes a sample whose waits were recalled.
    async fn finish_from_memory(&mut self, poll: &mut Poll<'_>) -> Result<(), Outage> {
        let involved = poll
            .sample
            .waits
            .iter()
            .flat_map(|wait| wait.blocker_ids().chain([&wait.waiter]));
        let sessions = involved.filter_map(|id| poll.backends.sessions.get(id));
        let without_text = sessions
            .filter(|one| one.statement.is_none())
            .filter_map(|one| one.id.connection());
        let pids = Vec::from_iter(BTreeSet::from_iter(without_text));
        if !pids.is_empty() || poll.backends.sessions.iter().any(awaits_safe_snapshot) {
            let deferred = read_sessions(poll, pids).await?;
            poll.sample.waits.extend(deferred.unwrap_or_default());
        }
        poll.memory
            .known
            .recall_holdings(&mut poll.backends.sessions);
        self.known_table_locks.recall(&mut poll.backends.sessions);
        if poll.backends.any_changes_schema() && !poll.memory.pace.has_stalled() {
            for row in poll
                .connection
                .read_one(PROGRESS)
                .await?
                .unwrap_or_default()
                .iter()
            {
                let session = row
                    .get("pid")
                    .and_then(|pid| poll.backends.sessions.get_mut(&SessionId::Connection(pid)));
                if let Some(change) = session.and_then(|one| one.schema_change.as_mut()) {
                    (change.stage, change.progress_ratio) =
                        (row.get("phase"), row.ratio("done", "total"));
                }
            }
        }
        Ok(())
    }
}

/// With the statements of all that are busy, and of `pids`. Gives the waits for a safe snapshot, which are in no lock table.
async fn read_sessions(
    poll: &mut Poll<'_>,
    pids: Vec<u64>,
) -> Result<Result<Vec<Wait>, ReadError>, Outage> {
    let mut batch = vec![SERVER];
    batch.extend(poll.sessions.queries(
        poll.target,
        Texts {
            of_the_busy: true,
            pids,
        },
    ));
    batch.extend(safe_snapshots::query(poll.backends));
    let mut results = poll.connection.read(&batch).await?;
    require_same_server(&mut results, &poll.sample.server)?;
    let later = poll
        .sessions
        .finish(
            poll.connection,
            poll.target,
            &mut results,
            &mut poll.memory.pace,
        )
        .await?;
    Ok(later.map(|later| {
        *poll.backends = later;
        safe_snapshots::waits(&mut results, poll.backends)
    }))
}

/// What is known of `waits`. Unless the lock manager may stall, it is asked about the foremost whose holders are in doubt.
async fn recall_and_ask(
    poll: &mut Poll<'_>,
    mut waits: Vec<Wait>,
    trust: Trust,
) -> Result<Vec<Wait>, Outage> {
    let (backends, known) = (&*poll.backends, &poll.memory.known);
    waits.retain(|wait| wait.object != SAFE_SNAPSHOT);
    let mut waits = known.recall(waits, &backends.sessions, trust);
    if poll.memory.pace.has_stalled() {
        return Ok(waits);
    }
    let waiters = BTreeSet::from_iter(waits.iter().map(|wait| wait.waiter.clone()));
    // The waits begin with those of `waiting`, in its order.
    let mut doubtful = Vec::from_iter(backends.waiting.iter().zip(&mut waits));
    doubtful.retain(|(_, wait)| {
        wait.blockers.is_empty() || wait.blockers.iter().any(|one| one.stale_seconds.is_some())
    });
    doubtful.sort_by_key(|((_, kind), wait)| {
        (
            *kind == LockType::Tuple,
            Reverse((wait.age.at_most_seconds() * 1e6) as u64),
        )
    });
    doubtful.truncate(MAX_ASKED);
    if doubtful.is_empty() {
        return Ok(waits);
    }
    let query = QUEUE_ORDER.bind_ids("pids", doubtful.iter().map(|((pid, _), _)| *pid));
    let pairs = match poll.connection.read_one(query).await? {
        Ok(pairs) => pairs,
        Err(_) => return Ok(waits),
    };
    let prepared = Vec::from_iter(
        backends
            .sessions
            .iter()
            .filter(|one| one.state == SessionState::Prepared),
    );
    let mut have_ended = BTreeSet::new();
    for ((pid, kind), wait) in doubtful {
        let ahead = BTreeSet::from_iter(
            pairs
                .iter()
                .filter(|row| row.get("pid") == Some(*pid))
                .filter_map(|row| row.get::<u64>("blocker")),
        );
        if ahead.is_empty() {
            have_ended.insert(wait.waiter.clone());
        }
        // Every prepared transaction comes as the pid 0.
        let ids = ahead
            .into_iter()
            .filter_map(|pid| match (pid, &prepared[..]) {
                (0, [only]) => Some(only.id.clone()),
                (0, _) => None,
                _ => Some(backends.session_of(pid)),
            });
        let blockers = Vec::from_iter(
            ids.filter(|id| *kind != LockType::Tuple || waiters.contains(id))
                .map(Blocker::shown),
        );
        if blockers.is_empty() {
            continue;
        }
        let is_as_recalled = |blocker: &Blocker| {
            waiters.contains(&blocker.id) || wait.blocker_ids().any(|id| *id == blocker.id)
        };
        if !blockers.iter().any(is_as_recalled) {
            wait.object = known
                .object_behind(wait.layer, &blockers)
                .unwrap_or(UNKNOWN_OBJECT)
                .to_owned();
        }
        wait.blockers = blockers;
    }
    waits.retain(|wait| !have_ended.contains(&wait.waiter));
    Ok(waits)
}

fn without_holder(backends: &Backends, waiter: SessionId, layer: Layer) -> Wait {
    // The startup process runs no statement.
    let seconds = backends
        .sessions
        .get(&waiter)
        .and_then(|one| one.statement_seconds.or(one.connected_seconds));
    Wait::without_holder(
        waiter,
        layer,
        WaitAge::AtMostSeconds(seconds.unwrap_or(0.0)),
    )
}

fn batch_seconds(results: &mut BatchResults) -> f64 {
    let rows = results.rows(&BATCH_SECONDS).unwrap_or_default();
    rows.first().seconds("seconds").unwrap_or(0.0)
}

fn stalled() -> Gap {
    Gap::new(
        "the server's lock table does not answer in time",
        "Waiters are still counted, and the last known roots are shown as stale. Hundreds of waiters bring this about by \
         their checks for deadlocks: let fewer clients in, as with a pooler, and have them pause before they retry.",
    )
}
