//! Which sessions apply a channel that lags or has failed, and what they are at.

use super::channels::failed_table;
use crate::config::thresholds::REPLICATION_LAG;
use crate::sample::{Applier, Channel, Flavor, Moment, Outage, SessionId, TableName};
use crate::source::mysql::Poll;
use crate::source::mysql::locks::foreign_keys::table_name as decoded;
use crate::source::{Query, Row, Sql, query};

const APPLIERS: Query = query!("mysql/poll/appliers");
const MARIADB_APPLIERS: Query = query!("mysql/poll/appliers_mariadb");
const OPEN_TABLES: Query = query!("mysql/poll/applier_tables");
const HAS_KEY: Query = query!("mysql/poll/has_primary_key");

const KEYLESS: Query = query!("mysql/poll/keyless_tables_mariadb");

/// An applier that scans a table for each row changes fewer than this.
const MAX_SCANNING_ROWS_PER_SECOND: f64 = 2000.0;

/// MariaDB's large tables without a primary key. Listing them reads InnoDB's whole dictionary, so the list is kept.
#[derive(Default)]
pub struct KeylessTables(Option<(Moment, Vec<TableName>)>);

impl KeylessTables {
    /// Without the Performance Schema, only the schema in which an applier searches is known.
    async fn guess(
        &mut self,
        poll: &mut Poll<'_>,
        threads: &[Row<'_>],
    ) -> Result<Option<TableName>, Outage> {
        let is_slow = |thread: &&Row<'_>| {
            let session = (thread.get("id"))
                .and_then(|id| poll.sample.sessions.get(&SessionId::Connection(id)));
            session
                .and_then(|session| session.transaction.as_ref())
                .is_some_and(|it| {
                    let seconds = it.age_seconds.unwrap_or(0.0).max(1.0);
                    (it.rows_modified.unwrap_or(0) as f64) < seconds * MAX_SCANNING_ROWS_PER_SECOND
                })
        };
        let mut finding_rows = threads
            .iter()
            .filter(|thread| thread.text("state").contains("::find_row("));
        let Some(thread) = finding_rows.find(is_slow) else {
            return Ok(None);
        };
        let (now, life) = (poll.sample.taken, poll.target.settings.slow_interval);
        if self
            .0
            .as_ref()
            .is_none_or(|(at, _)| now.seconds_since(*at) > life.as_secs_f64())
        {
            let rows = poll.connection.read_one(KEYLESS).await?.unwrap_or_default();
            let named = |row: Row<'_>| {
                decoded(row.text("name"))
                    .split_once('.')
                    .map(|(schema, name)| table(schema, name))
            };
            self.0 = Some((now, rows.iter().filter_map(named).collect()));
        }
        let mut tables = self.0.iter().flat_map(|(_, tables)| tables);
        Ok(tables
            .find(|table| table.schema == thread.text("db"))
            .cloned())
    }
}

/// Each channel comes with the state of its SQL thread. A read that fails only leaves the cause unnamed: what it
/// lacks is a blind spot of the locks already.
pub(in crate::source::mysql) async fn describe(
    poll: &mut Poll<'_>,
    channels: &mut [(Channel, &str)],
    keyless: &mut KeylessTables,
) -> Result<(), Outage> {
    let late_seconds = poll.target.thresholds.get(REPLICATION_LAG) / 2.0;
    // MariaDB's parallel workers move the age only as they commit, so there a wait for a lock counts too.
    let any_waits = !poll.sample.waits.is_empty();
    let is_late = |channel: &Channel| {
        channel.applier == Applier::Working
            && (any_waits
                || channel.transaction_age_seconds
                    >= Some((channel.delay_seconds + late_seconds).floor()))
    };
    let is_mariadb = poll.capabilities.flavor == Flavor::MariaDb;
    let sees_threads = poll.capabilities.performance_schema().is_ok();
    let is_wanted = |channel: &Channel| {
        is_late(channel)
            || channel.applier == Applier::Failed && channel.error_table.is_none() && !is_mariadb
    };
    if !(is_mariadb || sees_threads) || !channels.iter().any(|(channel, _)| is_wanted(channel)) {
        return Ok(());
    }
    let query = if is_mariadb {
        MARIADB_APPLIERS
    } else {
        APPLIERS
    };
    let threads = poll.connection.read_one(query).await?.unwrap_or_default();
    let is_alone = channels
        .iter()
        .filter(|(channel, _)| channel.applier == Applier::Working)
        .count()
        == 1;
    for (channel, state) in channels
        .iter_mut()
        .filter(|(channel, _)| is_wanted(channel))
    {
        let own = Vec::from_iter(threads.iter().filter(|row| match is_mariadb {
            true => is_alone || row.text("state") == *state,
            false => row.text("channel_name") == channel.name,
        }));
        if channel.applier == Applier::Failed {
            channel.error_table = own
                .iter()
                .find_map(|row| failed_table(row.text("last_error_message")));
            continue;
        }
        channel.applier_ids = own.iter().filter_map(|row| row.get("id")).collect();
        let searching = Vec::from_iter(own.into_iter().filter(|row| is_searching(poll, *row)));
        let tables = match sees_threads {
            true => open_tables(poll, &searching).await?,
            false => searching
                .iter()
                .copied()
                .filter_map(table_in_state)
                .collect(),
        };
        channel.keyless_table = first_keyless(poll, tables).await?;
        if channel.keyless_table.is_none() && !sees_threads {
            channel.keyless_table = keyless.guess(poll, &searching).await?;
            channel.is_table_a_guess = channel.keyless_table.is_some();
        }
    }
    Ok(())
}

/// Whether it is looking for rows to change. An insert needs no key, and locks no rows.
fn is_searching(poll: &Poll<'_>, thread: Row<'_>) -> bool {
    let session =
        (thread.get("id")).and_then(|id| poll.sample.sessions.get(&SessionId::Connection(id)));
    let rows_locked = session.and_then(|session| session.transaction.as_ref()?.rows_locked);
    let state = thread.text("state");
    rows_locked > Some(1) && !state.starts_with("Write_rows") && !state.ends_with("(write)")
}

fn table(schema: &str, table: &str) -> TableName {
    TableName {
        database: String::new(),
        schema: schema.to_owned(),
        table: table.to_owned(),
    }
}

/// In some releases MariaDB's state is like ``Update_rows_log_event::find_row(-1) on table `orders` ``.
fn table_in_state(thread: Row<'_>) -> Option<TableName> {
    let (_, name) = thread.text("state").split_once(") on table ")?;
    Some(table(
        thread.optional_text("db")?,
        name.trim_matches(['`', '"']),
    ))
}

async fn open_tables(poll: &mut Poll<'_>, threads: &[Row<'_>]) -> Result<Vec<TableName>, Outage> {
    if threads.is_empty() {
        return Ok(Vec::new());
    }
    let query = OPEN_TABLES.bind_ids("ids", threads.iter().filter_map(|row| row.get("id")));
    let open = poll.connection.read_one(query).await?.unwrap_or_default();
    Ok(open
        .iter()
        .map(|row| table(row.text("object_schema"), row.text("object_name")))
        .collect())
}

async fn first_keyless(
    poll: &mut Poll<'_>,
    tables: Vec<TableName>,
) -> Result<Option<TableName>, Outage> {
    for name in tables {
        let query = HAS_KEY
            .bind("schema", Sql::mysql_literal(&name.schema))
            .bind("table", Sql::mysql_literal(&name.table));
        if (poll.connection.read_one(query).await?)
            .is_ok_and(|rows| rows.first().text("has_key") == "0")
        {
            return Ok(Some(name));
        }
    }
    Ok(None)
}
