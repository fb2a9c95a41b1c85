//! The file's format: the number of migrations that it has had, kept as SQLite's `user_version`.

use std::path::Path;

use sqlx::{AssertSqlSafe, Connection, Executor, SqliteConnection};

use super::{StoreError, sql};

pub(super) type Migrations = &'static [&'static str];

/// A migration that has been released never changes; add another.
pub(super) const MIGRATIONS: Migrations = &[
    sql!("migrations/1_baselines"),
    sql!("migrations/2_incidents"),
];

pub(super) async fn version(connection: &mut SqliteConnection) -> sqlx::Result<i64> {
    sqlx::query_scalar("PRAGMA user_version")
        .fetch_one(connection)
        .await
}

pub(super) fn refuse_newer(
    path: &Path,
    version: i64,
    migrations: Migrations,
) -> Result<(), StoreError> {
    if version > migrations.len() as i64 {
        let path = path.to_owned();
        return Err(StoreError::Newer { path, version });
    }
    Ok(())
}

pub(super) fn require_current(
    path: &Path,
    version: i64,
    migrations: Migrations,
) -> Result<(), StoreError> {
    refuse_newer(path, version, migrations)?;
    let path = path.to_owned();
    match version {
        _ if version == migrations.len() as i64 => Ok(()),
        0 => Err(StoreError::Absent { path }),
        _ => Err(StoreError::Older { path, version }),
    }
}

/// All in one transaction, so that a crash or a second process finds the old format or the new.
pub(super) async fn migrate(
    path: &Path,
    connection: &mut SqliteConnection,
    migrations: Migrations,
) -> Result<(), StoreError> {
    let failed = |error| StoreError::of(path, error);
    let mut transaction = (connection.begin_with("BEGIN IMMEDIATE").await).map_err(failed)?;
    let version = version(&mut transaction).await.map_err(failed)?;
    refuse_newer(path, version, migrations)?;
    for (next, migration) in (1..).zip(migrations).filter(|(next, _)| *next > version) {
        let script = format!("{migration}\nPRAGMA user_version = {next};");
        let script = sqlx::raw_sql(AssertSqlSafe(script));
        transaction.execute(script).await.map_err(failed)?;
    }
    transaction.commit().await.map_err(failed)
}
