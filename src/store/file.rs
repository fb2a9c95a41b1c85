//! Finding and opening the file, and setting it aside when it is damaged.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use sqlx::sqlite::{SqliteAutoVacuum, SqliteConnectOptions, SqliteJournalMode, SqliteSynchronous};
use sqlx::{ConnectOptions, Connection, SqliteConnection};

use super::{Migrations, StoreError, schema};
use crate::config::Settings;

const NAME: &str = "dbtriage.db";
const PAGE_BYTES: u32 = 4096;
/// What the write-ahead log shrinks back to after a large transaction.
const LOG_BYTES: u64 = 8 << 20;

pub(super) fn path(
    settings: &Settings,
    variable: impl Fn(&str) -> Option<OsString>,
) -> Option<PathBuf> {
    // systemd gives a list if the unit has several.
    let first_of = |name| std::env::split_paths(&variable(name)?).find(|path| path.is_absolute());
    let directory = (settings.state_dir.clone())
        .or_else(|| first_of("STATE_DIRECTORY"))
        .or_else(|| Some(first_of("XDG_STATE_HOME")?.join("dbtriage")))
        .or_else(|| Some(first_of("HOME")?.join(".local/state/dbtriage")))?;
    Some(directory.join(NAME))
}

/// In doubt it does, so that opening it tells what is wrong.
pub(super) async fn exists(path: &Path) -> bool {
    tokio::fs::try_exists(path).await.unwrap_or(true)
}

fn options(path: &Path) -> SqliteConnectOptions {
    SqliteConnectOptions::new()
        .filename(path)
        .disable_statement_logging()
}

/// The connection and the file's format.
pub(super) async fn open_for_reading(path: &Path) -> Result<(SqliteConnection, i64), StoreError> {
    if !exists(path).await {
        let path = path.to_owned();
        return Err(StoreError::Absent { path });
    }
    let failed = |error| StoreError::of(path, error);
    let mut connection = (options(path).read_only(true).connect().await).map_err(failed)?;
    let version = schema::version(&mut connection).await.map_err(failed)?;
    Ok((connection, version))
}

/// Whether we may write to the file. Merely opening it for writing could change it, so this only reads.
pub(super) async fn inspect(
    path: &Path,
    is_suspect: bool,
    migrations: Migrations,
) -> Result<(), StoreError> {
    let (mut connection, version) = match open_for_reading(path).await {
        Err(StoreError::Absent { .. }) => return Ok(()),
        outcome => outcome?,
    };
    schema::refuse_newer(path, version, migrations)?;
    if !is_suspect {
        return Ok(());
    }
    let verdict = sqlx::query_scalar::<_, String>("PRAGMA quick_check(1)")
        .fetch_one(&mut connection)
        .await;
    let _ = connection.close().await;
    match verdict.map_err(|error| StoreError::of(path, error))? {
        verdict if verdict == "ok" => Ok(()),
        cause => Err(StoreError::Damaged {
            path: path.to_owned(),
            cause,
        }),
    }
}

pub(super) async fn open_for_writing(
    path: &Path,
    max_bytes: u64,
    migrations: Migrations,
    synchronous: SqliteSynchronous,
) -> Result<SqliteConnection, StoreError> {
    let mut directories = tokio::fs::DirBuilder::new();
    // It holds statement text and users' names.
    directories.recursive(true).mode(0o750);
    (directories.create(path.parent().unwrap_or(path)).await)
        .map_err(|error| StoreError::of(path, error))?;
    let max_pages = max_bytes / u64::from(PAGE_BYTES);
    let mut connection = options(path)
        .create_if_missing(true)
        .page_size(PAGE_BYTES)
        .auto_vacuum(SqliteAutoVacuum::Full)
        .journal_mode(SqliteJournalMode::Wal)
        .synchronous(synchronous)
        // Or a statement that adds many rows writes its own journal to a temporary file.
        .pragma("temp_store", "MEMORY")
        .pragma("journal_size_limit", LOG_BYTES.to_string())
        .pragma("max_page_count", max_pages.to_string())
        .connect()
        .await
        .map_err(|error| StoreError::of(path, error))?;
    schema::migrate(path, &mut connection, migrations).await?;
    Ok(connection)
}

/// Renames the file together with its log, which may hold its latest transactions.
pub(super) async fn set_aside(path: &Path) -> Result<PathBuf, StoreError> {
    let now = SystemTime::now().duration_since(UNIX_EPOCH);
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let kept = format!("{name}.damaged-{}", now.unwrap_or_default().as_millis());
    // The file goes last: a log left without it would be taken for the new file's.
    for suffix in ["-shm", "-wal", ""] {
        let named = |name: &str| path.with_file_name(format!("{name}{suffix}"));
        match tokio::fs::rename(named(&name), named(&kept)).await {
            Err(error) if error.kind() != ErrorKind::NotFound => {
                return Err(StoreError::of(path, error));
            }
            _ => {}
        }
    }
    Ok(path.with_file_name(kept))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_directory_is_systemds_before_the_users() {
        let chosen = |variables: &[(&str, &str)]| {
            let variable = |name: &str| {
                let (_, value) = variables.iter().find(|(other, _)| *other == name)?;
                Some(value.into())
            };
            path(&Settings::default(), variable).map(|path| path.display().to_string())
        };
        let (home, unset) = (("HOME", "/h"), ("XDG_STATE_HOME", ""));
        let systemd = ("STATE_DIRECTORY", "/var/lib/a:/var/lib/b");
        assert_eq!(chosen(&[home, systemd]).unwrap(), "/var/lib/a/dbtriage.db");
        assert_eq!(
            chosen(&[home, ("XDG_STATE_HOME", "/x")]).unwrap(),
            "/x/dbtriage/dbtriage.db"
        );
        assert_eq!(
            chosen(&[home, unset]).unwrap(),
            "/h/.local/state/dbtriage/dbtriage.db"
        );
        assert_eq!(chosen(&[]), None);
    }
}
