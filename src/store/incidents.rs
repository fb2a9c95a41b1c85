//! Incidents and their timelines.

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::{QueryBuilder, Sqlite, SqliteConnection};

use super::{Store, StoreError, sql, unix_seconds};
use crate::incident::{Filter, Incident, Page, Recording, id_prefix};

impl Store {
    /// All or none. Each replaces its earlier state.
    pub async fn save_recordings(&self, recordings: Vec<Recording>) -> Result<(), StoreError> {
        self.write(|connection| {
            Box::pin(async move {
                for recording in &recordings {
                    save(connection, recording).await?;
                }
                Ok(())
            })
        })
        .await
    }

    /// Those of these targets that are open or have ended after `since`, newest first.
    pub async fn unfinished_recordings(
        &self,
        targets: Vec<String>,
        since: SystemTime,
    ) -> Result<Vec<Recording>, StoreError> {
        // Only a write upgrades an older store.
        self.write(|connection| {
            Box::pin(async move {
                let rows = sqlx::query_as(sql!("unfinished_recordings"))
                    .bind(unix_seconds(since))
                    .bind(to_json(&targets)?)
                    .fetch_all(connection)
                    .await?;
                // One that cannot be read is closed later, as abandoned.
                Ok(rows.into_iter().flat_map(recording).collect())
            })
        })
        .await
    }

    /// Closes as `lost_contact` what has not been seen after `since`, as when its target was removed.
    pub async fn close_abandoned_incidents(
        &self,
        since: SystemTime,
        spared_ids: BTreeSet<String>,
    ) -> Result<(), StoreError> {
        self.write(|connection| {
            Box::pin(async move {
                sqlx::query(sql!("close_abandoned_incidents"))
                    .bind(unix_seconds(since))
                    .bind(to_json(&spared_ids)?)
                    .execute(connection)
                    .await
                    .map(drop)
            })
        })
        .await
    }

    pub async fn recording(&self, id: &str) -> Result<Option<Recording>, StoreError> {
        let query = sqlx::query_as(sql!("recording")).bind(id.to_owned());
        self.read(|connection| {
            Box::pin(async move {
                let row = query.fetch_optional(connection).await?;
                row.map(recording).transpose()
            })
        })
        .await
    }

    pub async fn has_incidents_of(&self, target: &str) -> Result<bool, StoreError> {
        let filter = Filter {
            target: Some(target.to_owned()),
            limit: Some(1),
            ..Filter::default()
        };
        Ok(!self.incidents(&filter).await?.incidents.is_empty())
    }

    pub async fn incidents(&self, filter: &Filter) -> Result<Page, StoreError> {
        let filter = filter.clone();
        self.read(|connection| Box::pin(async move { page(connection, &filter).await }))
            .await
    }
}

async fn save(connection: &mut SqliteConnection, recording: &Recording) -> sqlx::Result<()> {
    let Recording { incident, timeline } = recording;
    sqlx::query(sql!("save_incident"))
        .bind(incident.id())
        .bind(&incident.worst.target)
        .bind(incident.worst.kind.to_string())
        .bind(&incident.finding_id)
        .bind(unix_seconds(incident.opened))
        .bind(unix_seconds(incident.closed.unwrap_or(incident.last_seen)))
        .bind(incident.closed.is_none())
        .bind(to_json(incident)?)
        .execute(&mut *connection)
        .await?;
    sqlx::query(sql!("save_timeline"))
        .bind(incident.id())
        .bind(to_json(timeline)?)
        .execute(connection)
        .await
        .map(drop)
}

async fn page(connection: &mut SqliteConnection, filter: &Filter) -> sqlx::Result<Page> {
    // Only the conditions that apply are spelt out, so that SQLite picks the index that fits.
    let mut query = QueryBuilder::<Sqlite>::new("SELECT record FROM incidents ");
    query.push(if filter.open {
        "INDEXED BY open_incidents WHERE is_open"
    } else {
        "WHERE true"
    });
    if let Some(target) = &filter.target {
        query.push(" AND target = ").push_bind(target);
    }
    if let Some(kind) = filter.kind {
        query.push(" AND kind = ").push_bind(kind.to_string());
    }
    // The tilde sorts after the rest of any id.
    let until = filter.until.map(|until| id_prefix(until) + "~");
    if let Some(bound) = until.iter().chain(&filter.before).min() {
        query.push(" AND id < ").push_bind(bound);
    }
    if let Some(since) = filter.since {
        // A short page would walk to the store's beginning, were it not that nothing earlier has lasted so long.
        let longest_seconds: Option<i64> = sqlx::query_scalar(sql!("longest_incident"))
            .fetch_optional(&mut *connection)
            .await?;
        let longest = Duration::from_secs(longest_seconds.unwrap_or(0).unsigned_abs());
        let earliest = since.checked_sub(longest).unwrap_or(UNIX_EPOCH);
        query.push(" AND id > ").push_bind(id_prefix(earliest));
        // The plus keeps SQLite from an index that would need a sort.
        query.push(" AND +ended >= ").push_bind(unix_seconds(since));
    }
    let size = filter.page_size();
    query.push(" ORDER BY id DESC LIMIT ").push_bind(size + 1);
    let records: Vec<String> = query.build_query_scalar().fetch_all(connection).await?;
    let incidents = (records.iter().take(size.into()))
        .map(|record| from_json(record))
        .collect::<sqlx::Result<Vec<Incident>>>()?;
    let last = incidents.last().filter(|_| records.len() > incidents.len());
    Ok(Page {
        next: last.map(|last| last.id().to_owned()),
        incidents,
    })
}

fn recording((incident, timeline): (String, String)) -> sqlx::Result<Recording> {
    Ok(Recording {
        incident: from_json(&incident)?,
        timeline: from_json(&timeline)?,
    })
}

fn to_json(value: &impl Serialize) -> sqlx::Result<String> {
    serde_json::to_string(value).map_err(|error| sqlx::Error::Encode(error.into()))
}

fn from_json<T: DeserializeOwned>(json: &str) -> sqlx::Result<T> {
    serde_json::from_str(json).map_err(|error| sqlx::Error::Decode(error.into()))
}
