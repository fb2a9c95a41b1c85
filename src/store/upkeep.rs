//! Keeps the store within its caps on age and size.

use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use sqlx::SqliteConnection;

use super::steady_clock::SteadyClock;
use super::{Store, StoreError, sql, unix_seconds};

struct Subject {
    /// Kept this long even if `retention` is shorter.
    min_age: Duration,
    /// Deletes what is older than `?1`.
    expire: &'static str,
    /// The bytes and the name of the target that has the most.
    largest_share: &'static str,
    /// Deletes a few of the oldest of the target `?1`.
    evict: &'static str,
}

const SUBJECTS: &[Subject] = &[
    Subject {
        // A quarterly job keeps its baseline from one run to the next.
        min_age: Duration::from_secs(100 * 24 * 3600),
        expire: sql!("expire_baselines"),
        largest_share: sql!("largest_share_of_baselines"),
        evict: sql!("evict_baselines"),
    },
    Subject {
        min_age: Duration::ZERO,
        expire: sql!("expire_incidents"),
        largest_share: sql!("largest_share_of_incidents"),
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
        let mut clock = SteadyClock::new(SystemTime::now(), Instant::now());
        for round in (0..ROUNDS_PER_TIDYING).cycle() {
            if round == 0 || self.health().is_some_and(|health| health.is_err()) {
                let _ = self
                    .tidy(clock.read(SystemTime::now(), Instant::now()))
                    .await;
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

/// Takes from whichever target and subject has the most, so that none can push another's past out.
async fn evict(connection: &mut SqliteConnection) -> sqlx::Result<u64> {
    let mut shares = Vec::new();
    for subject in SUBJECTS {
        let largest: Option<(i64, String)> = sqlx::query_as(subject.largest_share)
            .fetch_optional(&mut *connection)
            .await?;
        shares.extend(largest.map(|share| (share, subject.evict)));
    }
    let Some(((_, target), evict)) = shares.into_iter().max() else {
        return Ok(0);
    };
    Ok(sqlx::query(evict)
        .bind(target)
        .execute(connection)
        .await?
        .rows_affected())
}
