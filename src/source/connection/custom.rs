//! A connection that no built-in read of a server shares, and the fence around a user's own query on it.

use std::sync::Arc;

use futures_util::TryStreamExt;
use futures_util::stream::BoxStream;
use sqlx::mysql::MySqlRow;
use sqlx::postgres::PgRow;
use sqlx::{AssertSqlSafe, Column, Either, Executor, Row, SqlSafeStr, Statement, TypeInfo};
use tokio::time::Instant;

use super::query::query;
use super::slow::other_server;
use super::{MYSQL_LOCK_TIMEOUT, POSTGRES_LOCK_TIMEOUT, error, push_mysql};
use crate::config::Target;
use crate::sample::{Engine, Outage, OutageReason, Server};
use crate::source::login::Driver;
use crate::source::login::hung_logins::SlowLogins;
use crate::source::schedule::pace::Effort;
use crate::source::{
    BatchResults, Connection, Limits, Query, ReadError, ReadErrorKind, Rows, Sql, mysql, postgres,
};
use crate::sql_text::ReadOnly;

const MAX_ROWS: usize = 10_000;
const MAX_ROW_BYTES: usize = 64 << 10;
/// Of a whole result.
pub const MAX_BYTES: usize = 4 << 20;

const BOUNDED: Query = query!("postgres/custom/bounded");
const ROW_BYTES_COLUMN: &str = "dbtriage_row_bytes";
const USE: Query = query!("mysql/slow/use");

#[derive(Default)]
pub struct OwnConnection {
    connection: Option<Connection>,
    logins: SlowLogins,
}

/// Why a batch did not run to its end.
enum Stop {
    Failed(sqlx::Error),
    /// The rest is unread, so the connection is of no more use.
    TooLarge,
}

impl OwnConnection {
    /// For built-in queries.
    pub async fn read(
        &mut self,
        target: &Arc<Target>,
        server: &Server,
        batch: &[Query],
    ) -> (Result<BatchResults, ReadError>, Effort) {
        let began = Instant::now();
        let results = async {
            let mut connection = self.take(target, server).await?;
            let results = Limits::SLOW.bound(connection.read(batch)).await?;
            self.connection = Some(connection);
            Ok(results)
        };
        let results = results.await;
        let effort = Effort {
            duration: began.elapsed(),
            ..Effort::default()
        };
        (results, effort)
    }

    pub async fn run_custom(
        &mut self,
        target: &Arc<Target>,
        server: &Server,
        statement: &ReadOnly,
    ) -> (Result<Rows, ReadError>, Effort) {
        loop {
            let was_open = self.connection.is_some();
            let connection = match self.take(target, server).await {
                Ok(connection) => connection,
                Err(error) => return (Err(error), Effort::default()),
            };
            let began = Instant::now();
            let outcome = Limits::SLOW
                .bound(fenced(connection, target, statement))
                .await;
            let duration = began.elapsed();
            let rows = match outcome {
                Ok((connection, rows)) => {
                    self.connection = connection;
                    rows
                }
                // The server may have dropped it while it rested.
                Err(outage) if was_open && outage.reason == OutageReason::ConnectionLost => {
                    continue;
                }
                Err(outage) => Err(lost(&outage)),
            };
            let rows = match rows {
                // MySQL ends SLEEP and BENCHMARK at the limit with a value, and no error.
                Ok(rows) if duration < Limits::SLOW.statement => Ok(rows),
                Err(error) if error.kind != ReadErrorKind::TimedOut => Err(error),
                _ => Err(ReadError {
                    kind: ReadErrorKind::TimedOut,
                    message: format!(
                        "it ran into the limit of {} s",
                        Limits::SLOW.statement.as_secs()
                    ),
                }),
            };
            // Waiting out a lock is no work for the server.
            let cost = match rows.as_ref().map_err(|error| error.kind) {
                Err(ReadErrorKind::Locked) => duration.saturating_sub(MYSQL_LOCK_TIMEOUT),

                _ => duration,
            };
            return (rows, Effort { duration, cost });
        }
    }

    pub async fn close(&mut self) {
        if let Some(connection) = self.connection.take() {
            connection.close().await;
        }
    }

    async fn take(
        &mut self,
        target: &Arc<Target>,
        server: &Server,
    ) -> Result<Connection, ReadError> {
        if let Some(connection) = self.connection.take() {
            return Ok(connection);
        }
        let pass = self.logins.pass(target).await;
        let login = async {
            self.logins.await_turn(None).await?;
            let mut connection = self.logins.open(target, None, pass).await?;
            let facts = match target.url.engine {
                Engine::Postgres => Some(connection.read_one(postgres::SERVER).await?),
                Engine::MySql => Some(connection.read_one(mysql::SERVER).await?),
                Engine::PgBouncer => None,
            };
            Ok((connection, facts))
        };
        let (connection, facts) = Limits::SLOW
            .bound(login)
            .await
            .map_err(|outage| lost(&outage))?;
        if facts
            .transpose()?
            .is_some_and(|facts| facts.first().text("identity") != server.identity)
        {
            connection.close().await;
            return Err(other_server());
        }
        Ok(connection)
    }
}

fn lost(outage: &Outage) -> ReadError {
    ReadError {
        kind: ReadErrorKind::NoConnection(outage.reason),
        message: format!("its connection failed: {outage}"),
    }
}

/// Gives the connection back only if nothing of the query is left on it.
async fn fenced(
    mut connection: Connection,
    target: &Target,
    statement: &ReadOnly,
) -> Result<(Option<Connection>, Result<Rows, ReadError>), Outage> {
    let is_postgres = target.url.engine == Engine::Postgres;
    let (begin, end) = match is_postgres {
        true => (
            query!("postgres/custom/begin"),
            query!("postgres/custom/end"),
        ),
        false => (query!("mysql/custom/begin"), query!("mysql/custom/end")),
    };
    let (mut batch, mut ending) = (String::new(), String::new());
    (begin.bind("statement_ms", Limits::SLOW.statement.as_millis()))
        .bind("lock_ms", POSTGRES_LOCK_TIMEOUT.as_millis())
        .bind("lock_seconds", MYSQL_LOCK_TIMEOUT.as_secs())
        .bind("rows", MAX_ROWS + 1)
        .write_to(&mut batch);
    let mut position = batch.matches(';').count();
    if let Some(database) = target.url.database.as_ref().filter(|_| !is_postgres) {
        USE.bind("database", Sql::mysql_identifier(database))
            .write_to(&mut batch);
        position += 1;
    }
    let query = match is_postgres && !statement.is_show {
        true => (BOUNDED.bind("statement", Sql::read_only(statement)))
            .bind("rows", MAX_ROWS + 1)
            .bind("row_bytes", MAX_ROW_BYTES),
        false => Query::owned(String::new(), statement.sql().to_owned()),
    };
    query.write_to(&mut batch);
    end.write_to(&mut ending);
    // In the same round trip, so that the query's locks never wait for us.
    batch.push_str(&ending);

    let mut rows = Rows::default();
    let batch = sqlx::raw_sql(AssertSqlSafe(batch));
    let ended = match &mut connection.driver {
        Driver::Postgres(driver) => {
            collect(driver.fetch_many(batch), position, push_postgres, &mut rows).await
        }
        Driver::MySql(driver) => {
            let ended = collect(
                driver.fetch_many(batch),
                position,
                push_small_mysql,
                &mut rows,
            )
            .await;
            // A result without rows does not tell its columns.
            if ended.is_ok()
                && rows.is_empty()
                && let Ok(prepared) = driver
                    .prepare(AssertSqlSafe(statement.sql()).into_sql_str())
                    .await
            {
                rows.push(
                    prepared.columns().iter().map(Column::name),
                    std::iter::empty(),
                );
            }
            ended
        }
    };
    let error = match ended {
        Ok(()) => return Ok((Some(connection), Ok(rows))),
        Err(Stop::TooLarge) => return Ok((None, Err(too_large()))),
        Err(Stop::Failed(error)) => error::of_custom_query(error)?,
    };
    let ending = sqlx::raw_sql(AssertSqlSafe(ending));
    let is_clean = match &mut connection.driver {
        Driver::Postgres(driver) => driver.execute(ending).await.is_ok(),
        Driver::MySql(driver) => driver.execute(ending).await.is_ok(),
    };
    Ok((is_clean.then_some(connection), Err(error)))
}

fn too_large() -> ReadError {
    ReadError {
        kind: ReadErrorKind::Other,
        message: format!(
            "it returns more than the limit of {MAX_ROWS} rows, {} KiB a row or {} MiB in all",
            MAX_ROW_BYTES >> 10,
            MAX_BYTES >> 20
        ),
    }
}

/// Keeps the rows of the statement at `position`. `push` says whether the server could send the row whole.
async fn collect<Done, DriverRow>(
    mut stream: BoxStream<'_, sqlx::Result<Either<Done, DriverRow>>>,
    position: usize,
    push: fn(&mut Rows, &DriverRow) -> bool,
    rows: &mut Rows,
) -> Result<(), Stop> {
    let mut statements_done = 0;
    while let Some(item) = stream.try_next().await.map_err(Stop::Failed)? {
        match item {
            Either::Left(_) => statements_done += 1,
            Either::Right(row) if statements_done == position => {
                let bytes_before = rows.bytes();
                if !push(rows, &row)
                    || rows.iter().len() > MAX_ROWS
                    || rows.bytes() > MAX_BYTES.min(bytes_before + MAX_ROW_BYTES)
                {
                    return Err(Stop::TooLarge);
                }
            }
            Either::Right(_) => {}
        }
    }
    Ok(())
}

/// A large row is not copied.
fn push_small_mysql(rows: &mut Rows, row: &MySqlRow) -> bool {
    let cells =
        (0..row.len()).filter_map(|at| row.try_get_unchecked::<Option<&[u8]>, _>(at).ok()?);
    let is_small = cells.map(<[u8]>::len).sum::<usize>() <= MAX_ROW_BYTES;
    if is_small {
        push_mysql(rows, row);
    }
    is_small
}

/// Without the column that [`BOUNDED`] adds. A boolean is spelt out, as postgres_exporter has it in a label.
fn push_postgres(rows: &mut Rows, row: &PgRow) -> bool {
    let cell = |index: usize| row.try_get_raw(index).ok()?.as_bytes().ok();
    let (own, size) = match row.columns().split_last() {
        Some((last, own)) if last.name() == ROW_BYTES_COLUMN => {
            let bytes = row.try_get_unchecked::<&str, _>(own.len()).ok();
            (own, bytes.and_then(|bytes| bytes.parse().ok()))
        }
        _ => (row.columns(), Some(0)),
    };
    let cells = own.iter().map(|column| match cell(column.ordinal()) {
        Some(b"t") if column.type_info().name() == "BOOL" => Some(&b"true"[..]),
        Some(b"f") if column.type_info().name() == "BOOL" => Some(&b"false"[..]),
        other => other,
    });
    rows.push(
        own.iter().map(Column::name),
        cells.filter(|_| size.is_some()),
    );
    size <= Some(MAX_ROW_BYTES)
}
