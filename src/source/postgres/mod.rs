//! The fast poll of PostgreSQL: one round trip while nothing waits. That one needs no lock and no catalog.

mod connections;
mod counters;
mod facts;
mod limits;
mod locks;
pub(super) mod preflight;
mod replication;
mod sessions;
mod statements;
mod storage;

use std::sync::Arc;

use self::connections::retained_session_state::RetainedStateRead;
pub(super) use self::counters::Counters;
use self::facts::Facts;
use self::locks::reader::{LockReader, Poll};
use self::sessions::reader::{SessionReader, Texts};
use self::sessions::shared_names::SharedNames;
use super::aurora::{self, AuroraRead};
use super::schedule::lock_memory::{CROWD, LockMemory};
use super::schedule::replication_pace::LatestReplication;
use super::schedule::slow_scheduler::{KeepAlive, Scheduled, scheduled};
use super::statements::StatementRead;
use super::temp_files::TempFileRead;
use super::{BatchResults, Connection, Query, Row, SlowConnection, Sql, query};
use crate::config::Target;
use crate::config::thresholds::LOCK_WAIT;
use crate::sample::{
    Collector, Fix, Flavor, Gap, Hosting, Outage, OutageReason, Role, Sample, Server, Version,
    providers,
};

pub const SERVER: Query = query!("postgres/poll/server").frequent();
const IS_DIRECT: Query = query!("postgres/poll/is_direct");

const AURORA_INSTANCES: Query = query!("postgres/poll/aurora_instances");

const SESSION_COLLECTORS: [Collector; 2] = [Collector::Sessions, Collector::Transactions];
const LOCK_COLLECTORS: [Collector; 2] = [Collector::Locks, Collector::RowLocks];

pub(super) fn providers_own_databases() -> Sql {
    Sql::list(providers::databases(), Sql::postgres_literal)
}

pub(super) fn slow_reads(server: &Server) -> Vec<Scheduled> {
    let own = Sql::constant("aurora_db_instance_identifier()");
    let instances = AuroraRead(AURORA_INSTANCES.bind("own_instance", own));
    // Aurora archives no WAL.
    let first = match server.is_aurora() {
        true => scheduled(Collector::AuroraInstances, instances),
        false => scheduled(
            Collector::Archiver,
            replication::archiver::ArchiverRead::default(),
        ),
    };
    // `KeepAlive` comes last, to return from the databases that the others visit.
    let reads = [
        scheduled(Collector::RoleLimits, connections::settings::Accounts),
        scheduled(Collector::Settings, connections::settings::Settings),
        scheduled(Collector::SessionState, RetainedStateRead::default()),
        scheduled(Collector::TempFiles, TempFileRead::default()),
        scheduled(Collector::FreezeAges, limits::freeze_ages::FreezeAgeRead),
        scheduled(Collector::DeadRows, storage::horizon::DeadRowsRead),
        StatementRead::<statements::Extension>::scheduled(),
        scheduled(Collector::Indexes, storage::indexes::IndexRead::default()),
        scheduled(
            Collector::IdCounters,
            limits::sequences::SequenceRead::default(),
        ),
        scheduled(Collector::Catalog, KeepAlive),
    ];
    std::iter::once(first).chain(reads).collect()
}

pub fn server(row: Row<'_>) -> Server {
    Server {
        identity: row.text("identity").to_owned(),
        flavor: Flavor::Postgres,
        version: Version::parse(row.text("version")),
        role: if row.is_true("is_replica") {
            Role::Replica
        } else {
            Role::Primary
        },
        uptime_seconds: row.seconds("uptime_seconds"),
        hosting: match (row.is_true("is_aurora"), row.is_true("is_on_rds")) {
            (true, _) => Hosting::Aurora,
            (_, true) => Hosting::Rds,
            _ => Hosting::SelfManaged,
        },
    }
}

pub(super) struct Watcher {
    /// Behind a pooler, one connection can reach another server from one poll to the next.
    server: Option<Server>,
    facts: Option<Facts>,
    sessions: SessionReader,
    locks: LockReader,
    replication: LatestReplication,
    slow_connection: Arc<SlowConnection>,
    pub seeks_replayed_locks: bool,
}

impl Watcher {
    pub fn new(slow_connection: Arc<SlowConnection>) -> Self {
        Self {
            server: None,
            facts: None,
            replication: LatestReplication::default(),
            sessions: SessionReader::default(),
            locks: LockReader::new(Arc::clone(&slow_connection)),
            slow_connection,
            seeks_replayed_locks: false,
        }
    }

    pub async fn poll(
        &mut self,
        connection: &mut Connection,
        target: &Target,
        counters: &mut Counters,
        memory: &mut LockMemory,
    ) -> Result<Sample, Outage> {
        let has_plan_cache_mode =
            (self.server.as_ref()).is_some_and(|server| server.version.major >= 12);
        if self.sessions.is_direct && has_plan_cache_mode {
            connection.prepare_frequent_queries();
        }
        let first = match self.server.take() {
            Some(first) => first,
            None => self.greet(connection).await?,
        };
        let (facts, mut results) = self
            .read_first(connection, target, &first, counters)
            .await?;
        self.server = Some(first);
        let facts = &*self.facts.insert(facts);
        connection.note_answer();
        let mut sample = Sample {
            taken: super::now(),
            counters_taken: Some(facts.taken),
            server: facts.server.clone(),
            connections_limit: facts.connections_limit,
            ..Sample::default()
        };
        self.sessions.lacks_prepared = !facts.allows_prepared;
        counters::record(&facts.totals, target, &mut sample);

        let backends = match facts.sees_all_sessions.clone() {
            Ok(()) => (self
                .sessions
                .finish(connection, target, &mut results, &mut memory.pace)
                .await?)
                .map_err(Gap::from),
            Err(gap) => Err(gap),
        };
        // These two read shared catalogs.
        if self.sessions.names.is_due(target) && !memory.pace.has_stalled() {
            counters.count_batch();
            (self.sessions.names).learn(connection.read_one(SharedNames::query([])).await?, true);
        }
        let has_wal = sample.server.has_wal();
        if has_wal && self.replication.is_due(target, &sample) && !memory.pace.has_stalled() {
            let outcome = match facts.sees_all_sessions.clone() {
                Ok(()) => (replication::read(connection, &sample, || counters.count_batch())
                    .await?)
                    .map_err(Gap::from),
                Err(gap) => Err(gap),
            };
            self.replication.keep(&sample, outcome);
        }
        if has_wal {
            self.replication.record(&mut sample);
        }
        sample.traffic.own_transactions_total =
            counters.count_poll(self.slow_connection.logins_total());
        for collector in SESSION_COLLECTORS.into_iter().chain(LOCK_COLLECTORS) {
            sample
                .coverage
                .record(collector, backends.as_ref().map_err(Gap::clone));
        }
        if let Some(rows) = &facts.horizon {
            let rows =
                (backends.as_ref().map_err(Gap::clone)).and(rows.as_ref().map_err(Gap::clone));
            sample.horizon = sample
                .coverage
                .record(Collector::XminHorizon, rows)
                .map(|rows| storage::horizon::horizon(rows, &self.sessions.names));
        }
        let has_readers = sample.server.is_aurora() && sample.server.role == Role::Primary;
        if let Some(horizon) = sample
            .horizon
            .as_mut()
            .filter(|_| has_readers && target.collects(Collector::AuroraInstances))
        {
            // A reader's old xmin must go as soon as its cause has. If this fails, the slow read reports why.
            let rows = connection
                .read_one(AURORA_INSTANCES.bind("own_instance", Sql::NULL))
                .await?;
            counters.count_batch();
            horizon.aurora_readers = aurora::readers(&rows.unwrap_or_default());
        }
        let Ok(mut backends) = backends else {
            return Ok(sample);
        };
        if !facts.tracks_activities {
            for collector in SESSION_COLLECTORS {
                sample
                    .coverage
                    .record::<()>(collector, Err(setting_is_off("track_activities")));
            }
        }

        let tracking = match backends.untracked {
            1.. if facts.tracks_activities => Err(untracked(backends.untracked)),
            _ => Ok(()),
        };
        sample.coverage.record(Collector::SessionTracking, tracking);
        let seeks =
            self.seeks_replayed_locks && backends.sessions.iter().any(|one| one.xid.is_some());
        if LOCK_COLLECTORS
            .into_iter()
            .any(|collector| target.collects(collector))
        {
            let mut poll = Poll {
                connection,
                target,
                sessions: &mut self.sessions,
                memory,
                sample: &mut sample,
                backends: &mut backends,
            };
            let outcome = self.locks.read(&mut poll, seeks).await?;
            for collector in LOCK_COLLECTORS {
                sample.coverage.record(collector, outcome.clone());
            }
        }
        if target.collects(Collector::Catalog) {
            sample.coverage.record(
                Collector::Catalog,
                self.locks.names.read_ahead(
                    &sample.server,
                    &backends,
                    !memory.pace.has_stalled() && backends.waiting.len() < CROWD,
                ),
            );
        }
        let stall_seconds = target.thresholds.get(LOCK_WAIT);
        sample.synchronous =
            sessions::synchronous::read(connection, &backends.sessions, stall_seconds).await?;
        sample.connections_used = Some(backends.slots_used);
        sample.resting_monitors = backends.resting_monitors;
        sample.parallel_workers = backends.parallel_workers;
        sample.sessions = backends.sessions;
        Ok(sample)
    }

    /// The facts, and the rows of the sessions.
    async fn read_first(
        &mut self,
        connection: &mut Connection,
        target: &Target,
        server: &Server,
        counters: &mut Counters,
    ) -> Result<(Facts, BatchResults), Outage> {
        // Twice at most, since news ends the rest.
        loop {
            let at_rest = self.sessions.queries_at_rest(target);
            let kept = (self.facts.take())
                .filter(|kept| at_rest.is_some() && kept.are_fresh(&target.settings));
            let sessions = at_rest
                .unwrap_or_else(|| self.sessions.queries(target, Texts::default()).collect());
            let names = &self.sessions.names;
            let (facts, results) = match kept {
                Some(kept) => (kept, connection.read(&sessions).await?),
                None => {
                    Facts::read_with(sessions, connection, target, server, names, counters).await?
                }
            };
            if !self.sessions.wakes_on(&results) {
                return Ok((facts, results));
            }
            counters.count_batch();
        }
    }

    /// What the polls of a new connection build on. Its login has just read the same catalogs.
    async fn greet(&mut self, connection: &mut Connection) -> Result<Server, Outage> {
        let names = SharedNames::query([]);
        let mut results = connection.read(&[SERVER, IS_DIRECT, names.clone()]).await?;
        self.sessions.is_direct =
            (results.rows(&IS_DIRECT)).is_ok_and(|rows| rows.first().is_true("is_direct"));
        self.sessions.names.learn(results.rows(&names), true);
        let facts = results.rows(&SERVER);
        Ok(server(
            facts
                .map_err(|error| OutageReason::ConnectionLost.because(error))?
                .first(),
        ))
    }
}

/// For a batch that began with [`SERVER`].
fn require_same_server(results: &mut BatchResults, server: &Server) -> Result<(), Outage> {
    match results.rows(&SERVER) {
        Ok(facts) if facts.first().text("identity") != server.identity => Err(other_server()),
        _ => Ok(()),
    }
}

fn other_server() -> Outage {
    OutageReason::ConnectionLost.because("the connection now reaches another server")
}

fn setting_is_off(setting: &str) -> Gap {
    Gap::new(
        format!("{setting} is off"),
        format!("Turn {setting} on and reload; no restart is needed."),
    )
    .fixed_by(Fix::TurnOn(setting.into()))
    .fixed_by(Fix::ReloadSettings)
}

fn untracked(sessions: usize) -> Gap {
    Gap::new(
        format!(
            "track_activities is off for {}",
            crate::human::count(sessions, "session")
        ),
        "Reset it for their role or database, as \\drds in psql lists them, or in the application. It applies from their next login.",
    )
}
