//! Adds the latest seconds of many targets in one transaction.

use std::sync::Arc;

use serde_json::json;
use sqlx::SqliteConnection;

use crate::activity::counts::Counts;
use crate::report::KeyedStatement;
use crate::sample::StatementId;
use crate::store::{Store, StoreError, sql};

/// What goes with a target's counts.
#[derive(Default)]
pub struct Additions {
    pub statements: Vec<Arc<KeyedStatement>>,
    pub ranked_as: Vec<(StatementId, StatementId)>,
    /// An hour, and the mean sessions in its busiest minute so far.
    pub peaks: Vec<(i64, f64)>,
}

pub struct Entry {
    target: String,
    first_second: i64,
    last_second: i64,
    block: Vec<u8>,
    additions: Additions,
}

impl Entry {
    pub fn new((target, counts, additions): (String, Counts, Additions)) -> Self {
        let block = counts.into_block();
        Self {
            target,
            first_second: block.slices.first().map_or(0, |slice| slice.second),
            last_second: block.slices.last().map_or(0, |slice| slice.second),
            block: block.into_bytes(),
            additions,
        }
    }
}

pub async fn append(store: &Store, entries: Arc<Vec<Entry>>) -> Result<(), StoreError> {
    store
        .write(|connection| Box::pin(async move { insert(connection, &entries).await }))
        .await
}

async fn insert(connection: &mut SqliteConnection, entries: &[Entry]) -> sqlx::Result<()> {
    let (mut targets, mut blocks) = (Vec::new(), Vec::<u8>::new());
    for entry in entries {
        let (place, bytes) = (blocks.len() + 1, entry.block.len());
        targets.push((&entry.target, entry.first_second, place, bytes));
        blocks.extend(&entry.block);
    }
    sqlx::query(sql!("activity/append"))
        .bind(json!(targets).to_string())
        .bind(blocks)
        .execute(&mut *connection)
        .await?;
    for entry in entries {
        let Additions {
            statements,
            ranked_as,
            peaks,
        } = &entry.additions;
        let statements = statements
            .iter()
            .map(|one| json!([one.key.to_string(), one.text, entry.last_second]));
        let ranked_as = ranked_as
            .iter()
            .map(|(key, id)| json!([key.to_string(), id.to_string()]));
        for (statement, rows) in [
            (sql!("activity/save_statements"), Vec::from_iter(statements)),
            (sql!("activity/save_ranked_as"), Vec::from_iter(ranked_as)),
            (
                sql!("activity/save_peaks"),
                peaks.iter().map(|peak| json!(peak)).collect(),
            ),
        ] {
            if !rows.is_empty() {
                sqlx::query(statement)
                    .bind(&entry.target)
                    .bind(json!(rows).to_string())
                    .execute(&mut *connection)
                    .await?;
            }
        }
    }
    Ok(())
}
