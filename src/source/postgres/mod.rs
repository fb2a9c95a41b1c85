//! The fast poll of PostgreSQL: one round trip while nothing waits.

mod connections;
mod counters;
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
use self::locks::LockTable;
use self::locks::names::Names;
use self::sessions::idle_session_cache::IdleSessionCache;
use self::sessions::{Backend, Backends};
use self::storage::horizon::HORIZON;
use super::aurora::{self, AuroraRead};
use super::schedule::old_transactions::{self, KnownTableLocks};
use super::schedule::replication_pace::LatestReplication;
use super::schedule::slow_scheduler::{KeepAlive, Scheduled, scheduled};
use super::statements::StatementRead;
use super::temp_files::TempFileRead;
use super::{BatchResults, Connection, Query, ReadError, Row, SlowConnection, Sql, query};
use crate::config::Target;
use crate::config::thresholds::LOCK_WAIT;
use crate::sample::{
    Collector, Fix, Flavor, Gap, GapKind, Hosting, Outage, OutageReason, Role, Sample, Server,
    Version, providers,
};

pub const SERVER: Query = query!("postgres/poll/server").frequent();
const SESSIONS: Query = query!("postgres/poll/sessions").frequent();
const PREPARED: Query = query!("postgres/poll/prepared").frequent();
const DATABASES: Query = query!("postgres/poll/databases").frequent();
const BACKEND_IDS: Query = query!("postgres/poll/backend_ids").frequent();
const IS_DIRECT: Query = query!("postgres/poll/is_direct");
const LOCKS: Query = query!("postgres/poll/locks");
const PROGRESS: Query = query!("postgres/poll/progress");

const AURORA_INSTANCES: Query = query!("postgres/poll/aurora_instances");

const SESSION_COLLECTORS: [Collector; 2] = [Collector::Sessions, Collector::Transactions];
const LOCK_COLLECTORS: [Collector; 2] = [Collector::Locks, Collector::RowLocks];

fn providers_own_databases() -> Sql {
    Sql::list(providers::databases(), Sql::postgres_literal)
}

pub(super) fn slow_reads(server: &Server) -> Vec<Scheduled> {
    let own = Sql::constant("aurora_db_instance_identifier()");
    let instances = AuroraRead(AURORA_INSTANCES.bind("own_instance", own));
    // Aurora archives no WAL.
    let first = match server.is_aurora() {
        true => scheduled(Collector::AuroraInstances, instances),
        false => scheduled(Collector::Archiver, replication::archiver::ArchiverRead),
    };
    // `KeepAlive` comes last, to return from the databases that the others visit.
    let reads = [
        scheduled(Collector::RoleLimits, connections::settings::Accounts),
        scheduled(Collector::Settings, connections::settings::Settings),
        scheduled(Collector::SessionState, RetainedStateRead::default()),
        scheduled(Collector::TempFiles, TempFileRead),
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
    identity: String,
    allows_prepared: bool,
    is_direct: bool,
    idle_sessions: IdleSessionCache,
    names: Names,
    replication: LatestReplication,
    slow_connection: Arc<SlowConnection>,
    known_table_locks: KnownTableLocks,
    pub seeks_replayed_locks: bool,
}

impl Watcher {
    pub fn new(slow_connection: Arc<SlowConnection>) -> Self {
        Self {
            identity: String::new(),
            allows_prepared: true,
            is_direct: false,
            idle_sessions: IdleSessionCache::default(),
            replication: LatestReplication::default(),
            names: Names::new(Arc::clone(&slow_connection)),
            slow_connection,
            known_table_locks: KnownTableLocks::default(),
            seeks_replayed_locks: false,
        }
    }

    pub async fn poll(
        &mut self,
        connection: &mut Connection,
        target: &Target,
        counters: &mut Counters,
    ) -> Result<Sample, Outage> {
        if self.is_direct {
            connection.prepare_frequent_queries();
        }
        let mut batch = vec![SERVER, DATABASES, BACKEND_IDS];
        let changed_since = self.idle_sessions.changed_since(target);
        batch.extend(self.session_queries(target, false, changed_since));
        batch.extend(target.collects(Collector::XminHorizon).then_some(HORIZON));
        batch.extend(self.identity.is_empty().then_some(IS_DIRECT));
        let mut results = connection.read(&batch).await?;
        self.is_direct |=
            (results.rows(&IS_DIRECT)).is_ok_and(|rows| rows.first().is_true("is_direct"));
        let facts = results
            .rows(&SERVER)
            .map_err(|error| OutageReason::ConnectionLost.because(error))?;
        let facts = facts.first();
        let mut sample = Sample {
            taken: super::now(),
            server: server(facts),
            ..Sample::default()
        };
        if self.identity.is_empty() {
            self.identity.clone_from(&sample.server.identity);
        }
        self.require_same_server(facts)?;
        self.allows_prepared = facts.is_true("allows_prepared");
        sample.connections_limit = facts.get("connections_limit");
        counters.record(
            results.rows(&DATABASES),
            facts.is_true("tracks_counts"),
            target,
            &mut sample,
        );
        // Aurora's readers share the writer's storage, and refuse the functions that tell of WAL.
        let has_wal = !sample.server.is_aurora() || sample.server.role == Role::Primary;
        if has_wal && self.replication.is_due(target, &sample) {
            let outcome = match sees_all_sessions(facts) {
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

        let backends = match sees_all_sessions(facts) {
            Ok(()) => (self.backends(connection, target, &mut results).await?).map_err(Gap::from),
            Err(gap) => Err(gap),
        };
        for collector in SESSION_COLLECTORS.into_iter().chain(LOCK_COLLECTORS) {
            sample
                .coverage
                .record(collector, backends.as_ref().map_err(Gap::clone));
        }
        if let Some(rows) = results.take(&HORIZON) {
            let rows = backends
                .as_ref()
                .map_err(Gap::clone)
                .and(rows.map_err(Gap::from));
            sample.horizon = sample
                .coverage
                .record(Collector::XminHorizon, rows)
                .map(|rows| storage::horizon::horizon(&rows));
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
        if !facts.is_true("tracks_activities") {
            for collector in SESSION_COLLECTORS {
                sample
                    .coverage
                    .record::<()>(collector, Err(setting_is_off("track_activities")));
            }
        }

        let tracking = match backends.untracked {
            1.. if facts.is_true("tracks_activities") => Err(untracked(backends.untracked)),
            _ => Ok(()),
        };
        sample.coverage.record(Collector::SessionTracking, tracking);
        let seeks =
            self.seeks_replayed_locks && backends.sessions.iter().any(|one| one.xid.is_some());
        let reads_locks = LOCK_COLLECTORS
            .into_iter()
            .any(|collector| target.collects(collector))
            && (backends.any_waits
                || seeks
                || self.known_table_locks.is_due(&backends.sessions, target));
        if reads_locks {
            let outcome = self
                .read_locks(connection, target, &mut backends, &mut sample)
                .await?;
            for collector in LOCK_COLLECTORS {
                sample.coverage.record(collector, outcome.clone());
            }
            self.known_table_locks.remember(&backends.sessions, target);
        } else {
            self.known_table_locks.recall(&mut backends.sessions);
        }
        if target.collects(Collector::Catalog) {
            sample.coverage.record(
                Collector::Catalog,
                self.names.read_ahead(&sample.server, &backends),
            );
        }
        let stall_seconds = target.thresholds.get(LOCK_WAIT);
        sample.synchronous =
            sessions::synchronous::read(connection, &backends.sessions, stall_seconds).await?;
        sample.connections_used = Some(backends.slots_used);
        sample.parallel_workers = backends.parallel_workers;
        sample.sessions = backends.sessions;
        Ok(sample)
    }

    fn require_same_server(&self, facts: Row<'_>) -> Result<(), Outage> {
        if facts.text("identity") == self.identity {
            return Ok(());
        }
        Err(OutageReason::ConnectionLost.because("the connection now reaches another server"))
    }

    fn session_queries(
        &self,
        target: &Target,
        all_text: bool,
        changed_since: Sql,
    ) -> impl Iterator<Item = Query> + use<> {
        let sessions = SESSIONS
            .bind("is_direct", self.is_direct)
            .bind("all_text", all_text)
            .bind("busy_text", target.collects(Collector::Activity))
            .bind(
                "text_from_seconds",
                old_transactions::text_from_seconds(target),
            )
            .bind("changed_since", changed_since);
        std::iter::once(sessions).chain(self.allows_prepared.then_some(PREPARED))
    }

    /// Those that the server has sent, and the others from memory. If memory cannot serve, all are read.
    async fn backends(
        &mut self,
        connection: &mut Connection,
        target: &Target,
        results: &mut BatchResults,
    ) -> Result<Result<Backends, ReadError>, Outage> {
        let (changed, prepared) = match (results.rows(&SESSIONS), results.rows(&PREPARED)) {
            (Ok(changed), Ok(prepared)) => (changed, prepared),
            (Err(error), _) | (_, Err(error)) => return Ok(Err(error)),
        };
        let present = results.rows(&BACKEND_IDS).unwrap_or_default();
        if let Some(all) = self.idle_sessions.complete(&changed, present.first()) {
            return Ok(Ok(Backends::new(all, &prepared)));
        }
        let batch: Vec<Query> = self
            .session_queries(target, false, sessions::idle_session_cache::ALWAYS)
            .collect();
        Ok(read_backends(&mut connection.read(&batch).await?))
    }

    /// Sessions are read again after the locks, so that every holder is among them.
    async fn read_locks(
        &mut self,
        connection: &mut Connection,
        target: &Target,
        backends: &mut Backends,
        sample: &mut Sample,
    ) -> Result<Result<(), ReadError>, Outage> {
        let examined = backends.worth_examining(target, self.seeks_replayed_locks);
        let mut batch = vec![SERVER, LOCKS.bind_ids("pids", examined.iter().copied())];
        batch.extend(self.session_queries(
            target,
            backends.any_waits || self.seeks_replayed_locks,
            sessions::idle_session_cache::ALWAYS,
        ));
        batch.extend(backends.any_changes_schema().then_some(PROGRESS));
        batch.extend(locks::safe_snapshots::query(backends));
        let mut results = connection.read(&batch).await?;
        if let Ok(facts) = results.rows(&SERVER) {
            self.require_same_server(facts.first())?;
        }
        let (rows, later) = match (results.rows(&LOCKS), read_backends(&mut results)) {
            (Ok(rows), Ok(later)) => (rows, later),
            (Err(error), _) | (_, Err(error)) => return Ok(Err(error)),
        };
        *backends = later;
        let table = LockTable::new(&rows, backends);
        self.names
            .look_up(
                connection,
                &sample.server,
                backends,
                table.relations_to_name(&examined),
            )
            .await?;
        sample.waits =
            match locks::waits::resolve(connection, &table, backends, &self.names).await? {
                Ok(waits) => waits,
                Err(error) => return Ok(Err(error)),
            };
        sample
            .waits
            .extend(locks::safe_snapshots::waits(&mut results, backends));
        table.describe_holders(
            &examined,
            &self.names,
            &results.rows(&PROGRESS).unwrap_or_default(),
            &mut backends.sessions,
        );
        Ok(Ok(()))
    }
}

fn read_backends(results: &mut BatchResults) -> Result<Backends, ReadError> {
    Ok(Backends::new(
        &Backend::all(&results.rows(&SESSIONS)?),
        &results.rows(&PREPARED)?,
    ))
}

/// Without the privilege the server gives no error, only NULLs for other roles' sessions.
fn sees_all_sessions(facts: Row<'_>) -> Result<(), Gap> {
    if facts.is_true("sees_all_sessions") {
        return Ok(());
    }
    let role = facts.text("monitor_user").to_owned();
    let remedy = "Grant pg_monitor to the role, and let it inherit. No restart is needed.";
    let inherit = Version::parse(facts.text("version")).major >= 16;
    let reason = format!("the role {role} lacks the privileges of pg_monitor");
    Err(Gap::new(reason, remedy)
        .of_kind(GapKind::Privilege)
        .fixed_by(Fix::GrantPgMonitor { role, inherit }))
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
