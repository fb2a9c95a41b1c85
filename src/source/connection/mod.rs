//! One connection, on which every statement has a server-side time limit and several share a round trip.
//!
//! Dropping a read half-way leaves the protocol in an unknown state, so whoever applies a deadline must
//! drop the connection with it.

pub mod custom;
pub mod error;
pub mod missing_columns;
pub mod name_check;
pub mod prepared;
pub mod query;
pub mod rows;
pub mod slow;
pub mod sql;

use std::time::Duration;

use fnv::FnvHashMap;
use futures_util::TryStreamExt;
use sqlx::mysql::MySqlRow;
use sqlx::postgres::PgRow;
use sqlx::{AssertSqlSafe, Column, Either, Executor, Row};
use tokio::time::{Instant, timeout_at};

use self::error::{ReadError, ReadErrorKind};
use self::missing_columns::MissingColumns;
use self::prepared::Prepared;
use self::query::{QueryName, query};
use super::login::{self, Driver};
use super::{Query, Rows};

use crate::config::Target;
use crate::sample::{Engine, Outage, OutageReason};

const POSTGRES_GUARDS: Query = query!("postgres/poll/guards");
const GENERIC_PLANS: Query = query!("postgres/poll/generic_plans");
const MYSQL_GUARDS: Query = query!("mysql/poll/guards");
const USUAL_BATCH_QUERIES: usize = 8;
const POSTGRES_LOCK_TIMEOUT: Duration = Duration::from_millis(500);
/// The least that MySQL takes.
const MYSQL_LOCK_TIMEOUT: Duration = Duration::from_secs(1);

const FIRST_BACKOFF: Duration = Duration::from_secs(2);
const MAX_BACKOFF: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub statement: Duration,
    /// For everything that one use of the connection does, the login included. Longer than `statement`.
    pub deadline: Duration,
}

impl Limits {
    pub const FAST: Self = Self {
        statement: Duration::from_secs(2),
        deadline: Duration::from_millis(4500),
    };
    pub const SLOW: Self = Self {
        statement: Duration::from_secs(5),
        deadline: Duration::from_secs(10),
    };

    /// For the one read that may have to outwait a queue for PostgreSQL's lock manager.
    pub const PATIENT: Self = Self {
        statement: Duration::from_secs(60),
        deadline: Duration::from_secs(90),
    };

    /// Runs `work` until the deadline. It must own the connection that it uses, so that both end together.
    pub async fn bound<T>(
        self,
        work: impl Future<Output = Result<T, Outage>>,
    ) -> Result<T, Outage> {
        tokio::time::timeout(self.deadline, work)
            .await
            .unwrap_or_else(|_| Err(self.no_answer()))
    }

    pub fn no_answer(self) -> Outage {
        let seconds = self.deadline.as_secs_f64();
        OutageReason::TimedOut.because(format!("no answer within {seconds} s"))
    }
}

pub struct Connection {
    driver: Driver,
    engine: Engine,
    /// Statements that open each batch. On PostgreSQL they are local to it, so nothing leaks through a pooler.
    guards: String,
    guard_count: usize,
    forbidden_retry: Duration,
    backoffs: FnvHashMap<QueryName, Backoff>,
    prepared: Prepared,
    pub(super) missing_columns: MissingColumns,
    progress: Progress,
}

/// How far a poll has come, which decides what a read without an answer means.
#[derive(Clone, Copy)]
enum Progress {
    /// Its user keeps the time.
    NoPoll,
    /// The server may be down.
    Unanswered { began: Instant },
    /// The server is up. No read begins after the deadline, and one with no answer fails alone.
    Answered { began: Instant },
    /// A read was left half-way, so no other can follow it.
    Stalled,
}

struct Backoff {
    error: ReadError,
    pause: Duration,
    until: Instant,
}

/// The outcome of each query of a batch.
#[derive(Debug, Default)]
pub struct BatchResults(Vec<(QueryName, Result<Rows, ReadError>)>);

impl BatchResults {
    /// `None` if the query was not in the batch. One that was there several times answers in order.
    pub fn take(&mut self, query: &Query) -> Option<Result<Rows, ReadError>> {
        let position = self.0.iter().position(|(name, _)| *name == query.name)?;
        Some(self.0.remove(position).1)
    }

    /// `None` also if the query failed.
    pub fn peek(&self, query: &Query) -> Option<&Rows> {
        let (_, outcome) = self.0.iter().find(|(name, _)| *name == query.name)?;
        outcome.as_ref().ok()
    }

    /// Like [`BatchResults::take`], with no rows for a query that was not in the batch.
    pub fn rows(&mut self, query: &Query) -> Result<Rows, ReadError> {
        self.take(query).unwrap_or_else(|| Ok(Rows::default()))
    }

    pub(super) fn has_failure(&self) -> bool {
        self.0.iter().any(|(_, outcome)| outcome.is_err())
    }

    /// How many queries failed in this way.
    pub(super) fn count_of(&self, kind: ReadErrorKind) -> usize {
        let errors = self
            .0
            .iter()
            .filter_map(|(_, outcome)| outcome.as_ref().err());
        errors.filter(|error| error.kind == kind).count()
    }
}

impl Connection {
    /// `database` is for PostgreSQL; by default the URL's.
    pub async fn open(
        target: &Target,
        database: Option<&str>,
        limits: Limits,
    ) -> Result<Self, Outage> {
        let settings = &target.settings;
        let mut connection = Self {
            driver: login::connect(target, database).await?,
            engine: target.url.engine,
            guards: String::new(),
            guard_count: 0,
            forbidden_retry: settings.slow_interval,
            backoffs: FnvHashMap::default(),
            prepared: Prepared::default(),
            missing_columns: MissingColumns::default(),
            progress: Progress::NoPoll,
        };
        let statement_ms = limits.statement.as_millis();
        match connection.engine {
            Engine::Postgres => POSTGRES_GUARDS
                .bind("statement_ms", statement_ms)
                .bind("lock_ms", POSTGRES_LOCK_TIMEOUT.as_millis())
                .write_to(&mut connection.guards),
            Engine::MySql => {
                let idle_seconds = 3 * settings.interval.max(settings.slow_interval).as_secs() + 30;
                let guards = MYSQL_GUARDS
                    .bind("statement_ms", statement_ms)
                    .bind("lock_seconds", MYSQL_LOCK_TIMEOUT.as_secs())
                    .bind("idle_seconds", idle_seconds);
                connection
                    .read_one(guards)
                    .await?
                    .map_err(|error| OutageReason::LoginRefused.because(error))?;
            }
            Engine::PgBouncer => {}
        }
        connection.guard_count = connection.guards.matches(';').count();
        Ok(connection)
    }

    /// Runs the queries in order, in one round trip if none fails. Each fails alone. One that timed out
    /// or is forbidden rests for a while, and meanwhile answers with its last error.
    pub async fn read(&mut self, queries: &[Query]) -> Result<BatchResults, Outage> {
        let mut results = BatchResults(Vec::with_capacity(queries.len()));
        let mut due = Vec::with_capacity(queries.len());
        for query in queries {
            match self
                .backoffs
                .get(&query.name)
                .filter(|backoff| Instant::now() < backoff.until)
            {
                Some(backoff) => results
                    .0
                    .push((query.name.clone(), Err(backoff.error.clone()))),
                None => due.push(query),
            }
        }
        for query in &due {
            if !self.is_late()
                && let Some(preparation) = self.prepared.preparation(query)
                && self.run(&preparation).await?.iter().any(Result::is_err)
            {
                self.prepared.give_up(query);
            }
        }
        let mut due = due.into_iter().peekable();
        while due.len() > 0 {
            // PgBouncer's console takes one command at a time.
            let max = if self.engine == Engine::PgBouncer {
                1
            } else {
                due.len()
            };
            let mut batch = String::new();
            for query in due.clone().take(max) {
                self.prepared.write_to(query, &mut batch);
            }
            // What was never sent has not failed, and must not rest.
            let is_sent = !self.is_late();
            for outcome in self.run(&batch).await? {
                // One that may have failed for being prepared is tried again whole.
                let is_refused = outcome.as_ref().is_err_and(|error| {
                    !matches!(
                        error.kind,
                        ReadErrorKind::TimedOut | ReadErrorKind::Locked | ReadErrorKind::Forbidden
                    )
                });
                let Some(query) =
                    due.next_if(|query| !(is_refused && self.prepared.give_up(query)))
                else {
                    break;
                };
                let outcome = outcome.and_then(|rows| self.missing_columns.check(query, rows));
                if is_sent {
                    self.note(&query.name, outcome.as_ref().err());
                }
                results.0.push((query.name.clone(), outcome));
            }
        }
        Ok(results)
    }

    pub async fn read_one(&mut self, query: Query) -> Result<Result<Rows, ReadError>, Outage> {
        Ok(self.read(std::slice::from_ref(&query)).await?.rows(&query))
    }

    pub(super) fn begin_poll(&mut self) {
        self.progress = Progress::Unanswered {
            began: Instant::now(),
        };
    }

    /// The poll knows that the server is up. Whatever it reads from here on costs only itself.
    pub(super) fn note_answer(&mut self) {
        if let Progress::Unanswered { began } = self.progress {
            self.progress = Progress::Answered { began };
        }
    }

    /// If so, it must be dropped.
    pub(super) fn has_stalled(&self) -> bool {
        matches!(self.progress, Progress::Stalled)
    }

    /// How long a statement waits for a lock before it fails.
    pub(super) fn lock_timeout(&self) -> Duration {
        match self.engine {
            Engine::MySql => MYSQL_LOCK_TIMEOUT,
            _ => POSTGRES_LOCK_TIMEOUT,
        }
    }

    /// For a PostgreSQL connection that has a backend to itself.
    pub fn prepare_frequent_queries(&mut self) {
        if self.prepared.allow() {
            GENERIC_PLANS.write_to(&mut self.guards);
            self.guard_count += 1;
        }
    }

    /// Lets forbidden reads be tried again at once, for a caller that keeps its own pace.
    pub fn forget_refusals(&mut self) {
        self.backoffs
            .retain(|_, backoff| backoff.error.kind != ReadErrorKind::Forbidden);
    }

    pub async fn close(self) {
        self.driver.close().await;
    }

    fn is_late(&self) -> bool {
        matches!(self.progress, Progress::Answered { began } if began.elapsed() >= Limits::FAST.deadline)
    }

    /// At least one outcome; the last is an error if the batch stopped early.
    async fn run(&mut self, statements: &str) -> Result<Vec<Result<Rows, ReadError>>, Outage> {
        let outcomes = match self.progress {
            Progress::NoPoll => return self.send(statements).await,
            Progress::Unanswered { began } => {
                let outcomes =
                    timeout_at(began + Limits::FAST.deadline, self.send(statements)).await;
                return outcomes.unwrap_or_else(|_| Err(Limits::FAST.no_answer()));
            }
            // It has a deadline of its own: a poll that is merely slow must not lose its connection too.
            Progress::Answered { .. } if !self.is_late() => {
                let outcomes =
                    tokio::time::timeout(Limits::FAST.deadline, self.send(statements)).await;
                outcomes
                    .inspect_err(|_| self.progress = Progress::Stalled)
                    .ok()
            }
            _ => None,
        };
        let late = || ReadError {
            kind: ReadErrorKind::TimedOut,
            message: "the read had no answer within the poll's time".to_owned(),
        };
        outcomes.unwrap_or_else(|| Ok(vec![Err(late())]))
    }

    async fn send(&mut self, statements: &str) -> Result<Vec<Result<Rows, ReadError>>, Outage> {
        let batch = sqlx::raw_sql(AssertSqlSafe([&self.guards, statements].concat()));
        let mut results = Vec::with_capacity(self.guard_count + USUAL_BATCH_QUERIES);
        let ended = match &mut self.driver {
            Driver::Postgres(connection) => {
                split(connection.fetch_many(batch), push_postgres, &mut results).await
            }
            Driver::MySql(connection) => {
                split(connection.fetch_many(batch), push_mysql, &mut results).await
            }
        };
        // Slow reads are rare and large, and a fleet would keep the room for each.
        if matches!(self.progress, Progress::NoPoll) {
            self.driver.shrink_buffers();
        }
        let passed_guards = results.len() >= self.guard_count;
        let mut outcomes: Vec<_> = results.into_iter().skip(self.guard_count).map(Ok).collect();
        match ended.err().map(error::of_read).transpose()? {
            Some(error) if !passed_guards => {
                return Err(OutageReason::ConnectionLost.because(error));
            }
            Some(error) => outcomes.push(Err(error)),
            None if outcomes.is_empty() => {
                return Err(OutageReason::ConnectionLost.because("the server sent no result"));
            }
            None => {}
        }
        Ok(outcomes)
    }

    fn note(&mut self, name: &QueryName, error: Option<&ReadError>) {
        let earlier = self.backoffs.remove(name);
        let Some(error) = error else { return };
        let pause = match error.kind {
            ReadErrorKind::TimedOut | ReadErrorKind::Locked => earlier
                .map_or(FIRST_BACKOFF, |earlier| {
                    (earlier.pause * 2).min(MAX_BACKOFF)
                }),
            ReadErrorKind::Forbidden | ReadErrorKind::Missing => self.forbidden_retry,
            _ => return,
        };
        self.backoffs.insert(
            name.clone(),
            Backoff {
                error: error.clone(),
                pause,
                until: Instant::now() + pause,
            },
        );
    }
}

/// Cuts a batch's stream into one result for each statement that ended well.
async fn split<Done, DriverRow>(
    mut stream: futures_util::stream::BoxStream<'_, sqlx::Result<Either<Done, DriverRow>>>,
    push: fn(&mut Rows, &DriverRow),
    results: &mut Vec<Rows>,
) -> sqlx::Result<()> {
    let mut rows = Rows::default();
    while let Some(item) = stream.try_next().await? {
        match item {
            Either::Left(_) => results.push(std::mem::take(&mut rows)),
            Either::Right(row) => push(&mut rows, &row),
        }
    }
    Ok(())
}

fn push_postgres(rows: &mut Rows, row: &PgRow) {
    let cells = (0..row.len()).map(|index| row.try_get_raw(index).ok()?.as_bytes().ok());
    rows.push(row.columns().iter().map(Column::name), cells);
}

fn push_mysql(rows: &mut Rows, row: &MySqlRow) {
    let cells =
        (0..row.len()).map(|index| row.try_get_unchecked::<Option<&[u8]>, _>(index).ok()?);
    rows.push(row.columns().iter().map(Column::name), cells);
}
