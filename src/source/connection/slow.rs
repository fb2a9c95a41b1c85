//! A target's second connection, for reads that can block or need another database.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use tokio::sync::{Mutex, watch};
use tokio::time::Instant;

use super::missing_columns::MissingColumns;
use crate::config::Target;
use crate::sample::{Engine, Outage, OutageReason, Server, providers};
use crate::source::login::gate::Pass;
use crate::source::login::home_database;
use crate::source::login::hung_logins::SlowLogins;
use crate::source::schedule::pace::Effort;
use crate::source::{
    BatchResults, Connection, Limits, Query, ReadError, ReadErrorKind, Rows, mysql, postgres,
};

/// About how long PostgreSQL takes to free the slot of a connection that has said goodbye.
const SLOT_RELEASE: Duration = Duration::from_millis(100);

pub struct SlowConnection {
    /// The polls that found a session at work, or lately at work. Some reads are of no use while it stands still.
    work_total: AtomicU64,
    target: watch::Sender<Arc<Target>>,
    pub(in crate::source) missing_columns: MissingColumns,
    /// Locked for the whole of a visit too, so that there is never a third connection.
    line: Mutex<Line>,
    connection_id: AtomicU64,
    logins_total: AtomicU64,
    busy_microseconds: AtomicU64,
    spent_microseconds: AtomicU64,
    /// The first time that the fast connection had no answer since this one was last used.
    interrupted_at: watch::Sender<Option<Instant>>,
    wants_new_login: AtomicBool,
    latest_login_reached: watch::Sender<Option<String>>,
    visits_from: watch::Sender<Instant>,
}

/// The slow connection, provided that it reaches the same server as the fast one.
#[derive(Clone, Copy)]
pub struct SlowReader<'a> {
    pub connection: &'a SlowConnection,
    pub server: &'a Server,
    target: &'a Target,
}

impl<'a> SlowReader<'a> {
    pub fn target(self) -> &'a Target {
        self.target
    }

    pub async fn read(self, queries: &[Query]) -> Result<BatchResults, ReadError> {
        self.connection.read(self.server, None, queries).await
    }

    pub async fn read_one(self, query: Query) -> Result<Rows, ReadError> {
        self.read(std::slice::from_ref(&query)).await?.rows(&query)
    }

    /// On PostgreSQL. Another database than the URL's is left at once.
    pub async fn read_in(self, database: &str, query: Query) -> Result<Rows, ReadError> {
        (self
            .read_all_in(database, std::slice::from_ref(&query))
            .await?)
            .rows(&query)
    }

    pub async fn read_all_in(
        self,
        database: &str,
        batch: &[Query],
    ) -> Result<BatchResults, ReadError> {
        let visited = (database != home_database(&self.target().url)).then_some(database);
        self.connection.read(self.server, visited, batch).await
    }

    /// On a connection that ends with the batch, and with it whatever the batch has set or prepared. On MySQL the
    /// batch has to choose the database itself.
    pub async fn visit(self, database: &str, batch: &[Query]) -> Result<BatchResults, ReadError> {
        (self.connection.read(self.server, Some(database), batch)).await
    }
}

#[derive(Default)]
struct Line {
    home: Option<Connection>,
    logins: SlowLogins,
    /// The identity of the server that `logins` were meant for.
    server_identity: String,
}

impl SlowConnection {
    pub fn new(target: Arc<Target>) -> Self {
        Self {
            work_total: AtomicU64::default(),
            target: watch::Sender::new(target),
            visits_from: watch::Sender::new(Instant::now()),
            missing_columns: MissingColumns::default(),
            line: Mutex::default(),
            connection_id: AtomicU64::new(0),
            logins_total: AtomicU64::new(0),
            busy_microseconds: AtomicU64::new(0),
            spent_microseconds: AtomicU64::new(0),
            interrupted_at: watch::Sender::new(None),
            wants_new_login: AtomicBool::new(false),
            latest_login_reached: watch::Sender::new(None),
        }
    }

    pub fn target(&self) -> Arc<Target> {
        Arc::clone(&self.target.borrow())
    }

    /// For a target with the same login.
    pub fn follow(&self, target: Arc<Target>) {
        self.target.send_replace(target);
    }

    /// A visit to another database costs two logins. Those that can wait do so while a large fleet logs in.
    pub fn put_off_visits(&self, delay: Duration) {
        self.visits_from.send_replace(Instant::now() + delay);
    }

    pub fn puts_off_visits(&self) -> bool {
        Instant::now() < *self.visits_from.borrow()
    }

    /// Whether a read would begin at once, with no login.
    pub fn is_ready(&self) -> bool {
        self.line.try_lock().is_ok_and(|line| line.home.is_some())
    }

    /// Resolves between two reads, when a task that uses this can be ended without the connection being lost.
    pub async fn until_idle(&self) -> impl Sized {
        self.line.lock().await
    }

    /// Our session's id on the server, or 0.
    pub fn connection_id(&self) -> u64 {
        self.connection_id.load(Ordering::Relaxed)
    }

    /// So that our visits to other databases are not taken for an application's churn.
    pub fn logins_total(&self) -> u64 {
        self.logins_total.load(Ordering::Relaxed)
    }

    pub fn note_work(&self) {
        self.work_total.fetch_add(1, Ordering::Relaxed);
    }

    pub fn work_total(&self) -> u64 {
        self.work_total.load(Ordering::Relaxed)
    }

    /// How long its statements have run, in all. Waiting out a lock or an outage is no work for the server.
    pub fn busy(&self) -> Duration {
        Duration::from_micros(self.busy_microseconds.load(Ordering::Relaxed))
    }

    /// How long all reads have taken, with their logins. Waiting out a hung login or an outage is not counted.
    pub fn time_spent(&self) -> Duration {
        Duration::from_micros(self.spent_microseconds.load(Ordering::Relaxed))
    }

    /// The fast connection has had no answer, so whatever this one has open may be dead too.
    pub fn interrupt(&self) {
        self.interrupted_at
            .send_modify(|first| *first = first.or(Some(Instant::now())));
    }

    fn is_interrupted(&self) -> bool {
        self.interrupted_at.borrow().is_some()
    }

    /// Makes the next read log in anew.
    pub fn renew(&self) {
        self.wants_new_login.store(true, Ordering::Relaxed);
    }

    /// The identity of the server that a login has reached since the last call.
    pub fn take_server_reached(&self) -> Option<String> {
        self.latest_login_reached.send_replace(None)
    }

    pub fn to<'a>(&'a self, target: &'a Target, server: &'a Server) -> SlowReader<'a> {
        SlowReader {
            connection: self,
            server,
            target,
        }
    }

    /// On PostgreSQL, when the lock manager may keep it waiting. A login would wait there too, so the connection
    /// is kept for as long as possible.
    pub async fn read_patiently(
        &self,
        server: &Server,
        queries: &[Query],
    ) -> Result<BatchResults, ReadError> {
        if !self.is_ready() {
            self.read(server, None, &[]).await?;
        }
        let mut line = self.line.lock().await;
        let lost = || OutageReason::ConnectionLost.because("it has left for another database");
        let mut connection = line.home.take().ok_or_else(lost)?;
        let batch = [&[postgres::SERVER], queries].concat();
        let mut results = Limits::PATIENT.bound(connection.read(&batch)).await?;
        if results.rows(&postgres::SERVER)?.first().text("identity") != server.identity {
            connection.close().await;
            return Err(other_server());
        }
        line.home = Some(connection);
        Ok(results)
    }

    /// For a caller with a pace of its own. What it takes is not held against the slow reads.
    pub(in crate::source) async fn read_apart(
        &self,
        server: &Server,
        queries: &[Query],
    ) -> (Result<BatchResults, ReadError>, Effort) {
        let mut line = self.line.lock().await;
        let clocks = [&self.spent_microseconds, &self.busy_microseconds];
        let before = clocks.map(|clock| (clock, clock.load(Ordering::Relaxed)));
        let results = self.read_on(&mut line, server, None, queries).await;
        let [duration, cost] = before.map(|(clock, before)| {
            Duration::from_micros(clock.swap(before, Ordering::Relaxed) - before)
        });
        (results, Effort { duration, cost })
    }

    async fn read(
        &self,
        server: &Server,
        visited: Option<&str>,
        queries: &[Query],
    ) -> Result<BatchResults, ReadError> {
        let mut line = self.line.lock().await;
        self.read_on(&mut line, server, visited, queries).await
    }

    async fn read_on(
        &self,
        line: &mut Line,
        server: &Server,
        visited: Option<&str>,
        queries: &[Query],
    ) -> Result<BatchResults, ReadError> {
        let target = self.target();
        if target.url.engine == Engine::Postgres && visited.is_some_and(providers::owns_database) {
            return Err(ReadError {
                kind: ReadErrorKind::Forbidden,
                message: "the database belongs to the hosting provider".to_owned(),
            });
        }
        let identity = if target.url.engine == Engine::MySql {
            mysql::SERVER
        } else {
            postgres::SERVER
        };
        let batch: Vec<Query> = std::iter::once(&identity).chain(queries).cloned().collect();

        if line.server_identity != server.identity {
            line.server_identity.clone_from(&server.identity);
            line.logins = SlowLogins::default();
        }
        let logs_in = line.home.is_none()
            || visited.is_some()
            || self.is_interrupted()
            || self.wants_new_login.load(Ordering::Relaxed);
        let pass = match logs_in {
            true => line.logins.pass(&target).await,
            false => None,
        };
        let (started, logins_before) = (Instant::now(), self.logins_total());
        let outcome = Limits::SLOW
            .bound(self.run(line, &target, visited, &batch, pass))
            .await;
        if !self.is_interrupted() && !line.logins.hangs(visited) {
            self.spent_microseconds
                .fetch_add(started.elapsed().as_micros() as u64, Ordering::Relaxed);
        }
        let (connection, mut results) = outcome?;
        let answered = results.rows(&identity);
        if let Ok(rows) = &answered
            && self.logins_total() > logins_before
        {
            self.latest_login_reached
                .send_replace(rows.first().get("identity"));
        }
        let is_same = answered
            .as_ref()
            .is_ok_and(|rows| rows.first().text("identity") == server.identity);
        if is_same && visited.is_none() {
            line.home = Some(connection);
        } else {
            connection.close().await;
        }
        let connection_id = answered?
            .first()
            .get("connection_id")
            .filter(|_| line.home.is_some());
        self.connection_id
            .store(connection_id.unwrap_or(0), Ordering::Relaxed);
        if !is_same {
            return Err(other_server());
        }
        Ok(results)
    }

    /// Does not wait for a read that is under way.
    pub async fn close(&self) {
        let connection = self
            .line
            .try_lock()
            .ok()
            .and_then(|mut line| line.home.take());
        if let Some(connection) = connection {
            self.connection_id.store(0, Ordering::Relaxed);
            connection.close().await;
        }
    }

    async fn run(
        &self,
        line: &mut Line,
        target: &Arc<Target>,
        visited: Option<&str>,
        batch: &[Query],
        pass: Option<Pass>,
    ) -> Result<(Connection, BatchResults), Outage> {
        let interrupted_at = self.interrupted_at.send_replace(None);
        if let Some(at) = interrupted_at {
            line.logins.abandon_the_lost(target, at);
        }
        let is_stale =
            self.wants_new_login.swap(false, Ordering::Relaxed) || interrupted_at.is_some();
        match line.home.take() {
            Some(connection) if is_stale || visited.is_some() => connection.close().await,
            Some(mut connection) => match self.timed(&mut connection, batch).await {
                // The server may have dropped it while it rested.
                Err(outage) if outage.reason == OutageReason::ConnectionLost => {}
                outcome => return outcome.map(|results| (connection, results)),
            },
            None => {}
        }
        line.logins.await_turn(visited).await?;
        self.logins_total.fetch_add(1, Ordering::Relaxed);
        let mut connection = match line.logins.open(target, visited, pass).await {
            Err(outage) if outage.reason == OutageReason::TooManyConnections => {
                tokio::time::sleep(SLOT_RELEASE).await;
                line.logins.open(target, visited, None).await?
            }
            outcome => outcome?,
        };
        connection.missing_columns = self.missing_columns.clone();
        let results = self.timed(&mut connection, batch).await?;
        Ok((connection, results))
    }

    async fn timed(
        &self,
        connection: &mut Connection,
        batch: &[Query],
    ) -> Result<BatchResults, Outage> {
        let started = Instant::now();
        let outcome = connection.read(batch).await;
        let lock_timeouts = outcome
            .as_ref()
            .map_or(0, |results| results.count_of(ReadErrorKind::Locked));
        let busy = started
            .elapsed()
            .saturating_sub(connection.lock_timeout() * lock_timeouts as u32);
        if !self.is_interrupted() {
            self.busy_microseconds
                .fetch_add(busy.as_micros() as u64, Ordering::Relaxed);
        }
        outcome
    }
}

pub(super) fn other_server() -> ReadError {
    ReadError {
        kind: ReadErrorKind::OtherServer,
        message: "the two connections to this target reach different servers".to_owned(),
    }
}
