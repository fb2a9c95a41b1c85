//! Turns the journal into blocks of seconds and those into minutes and hours, and deletes by age and by size.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use sqlx::SqliteConnection;

use super::aside;
use crate::activity::block::Block;
use crate::activity::counts::Counts;
use crate::activity::resolution::Resolution::{self, Hour, Minute, Second};
use crate::activity::{DAY, HOUR, floor, peaks};
use crate::config::Settings;
use crate::store::{Store, StoreError, sql};

/// After this a roll-up makes way for the next save.
const MAX_ROLL_UP_TIME: Duration = Duration::from_secs(2);

/// An hour keeps this many combinations, which makes its size grow no faster than the load.
fn max_combinations(samples: u64) -> usize {
    (samples / 12).clamp(2000, 100_000) as usize
}

/// False if it has left some hours for another call.
pub async fn compact(store: &Store, now: i64) -> Result<bool, StoreError> {
    store
        .write(|connection| {
            Box::pin(async move {
                empty_journal(connection, Some(now)).await?;
                roll_up(connection, Some(now)).await
            })
        })
        .await
}

/// The seconds of the block that `now` is in go back into the journal, so that each block is written once.
async fn empty_journal(connection: &mut SqliteConnection, now: Option<i64>) -> sqlx::Result<()> {
    let rows: Vec<(i64, Vec<u8>)> = sqlx::query_as(sql!("activity/whole_journal"))
        .fetch_all(&mut *connection)
        .await?;
    sqlx::query(sql!("activity/empty_journal"))
        .execute(&mut *connection)
        .await?;
    let block_of = |second| floor(second, Second.block_seconds());
    let current = now.map(block_of);
    let merged = aside(move || {
        let mut merged = Vec::new();
        for of_target in rows.chunk_by(|(one, _), (next, _)| one == next) {
            let mut by_start: BTreeMap<i64, Counts> = BTreeMap::new();
            for block in of_target
                .iter()
                .filter_map(|(_, bytes)| Block::from_bytes(bytes))
            {
                for start in
                    BTreeSet::from_iter(block.slices.iter().map(|slice| block_of(slice.second)))
                {
                    (by_start.entry(start).or_default())
                        .add_block(&block, 1, |second| block_of(second) == start);
                }
            }
            for (start, counts) in by_start {
                let encode = if Some(start) == current {
                    Block::into_bytes
                } else {
                    Block::into_deflated
                };
                merged.push((of_target[0].0, start, encode(counts.into_block())));
            }
        }
        merged
    });
    for (target, start, bytes) in merged.await? {
        if Some(start) == current {
            sqlx::query(sql!("activity/add_to_journal"))
                .bind(target)
                .bind(bytes)
                .execute(&mut *connection)
                .await?;
        } else {
            add_block(connection, target, Second, start, bytes).await?;
        }
    }
    Ok(())
}

/// Rolls up every hour but the one that `now` is in. Seconds that come late add blocks of their own.
async fn roll_up(connection: &mut SqliteConnection, now: Option<i64>) -> sqlx::Result<bool> {
    let began = Instant::now();
    let hours =
        sqlx::query_as(sql!("activity/hours_to_roll_up")).bind(now.map(|now| floor(now, HOUR)));
    let hours: Vec<(i64, i64)> = hours.fetch_all(&mut *connection).await?;
    for (hour, target) in hours {
        if now.is_some() && began.elapsed() > MAX_ROLL_UP_TIME {
            return Ok(false);
        }
        let seconds = sqlx::query_scalar(sql!("activity/take_for_roll_up"))
            .bind(target)
            .bind(hour);
        let seconds: Vec<Vec<u8>> = seconds.fetch_all(&mut *connection).await?;
        let rolled_up = aside(move || {
            let (mut minutes, mut whole) = (Counts::default(), Counts::default());
            for block in seconds
                .iter()
                .filter_map(|bytes| Block::from_deflated(bytes))
            {
                minutes.add_block(&block, Minute.seconds(), |_| true);
            }
            minutes.fold(max_combinations);
            let minutes = minutes.into_block();
            whole.add_block(&minutes, Hour.seconds(), |_| true);
            [
                (Minute, minutes.into_deflated()),
                (Hour, whole.into_block().into_deflated()),
            ]
        });
        for (resolution, bytes) in rolled_up.await? {
            add_block(connection, target, resolution, hour, bytes).await?;
        }
    }
    Ok(true)
}

async fn add_block(
    connection: &mut SqliteConnection,
    target: i64,
    resolution: Resolution,
    since: i64,
    bytes: Vec<u8>,
) -> sqlx::Result<()> {
    let query = sqlx::query(sql!("activity/add_block"))
        .bind(target)
        .bind(resolution.seconds());
    let query = query
        .bind(since)
        .bind(since + resolution.block_seconds())
        .bind(bytes);
    query.execute(connection).await.map(drop)
}

pub async fn expire(store: &Store, settings: &Settings, now: i64) -> Result<(), StoreError> {
    let oldest = now - settings.activity_retention.as_secs() as i64;
    store
        .write(|connection| {
            Box::pin(async move {
                for (resolution, oldest) in [
                    (Second, oldest.max(now - DAY)),
                    (Minute, oldest),
                    (Hour, oldest),
                ] {
                    let query =
                        sqlx::query(sql!("activity/expire_blocks")).bind(resolution.seconds());
                    query
                        .bind(oldest - resolution.block_seconds())
                        .execute(&mut *connection)
                        .await?;
                }
                for (statement, oldest) in [
                    // A text is saved once in each hour in which it runs.
                    (sql!("activity/expire_statements"), floor(oldest, HOUR)),
                    (sql!("activity/expire_peaks"), now - peaks::KEPT_SECONDS),
                ] {
                    sqlx::query(statement)
                        .bind(oldest)
                        .execute(&mut *connection)
                        .await?;
                }
                Ok(())
            })
        })
        .await
}

/// From nine tenths of the cap, it goes down to three quarters. Each target's seconds, minutes, hours and texts are
/// cut to one size, so that whatever is smaller loses nothing.
pub async fn keep_within(store: &Store, max_bytes: u64) -> Result<(), StoreError> {
    store
        .write(|connection| {
            Box::pin(async move {
                let used_bytes = || sqlx::query_scalar::<_, u64>(sql!("used_bytes"));
                if used_bytes().fetch_one(&mut *connection).await? < max_bytes / 10 * 9 {
                    return Ok(());
                }
                empty_journal(connection, None).await?;
                roll_up(connection, None).await?;
                let kept_ratio = 0.75 * max_bytes as f64
                    / used_bytes().fetch_one(&mut *connection).await? as f64;
                let sizes = sqlx::query_scalar(sql!("activity/sizes"))
                    .fetch_all(&mut *connection)
                    .await?;
                for statement in [
                    sql!("activity/evict_blocks"),
                    sql!("activity/evict_statements"),
                ] {
                    sqlx::query(statement)
                        .bind(common_size(&sizes, kept_ratio))
                        .execute(&mut *connection)
                        .await?;
                }
                Ok(())
            })
        })
        .await
}

/// The size to cut all that are larger to, so that `kept_ratio` of their sum is left. `sizes` are in rising order.
fn common_size(sizes: &[i64], kept_ratio: f64) -> i64 {
    let mut room = (sizes.iter().sum::<i64>() as f64 * kept_ratio) as i64;
    for (place, size) in sizes.iter().enumerate() {
        let even_share = room / (sizes.len() - place) as i64;
        if *size > even_share {
            return even_share;
        }
        room -= size;
    }
    i64::MAX
}
