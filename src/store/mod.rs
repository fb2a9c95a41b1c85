//! What outlives the process: one SQLite file in the state directory.
//!
//! A subject adds a migration to [`schema`], a row to [`upkeep`] and a file of functions that call
//! [`Store::read`] and [`Store::write`]. Both wait for the disk, so no poll may call them.

mod baselines;
mod error;
mod file;
mod incidents;
mod schema;
mod steady_clock;
mod upkeep;

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use futures_util::future::BoxFuture;
use sqlx::sqlite::SqliteSynchronous;
use sqlx::{Connection, SqliteConnection};
use tokio::sync::{Mutex, Semaphore, watch};

pub use self::error::StoreError;
use self::schema::Migrations;
use crate::config::Settings;
use crate::sample::Gap;

/// Embeds `queries/store/<name>.sql`.
macro_rules! sql {
    ($name:literal) => {
        include_str!(concat!(
            env!("CARGO_MANIFEST_DIR"),
            "/queries/store/",
            $name,
            ".sql"
        ))
    };
}
pub(crate) use sql;

const MAX_BYTES: u64 = 1 << 30;
const READERS_AT_ONCE: usize = 2;

pub struct Store {
    /// `None` if neither the settings nor the environment name a directory.
    path: Option<PathBuf>,
    migrations: Migrations,
    retention: watch::Sender<Duration>,
    max_bytes: u64,
    synchronous: SqliteSynchronous,
    /// Put back only after a whole transaction, so a failure or a cancellation rolls it back.
    writer: Mutex<Option<SqliteConnection>>,
    readers: Semaphore,
    /// Whether the file is checked for damage when it is next opened for writing.
    is_suspect: AtomicBool,
    /// The outcome of the latest write.
    health: watch::Sender<Option<Result<(), Gap>>>,
}

impl Store {
    /// Touches no file. The first write creates the store, and each write after a failure opens it anew.
    pub fn new(settings: &Settings) -> Self {
        Self {
            path: file::path(settings, |name| std::env::var_os(name)),
            migrations: schema::MIGRATIONS,
            retention: watch::Sender::new(settings.retention),
            max_bytes: MAX_BYTES,
            synchronous: SqliteSynchronous::Full,
            writer: Mutex::new(None),
            readers: Semaphore::new(READERS_AT_ONCE),
            is_suspect: AtomicBool::new(true),
            health: watch::Sender::new(None),
        }
    }

    /// Another file in the state directory, with a format of its own. Its owner keeps it within a size.
    /// Its writes survive a crash of the process at once, and a loss of power once the system has flushed them.
    pub(crate) fn beside(settings: &Settings, name: &str, migrations: Migrations) -> Self {
        let main = Self::new(settings);
        Self {
            path: main.path.map(|path| path.with_file_name(name)),
            migrations,
            max_bytes: MAX_BYTES << 12,
            synchronous: SqliteSynchronous::Normal,
            ..main
        }
    }

    pub fn with_size_cap(self, max_bytes: u64) -> Self {
        Self { max_bytes, ..self }
    }

    pub fn set_retention(&self, retention: Duration) {
        self.retention.send_replace(retention);
    }

    pub fn path(&self) -> Result<&Path, StoreError> {
        self.path.as_deref().ok_or(StoreError::NoDirectory)
    }

    /// Whether the latest write was kept; `None` before the first. This never waits.
    pub fn health(&self) -> Option<Result<(), Gap>> {
        self.health.borrow().clone()
    }

    /// Runs `work` as one transaction, which is in the file when this returns.
    pub async fn write<T>(
        &self,
        work: impl for<'c> FnOnce(&'c mut SqliteConnection) -> BoxFuture<'c, sqlx::Result<T>>,
    ) -> Result<T, StoreError> {
        let mut writer = self.writer.lock().await;
        let outcome = async {
            let path = self.path()?;
            let mut connection = match writer.take() {
                // SQLite would go on writing to a file that someone has deleted.
                Some(connection) if file::exists(path).await => connection,
                _ => self.open_for_writing(path).await?,
            };
            let outcome = async {
                let mut transaction = connection.begin_with("BEGIN IMMEDIATE").await?;
                let value = work(&mut transaction).await?;
                transaction.commit().await.map(|()| value)
            }
            .await;
            match outcome {
                Ok(_) => *writer = Some(connection),
                Err(_) => drop(connection.close().await),
            }
            outcome.map_err(|error| StoreError::of(path, error))
        }
        .await;
        self.note_damage(&outcome);
        self.note_health(outcome.as_ref().map(drop));
        outcome
    }

    /// Runs `work` on one snapshot, beside any writer in this or another process. It changes nothing, and
    /// fails with [`StoreError::Absent`] if nothing has been written yet.
    pub async fn read<T>(
        &self,
        work: impl for<'c> FnOnce(&'c mut SqliteConnection) -> BoxFuture<'c, sqlx::Result<T>>,
    ) -> Result<T, StoreError> {
        let path = self.path()?;
        let _turn = self.readers.acquire().await;
        let outcome = async {
            let (mut connection, version) = file::open_for_reading(path).await?;
            schema::require_current(path, version, self.migrations)?;
            let outcome = async {
                let mut snapshot = connection.begin().await?;
                work(&mut snapshot).await
            }
            .await;
            let _ = connection.close().await;
            outcome.map_err(|error| StoreError::of(path, error))
        }
        .await;
        if self.note_damage(&outcome) {
            self.close().await;
        }
        outcome
    }

    /// Folds the write-ahead log into the file. A later write opens it again.
    pub async fn close(&self) {
        let mut writer = self.writer.lock().await;
        if let Some(connection) = writer.take() {
            let _ = connection.close().await;
        }
    }

    async fn open_for_writing(&self, path: &Path) -> Result<SqliteConnection, StoreError> {
        match file::inspect(
            path,
            self.is_suspect.load(Ordering::Relaxed),
            self.migrations,
        )
        .await
        {
            Err(StoreError::Damaged { cause, .. }) => {
                let kept = file::set_aside(path).await?;
                tracing::error!(kept = %kept.display(), cause, "the store is damaged; it is kept, and a new one begins");
            }
            outcome => outcome?,
        }
        self.is_suspect.store(false, Ordering::Relaxed);
        file::open_for_writing(path, self.max_bytes, self.migrations, self.synchronous).await
    }

    fn note_damage<T>(&self, outcome: &Result<T, StoreError>) -> bool {
        let is_damaged = matches!(outcome, Err(StoreError::Damaged { .. }));
        self.is_suspect.fetch_or(is_damaged, Ordering::Relaxed);
        is_damaged
    }

    fn note_health(&self, outcome: Result<(), &StoreError>) {
        let health = Some(outcome.map_err(Gap::from));
        let earlier = self.health.send_replace(health.clone());
        match outcome {
            _ if earlier == health => {}
            Err(error) if self.migrations == schema::MIGRATIONS => {
                tracing::error!("{error}; polls and metrics go on, but nothing is kept")
            }
            Err(error) => tracing::error!("{error}; polls and metrics go on"),
            Ok(()) if earlier.is_some() => tracing::info!("the store can be written again"),
            Ok(()) => {}
        }
    }
}

/// Times are stored as whole seconds since 1970.
pub fn unix_seconds(time: SystemTime) -> i64 {
    let seconds = time
        .duration_since(UNIX_EPOCH)
        .unwrap_or_default()
        .as_secs();
    i64::try_from(seconds).unwrap_or(i64::MAX)
}
