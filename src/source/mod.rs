//! Everything that talks to a monitored server. Rows come in; an engine-neutral [`Sample`] goes out.

mod aurora;
mod connection;
pub mod exporter;
mod inspection;
mod lock_names;
mod login;
pub mod mysql;
mod pgbouncer;
pub mod postgres;
mod purpose;
mod schedule;
mod statements;
mod temp_files;

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};
use std::time::SystemTime;

use tokio::time::Instant;

pub use self::connection::error::{ReadError, ReadErrorKind};
use self::connection::name_check::NameCheck;
pub use self::connection::query::Query;
pub(crate) use self::connection::query::query;
pub use self::connection::rows::{Row, Rows};
pub use self::connection::slow::{SlowConnection, SlowReader};
pub use self::connection::sql::Sql;
pub use self::connection::{BatchResults, Connection, Limits};
pub use self::inspection::{Inspection, InspectionError};
pub use self::login::encryption::encryption;
pub use self::login::home_database;
use self::login::hung_logins::FastLogin;
use self::schedule::lock_memory::LockMemory;
pub use self::schedule::slow_scheduler::{SlowRead, SlowScheduler};
use crate::config::Target;
use crate::sample::{
    Engine, Layer, Moment, Outage, OutageReason, Sample, SessionId, SessionKind, SessionState, Wait,
};

pub fn now() -> Moment {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    Moment {
        wall: SystemTime::now(),
        monotonic_seconds: START.elapsed().as_secs_f64(),
    }
}

/// A target's fast connection, which logs in again whenever it has to.
pub struct Source {
    target: Arc<Target>,
    slow_connection: Arc<SlowConnection>,
    connected: Option<(Connection, Watcher)>,
    login: FastLogin,
    name_check: NameCheck,
    has_timed_out: bool,
    postgres_counters: postgres::Counters,
    /// It outlives a connection that is given up over a read that stalled.
    lock_memory: LockMemory,
    /// Whether a standby waits behind a lock that it has replayed, so that polls look for its holder here.
    pub seeks_replayed_locks: bool,
}

/// What an engine's poll remembers for the life of one connection.
enum Watcher {
    Postgres(Box<postgres::Watcher>),
    MySql(Box<mysql::Watcher>),
    PgBouncer(pgbouncer::Watcher),
}

impl Source {
    pub fn new(target: Arc<Target>) -> Self {
        Self {
            slow_connection: Arc::new(SlowConnection::new(Arc::clone(&target))),
            target,
            connected: None,
            login: FastLogin::default(),
            name_check: NameCheck::default(),
            has_timed_out: false,
            seeks_replayed_locks: false,
            postgres_counters: postgres::Counters::default(),
            lock_memory: LockMemory::default(),
        }
    }

    pub fn slow_connection(&self) -> Arc<SlowConnection> {
        Arc::clone(&self.slow_connection)
    }

    /// Goes on with other settings, and the same connections. The login must be as it was.
    pub fn follow(&mut self, target: &Arc<Target>) {
        let earlier = std::mem::replace(&mut self.target, Arc::clone(target));
        self.slow_connection.follow(Arc::clone(target));
        if earlier.disabled_collectors != target.disabled_collectors {
            self.connected =
                (self.connected.take()).map(|(connection, _)| (connection, self.new_watcher()));
        }
    }

    /// Whether the server's lock manager is stuck, so that any slow read would cost the second connection.
    pub fn finds_locks_stalled(&self) -> bool {
        self.lock_memory.pace.has_stalled()
    }

    /// A login, the first answer and each later read end by the fast deadline. The sample's slow sample is left empty.
    pub async fn poll(&mut self) -> Result<Sample, Outage> {
        let outcome = self.poll_or_log_in().await;
        let times_out = matches!(&outcome, Err(outage) if outage.reason == OutageReason::TimedOut);
        if std::mem::replace(&mut self.has_timed_out, times_out) || times_out {
            self.slow_connection.interrupt();
        }
        let mut sample = outcome?;
        if self
            .name_check
            .finds_it_moved(&sample, &self.slow_connection)
            && let Some((connection, _)) = self.connected.take()
        {
            connection.close().await;
        }
        sample
            .coverage
            .retain(|collector| self.target.collects(collector));
        sample.traffic.own_logins_total = self.slow_connection.logins_total();
        reconcile(&mut sample);
        purpose::assign(sample.sessions.iter_mut());
        purpose::name_slot_creations(&mut sample);
        for wait in sample
            .waits
            .iter_mut()
            .filter(|wait| wait.layer == Layer::Advisory)
        {
            wait.object = lock_names::shown(&wait.object, &self.target, &sample.server);
        }
        Ok(sample)
    }

    pub async fn close(&mut self) {
        if let Some((connection, _)) = self.connected.take() {
            connection.close().await;
        }
        self.slow_connection.close().await;
    }

    async fn poll_or_log_in(&mut self) -> Result<Sample, Outage> {
        match self.connected.take() {
            Some((connection, Watcher::MySql(watcher))) if watcher.wants_new_login() => {
                connection.close().await;
                self.slow_connection.close().await;
            }
            Some((connection, watcher)) => match self.poll_on(connection, watcher).await {
                // Someone ending our session is no outage if we can get back in.
                Err(outage) if outage.reason == OutageReason::ConnectionLost => {}
                outcome => return outcome,
            },
            None => {}
        }
        login::credentials::prepare(&self.target).await?;
        let mut connection = self.login.open(&self.target).await?;
        connection.missing_columns = self.slow_connection.missing_columns.clone();
        self.poll_on(connection, self.new_watcher()).await
    }

    fn new_watcher(&self) -> Watcher {
        let slow = self.slow_connection();
        match self.target.url.engine {
            Engine::Postgres => Watcher::Postgres(Box::new(postgres::Watcher::new(slow))),
            Engine::MySql => Watcher::MySql(Box::new(mysql::Watcher::new(slow))),
            Engine::PgBouncer => Watcher::PgBouncer(pgbouncer::Watcher::default()),
        }
    }

    async fn poll_on(
        &mut self,
        mut connection: Connection,
        watcher: Watcher,
    ) -> Result<Sample, Outage> {
        connection.begin_poll();
        let outcome = self.read(connection, watcher).await;
        if outcome.is_err() {
            self.lock_memory = LockMemory::default();
        }
        outcome
    }

    /// The connection is put back only after a whole poll, so a failure or the deadline discards it.
    async fn read(
        &mut self,
        mut connection: Connection,
        mut watcher: Watcher,
    ) -> Result<Sample, Outage> {
        loop {
            let known = connection.missing_columns.count();
            let (target, counters) = (&self.target, &mut self.postgres_counters);
            let memory = &mut self.lock_memory;
            let sample = match &mut watcher {
                Watcher::Postgres(watcher) => {
                    watcher.seeks_replayed_locks = self.seeks_replayed_locks;
                    watcher
                        .poll(&mut connection, target, counters, memory)
                        .await
                }
                Watcher::MySql(watcher) => watcher.poll(&mut connection, target, memory).await,
                Watcher::PgBouncer(watcher) => watcher.poll(&mut connection, target).await,
            }?;
            if connection.has_stalled() {
                return Ok(sample);
            }
            if connection.missing_columns.count() == known {
                self.connected = Some((connection, watcher));
                return Ok(sample);
            }
            watcher = self.new_watcher();
        }
    }
}

/// Sessions and locks are read moments apart. This leaves only waits whose ends both still exist.
fn reconcile(sample: &mut Sample) {
    let Sample {
        waits,
        brief_waits,
        sessions,
        coverage,
        ..
    } = sample;
    let mut holds = |wait: &mut Wait| {
        let had_blockers = !wait.blockers.is_empty();
        wait.blockers
            .retain(|blocker| blocker.id != wait.waiter && sessions.contains(&blocker.id));
        // Sorting puts a shown edge ahead of its inferred twin.
        wait.blockers.sort();
        wait.blockers
            .dedup_by(|later, earlier| later.id == earlier.id);
        let still_waits = sessions.get(&wait.waiter).is_some_and(|session| {
            session.kind != SessionKind::Monitor && session.state.is_running()
        });
        let is_collected = coverage
            .iter()
            .any(|(collector, _)| collector == wait.layer.collector());
        still_waits && is_collected && had_blockers != wait.blockers.is_empty()
    };
    waits.retain_mut(&mut holds);
    brief_waits.retain_mut(holds);
    for wait in waits.iter().chain(&*brief_waits) {
        if let Some(waiter) = sessions.get_mut(&wait.waiter) {
            waiter.state = SessionState::Waiting;
        }
    }
    let mut stale_seconds: BTreeMap<&SessionId, Option<u32>> = BTreeMap::new();
    for blocker in waits.iter().flat_map(|wait| &wait.blockers) {
        // One fresh edge is enough, and `None` is the least.
        let least = stale_seconds
            .entry(&blocker.id)
            .or_insert(blocker.stale_seconds);
        *least = blocker.stale_seconds.min(*least);
    }
    for (id, seconds) in stale_seconds {
        if let Some(blocker) = sessions.get_mut(id) {
            blocker.stale_seconds = seconds;
        }
    }
}
