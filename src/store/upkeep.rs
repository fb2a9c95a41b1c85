//! Keeps the store within its caps on age and size.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use sqlx::SqliteConnection;

use super::{Store, StoreError, sql, unix_seconds};

struct Subject {
    /// Kept this long even if `retention` is shorter.
    min_age: Duration,
    /// Deletes what is older than `?1`.
    expire: &'static str,
    /// Deletes a few of the oldest.
    evict: &'static str,
}

/// In a full store, each gives up its oldest in turn.
const SUBJECTS: &[Subject] = &[
    Subject {
        // A quarterly job keeps its baseline from one run to the next.
        min_age: Duration::from_secs(100 * 24 * 3600),
        expire: sql!("expire_baselines"),
        evict: sql!("evict_baselines"),
    },
    Subject {
        min_age: Duration::ZERO,
        expire: sql!("expire_incidents"),
        evict: sql!("evict_incidents"),
    },
];

/// A write costs more CPU than a poll, so a store that works is mostly left alone.
const ROUNDS_PER_TIDYING: u32 = 16;

impl Store {
    /// Prunes the store, and proves that it can be written even when there is nothing to prune.
    pub async fn tidy(&self, now: SystemTime) -> Result<(), StoreError> {
        let retention = *self.retention.borrow();
        // SQLite refuses to grow past the cap, so stay clear of it.
        let room_bytes = self.max_bytes / 10 * 9;
        self.write(|connection| {
            Box::pin(async move {
                for subject in SUBJECTS {
                    let oldest = now.checked_sub(retention.max(subject.min_age));
                    sqlx::query(subject.expire)
                        .bind(unix_seconds(oldest.unwrap_or(UNIX_EPOCH)))
                        .execute(&mut *connection)
                        .await?;
                }
                while used_bytes(connection).await? > room_bytes && evict(connection).await? > 0 {}
                sqlx::query(sql!("heartbeat"))
                    .bind(unix_seconds(now))
                    .execute(connection)
                    .await
                    .map(drop)
            })
        })
        .await
    }

    /// Never returns. Failures show in [`Store::health`].
    pub async fn keep_tidy(&self, interval: Duration) {
        for round in (0..ROUNDS_PER_TIDYING).cycle() {
            if round == 0 || self.health().is_some_and(|health| health.is_err()) {
                let _ = self.tidy(SystemTime::now()).await;
            }
            tokio::time::sleep(interval).await;
        }
    }
}

async fn used_bytes(connection: &mut SqliteConnection) -> sqlx::Result<u64> {
    sqlx::query_scalar(sql!("used_bytes"))
        .fetch_one(connection)
        .await
}

async fn evict(connection: &mut SqliteConnection) -> sqlx::Result<u64> {
    let mut rows = 0;
    for subject in SUBJECTS {
        let done = sqlx::query(subject.evict).execute(&mut *connection).await?;
        rows += done.rows_affected();
    }
    Ok(rows)
}
