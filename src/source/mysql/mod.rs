//! The fast poll of MySQL and MariaDB: one round trip while nothing waits and no one new has connected.

mod capabilities;
mod connections;
mod counters;
mod foreign_key_columns;
mod locks;
pub(super) mod preflight;
mod replication;
mod sessions;
mod statements;
mod storage;

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::time::Instant;

pub use self::capabilities::Capabilities;
use self::counters::{Counters, Stillness};
pub use self::locks::deadlock_report;
use self::locks::deadlocks::DeadlockWatch;
use self::locks::foreign_keys::ForeignKeys;
use self::locks::metadata_reader::{MetadataReader, Scene};
use self::locks::row_waits::RowWaits;
use self::replication::binlog_end::BinlogEndRead;
use self::replication::channels::Channels;
pub(super) use self::replication::channels::replica_status;
use self::sessions::Threads;
use self::sessions::details::{LockEvents, ProgramNames};
use self::sessions::digests::CurrentDigests;
use self::sessions::own::{Membership, OwnIds};
use self::sessions::transactions::{InnodbTransactions, TransactionReader};
use self::storage::{buffer_pool::ReadLatency, read_views::ReadViews};
use super::aurora::AuroraRead;
use super::schedule::known_waits::Trust;
use super::schedule::lock_memory::LockMemory;
use super::schedule::slow_scheduler::{KeepAlive, Scheduled, scheduled};
use super::statements::StatementRead;
use super::temp_files::TempFileRead;
use super::{Connection, Query, SlowConnection, Sql, query};
use crate::config::Target;
use crate::config::thresholds::LOCK_WAIT;
use crate::sample::{Collector, Flavor, Gap, Layer, Outage, Role, Sample, Server, Version};

pub const SERVER: Query = query!("mysql/poll/server");
const INNODB_METRICS: Query = query!("mysql/poll/innodb_metrics");

/// A server whose clients wake more often would only pay for a second round trip.
const SLEEP: Duration = Duration::from_secs(2);

pub(super) fn slow_reads(server: &Server) -> Vec<Scheduled> {
    let mut reads = vec![
        scheduled(Collector::Catalog, KeepAlive),
        scheduled(Collector::RoleLimits, connections::settings::Accounts),
        scheduled(Collector::Settings, connections::settings::Settings),
        scheduled(Collector::ReadLatency, ReadLatency::default()),
        StatementRead::<statements::Digests>::scheduled(),
        scheduled(Collector::Indexes, storage::indexes::IndexRead),
        scheduled(
            Collector::IdCounters,
            storage::auto_increments::AutoIncrementRead::default(),
        ),
        scheduled(Collector::Replication, BinlogEndRead::default()),
    ];
    if server.is_mysql_8_or_later() && server.version >= Version::parse("8.0.13") {
        reads.push(scheduled(Collector::TempFiles, TempFileRead::default()));
    }
    if server.is_aurora() {
        reads.push(scheduled(
            Collector::AuroraInstances,
            AuroraRead(query!("mysql/slow/aurora_instances")),
        ));
    }
    if keeps_history_list(server) && server.flavor != Flavor::MariaDb {
        reads.push(scheduled(Collector::ReadViews, ReadViews));
    }
    reads
}

/// A table of InnoDB's dictionary, whose names MySQL 8 has shortened.
fn innodb_table(is_legacy: bool, subject: &'static str) -> Sql {
    let prefix = if is_legacy { "innodb_sys_" } else { "innodb_" };
    Sql::join("", [prefix, subject].map(Sql::constant))
}

/// Aurora's readers share the writer's undo, and purge none themselves.
fn keeps_history_list(server: &Server) -> bool {
    !(server.is_aurora() && server.role == Role::Replica)
}

pub(super) struct Watcher {
    slow_connection: Arc<SlowConnection>,
    capabilities: Option<Capabilities>,
    has_spare_slots: bool,
    /// Why the Performance Schema's lock table may leave some locks out.
    lock_gap: Option<Gap>,
    counters: Option<Counters>,
    stillness: Stillness,
    membership: Option<Membership>,
    /// When the latest poll began, if it found no transaction and every client long asleep.
    asleep_at: Option<Instant>,
    transactions: TransactionReader,
    row_waits: RowWaits,
    channels: Channels,
    deadlocks: DeadlockWatch,
    program_names: ProgramNames,
    digests: CurrentDigests,
    foreign_keys: ForeignKeys,
    metadata_locks: MetadataReader,
}

/// What the steps of one poll share.
struct Poll<'a> {
    connection: &'a mut Connection,
    target: &'a Target,
    capabilities: &'a Capabilities,
    own: OwnIds,
    sample: Sample,
}

impl Poll<'_> {
    fn record<T>(&mut self, collector: Collector, outcome: Result<T, impl Into<Gap>>) -> Option<T> {
        self.sample.coverage.record(collector, outcome)
    }

    /// Whether to read for `collector`. If the server is known not to allow it, that is noted instead.
    fn wants(&mut self, collector: Collector) -> bool {
        let allowed = self.capabilities.allow(collector);
        self.target.collects(collector) && self.record(collector, allowed).is_some()
    }
}

impl Watcher {
    pub fn new(slow_connection: Arc<SlowConnection>) -> Self {
        Self {
            foreign_keys: ForeignKeys::new(Arc::clone(&slow_connection)),
            slow_connection,
            capabilities: None,
            has_spare_slots: false,
            lock_gap: None,
            counters: None,
            stillness: Stillness::default(),
            membership: None,
            asleep_at: None,
            transactions: TransactionReader::default(),
            row_waits: RowWaits::default(),
            channels: Channels::default(),
            deadlocks: DeadlockWatch::default(),
            program_names: ProgramNames::default(),
            digests: CurrentDigests::default(),
            metadata_locks: MetadataReader::default(),
        }
    }

    /// A newly granted global privilege reaches only new connections.
    pub fn wants_new_login(&self) -> bool {
        let lacks_process = |known: &Capabilities| {
            !known.has_process && known.is_stale(&self.slow_connection.target())
        };
        self.has_spare_slots
            && (self.channels.wants_new_login
                || self.capabilities.as_ref().is_some_and(lacks_process))
    }

    pub async fn poll(
        &mut self,
        connection: &mut Connection,
        target: &Target,
        memory: &mut LockMemory,
    ) -> Result<Sample, Outage> {
        let capabilities = match self.capabilities.take() {
            Some(known) if !known.is_stale(target) => known,
            earlier => {
                self.counters = None;
                Capabilities::read(connection, earlier).await?
            }
        };
        let mut poll = Poll {
            connection,
            target,
            capabilities: &capabilities,
            own: (self.membership.as_ref().map(Membership::own_ids)).unwrap_or_default(),
            sample: Sample::default(),
        };
        self.run(&mut poll, memory).await?;
        self.channels.record(&mut poll).await?;
        let sample = poll.sample;
        self.has_spare_slots = sample.has_spare_slots();
        self.capabilities = Some(capabilities);
        Ok(sample)
    }

    async fn run(&mut self, poll: &mut Poll<'_>, memory: &mut LockMemory) -> Result<(), Outage> {
        // The errors come before InnoDB's count, so that a deadlock between the two never looks unexplained.
        let mut batch: Vec<Query> = DeadlockWatch::first_query(poll).into_iter().collect();
        let sees_sessions = poll.wants(Collector::Sessions);
        // Only the errors say at once that a deadlock has happened, and only the list that someone has connected.
        let may_reuse = !batch.is_empty() && sees_sessions;
        let is_still = self.asleep_at.is_some() && self.stillness.is_still;
        let counters = (self.counters.take())
            .filter(|counters| may_reuse && counters.are_fresh(&poll.target.settings, is_still));
        let is_reused = counters.is_some();
        if counters.is_none() {
            batch.extend(Counters::queries(poll));
        }
        let lacks_facts =
            (counters.as_ref()).is_some_and(|it| it.lack_fresh_facts(&poll.target.settings));
        batch.extend(lacks_facts.then_some(SERVER));
        let may_wait = counters.is_some() && !lacks_facts;
        let began = Instant::now();
        let asleep_at = self.asleep_at.take().filter(|_| counters.is_some());
        if sees_sessions {
            batch.extend(match asleep_at {
                Some(_) => Threads::list_queries(poll.capabilities, &poll.own),
                None => Threads::queries(poll.capabilities, poll.target, &poll.own),
            });
            batch.extend(self.transactions.query(poll, may_wait).await);
        }
        let mut results = poll.connection.read(&batch).await?;
        let errors = DeadlockWatch::errors(&mut results);
        let has_news = self.deadlocks.finds_news(errors.as_ref()) || results.has_failure();
        let mut counters = match counters {
            Some(mut counters) if !has_news => {
                if lacks_facts {
                    counters.renew_facts(&mut results)?;
                }
                counters
            }
            Some(_) => {
                let batch = Counters::queries(poll);
                Counters::new(&mut poll.connection.read(&batch).await?)?
            }
            None => Counters::new(&mut results)?,
        };
        let row_waiters = counters.row_waiters();
        if has_news || !is_reused {
            self.stillness.note(&counters);
            // The earlier one must leave before this one joins.
            self.membership = None;
            let membership = counters.membership(&self.slow_connection);
            poll.own = self.membership.insert(membership).own_ids();
        }
        poll.own.ids[1] = self.slow_connection.connection_id();
        let lacks_threads = counters.has_lost_threads();
        let was_known = (poll.capabilities.lacks_threads).swap(lacks_threads, Ordering::Relaxed);
        let mut threads = Threads::new(&mut results, &poll.own);
        let mut is_incomplete = sees_sessions && lacks_threads && !was_known;
        if let (Some(earlier), Ok(threads)) = (asleep_at, &mut threads) {
            threads.transaction_openings = Some(Default::default());
            is_incomplete |= !threads.have_slept_for(earlier.elapsed());
        }
        if is_incomplete {
            let batch = Threads::queries(poll.capabilities, poll.target, &poll.own);
            threads = Threads::new(&mut poll.connection.read(&batch).await?, &poll.own);
        }
        let is_asleep = |threads: &Threads| threads.are_at_rest() && threads.have_slept_for(SLEEP);
        self.asleep_at = threads.as_ref().is_ok_and(is_asleep).then_some(began);
        if poll.wants(Collector::Locks) {
            self.lock_gap = counters.keeps_every_lock().err();
        }
        counters.record(poll, threads.as_ref().ok().map(Threads::length));
        poll.connection.note_answer();
        let threads = poll.record(Collector::Sessions, threads);
        let threads = match threads.filter(|_| sees_sessions) {
            Some(threads) => {
                let innodb = self
                    .transactions
                    .finish(poll, &mut results, &threads, row_waiters)
                    .await?;
                Some(
                    self.examine(poll, memory, threads, &innodb, row_waiters)
                        .await?,
                )
            }
            None => {
                poll.sample.coverage.share_gap(
                    Collector::Sessions,
                    &[
                        Collector::Transactions,
                        Collector::Locks,
                        Collector::RowLocks,
                    ],
                );
                None
            }
        };
        self.deadlocks
            .record(poll, errors, &counters, threads.as_ref())
            .await?;
        self.counters = Some(counters);
        let threads = threads.unwrap_or_default();
        poll.sample.sessions = threads.sessions;
        (poll.sample.resting_monitors).extend(threads.resting_monitors);
        poll.sample.replicates_by_binlog =
            storage::read_views::replicates_by_binlog(&poll.sample.sessions);
        Ok(())
    }

    /// Follows up on whatever waits or has been open too long.
    async fn examine(
        &mut self,
        poll: &mut Poll<'_>,
        memory: &mut LockMemory,
        mut threads: Threads,
        innodb: &InnodbTransactions,
        row_waiters: u64,
    ) -> Result<Threads, Outage> {
        innodb.describe(&mut threads.sessions);
        let mut waits = threads.waits_without_holders();
        waits.extend(innodb.waits_without_holders(&threads, &memory.known_rows, row_waiters));
        // Without InnoDB's list, only a count says that rows are waited for.
        let has_unlisted_waits = innodb.all.is_err() && row_waiters > 0;
        let is_worth =
            memory.are_worth_a_read(&waits, &threads.sessions, poll.target) || has_unlisted_waits;
        if !is_worth {
            poll.sample.brief_waits = std::mem::take(&mut waits);
        }
        let mut events = LockEvents::default();
        let mut read = None;
        if poll.wants(Collector::Locks) {
            let mut scene = Scene {
                threads: &mut threads,
                innodb,
                waits: &waits,
                has_unlisted_waits,
            };
            let outcome = self
                .metadata_locks
                .read(poll, &mut scene, memory, &mut events)
                .await?;
            let unrecorded =
                || (self.lock_gap.clone()).unwrap_or_else(|| poll.capabilities.unrecorded_locks());
            let outcome = outcome.and_then(|waits| waits.ok_or_else(unrecorded));
            read = poll.record(Collector::Locks, outcome);
        }
        if is_worth && poll.target.collects(Collector::Locks) {
            poll.sample.waits = read.unwrap_or_else(|| {
                memory.known.recall(
                    threads.waits_without_holders(),
                    &threads.sessions,
                    Trust::Nothing,
                )
            });
        }
        if let Some(gap) = self.lock_gap.take() {
            // The holder may be among what is missing, so a guess could hit an innocent session.
            let waits = &mut poll.sample.waits;
            waits
                .iter_mut()
                .for_each(|wait| wait.blockers.retain(|blocker| !blocker.inferred));
            let mut unlisted = threads.waits_without_holders();
            unlisted
                .retain(|wait| is_worth && waits.iter().all(|known| known.waiter != wait.waiter));
            waits.extend(unlisted);
            poll.record::<()>(Collector::Locks, Err(gap));
        }
        if poll.wants(Collector::RowLocks) && is_worth {
            let asked_at = Instant::now();
            let read = self
                .row_waits
                .read(poll, &threads, innodb, row_waiters, &mut events)
                .await?;
            let known = &mut memory.known_rows;
            waits.retain(|wait| wait.layer == Layer::Row);
            let waits = match poll.record(Collector::RowLocks, read) {
                Some(read) => {
                    known.remember(&read, &threads.sessions, [asked_at, Instant::now()], false);
                    // The one that was asked about for its crowd may have just given up.
                    let (mut read, unexplained): (Vec<_>, _) =
                        read.into_iter().partition(|wait| !wait.blockers.is_empty());
                    read.extend(known.recall(unexplained, &threads.sessions, Trust::Nothing));
                    read
                }
                None => known.recall(waits, &threads.sessions, Trust::Nothing),
            };
            poll.sample.waits.extend(waits);
            self.foreign_keys.record(poll, &threads.sessions).await;
        } else {
            self.row_waits = RowWaits::default();
        }
        sessions::details::read(poll, &mut threads, &mut self.program_names, &events).await?;
        self.digests.read(poll, &threads).await?;
        let tracking = if threads.uninstrumented == 0 {
            Ok(())
        } else {
            Err(uninstrumented(threads.uninstrumented))
        };
        poll.record(Collector::SessionTracking, tracking);
        if threads.any_receives_binlog() && !poll.sample.server.is_aurora() {
            poll.sample.server.role = Role::Replica;
        }
        let stall_seconds = poll.target.thresholds.get(LOCK_WAIT);
        poll.sample.synchronous =
            sessions::semi_sync::read(poll.connection, &threads.sessions, stall_seconds).await?;
        Ok(threads)
    }
}

fn uninstrumented(sessions: usize) -> Gap {
    Gap::new(
        format!(
            "the Performance Schema does not instrument {}",
            crate::human::count(sessions, "session")
        ),
        "Let performance_schema.setup_actors cover every account, as it does by default. That applies from their next login.",
    )
}
