//! Every table's `AUTO_INCREMENT` counter, a page of tables at a time. A pass that outlasts its round goes on in the
//! next. Foreign keys need no following, since both ends must have the same type.

use std::collections::BTreeMap;
use std::time::Duration;

use tokio::time::Instant;

use super::indexes::SEES_DEFINITIONS;
use crate::sample::{Gap, IdCounter, Privilege, SlowSample};
use crate::source::mysql::Capabilities;
use crate::source::{self, Query, ReadError, Row, SlowRead, SlowReader, Sql, query};

const NAMES: Query = query!("mysql/slow/table_names");
const COLUMNS: Query = query!("mysql/slow/auto_increment_columns");
const COUNTERS: Query = query!("mysql/slow/auto_increments");
const STATS_EXPIRY: Query = query!("mysql/slow/stats_expiry");

const MAX_TABLES: usize = 100_000;
const PAGE: usize = 100;
const READING_TIME: Duration = Duration::from_secs(3);

#[derive(Default)]
pub struct AutoIncrementRead {
    /// What is left of this pass: each a schema and some of its tables.
    pages: Vec<(String, Vec<String>)>,
    under_way: Vec<IdCounter>,
    finished: Option<Vec<IdCounter>>,
}

impl SlowRead for AutoIncrementRead {
    const MIN_ROUNDS: u32 = 20;

    async fn read(&mut self, reader: SlowReader<'_>, slow: &mut SlowSample) -> Result<(), Gap> {
        slow.id_counters.clear();
        if self.pages.is_empty() {
            self.list(reader).await?;
        }
        let (started, mut outcome) = (Instant::now(), Ok(()));
        while started.elapsed() < READING_TIME
            && let Some((schema, tables)) = self.pages.pop()
        {
            match read_page(reader, &schema, &tables).await {
                Ok(counters) => self.under_way.extend(counters),
                // One locked table must neither hide the other pages nor close a finding of its own.
                Err(error) => {
                    let is_of_page = |counter: &&IdCounter| {
                        tables
                            .iter()
                            .any(|table| counter.object.starts_with(&format!("{schema}.{table}.")))
                    };
                    self.under_way
                        .extend(self.finished.iter().flatten().filter(is_of_page).cloned());
                    outcome = Err(error.into());
                }
            }
            IdCounter::keep_fullest(&mut self.under_way);
        }
        if self.pages.is_empty() {
            self.finished = Some(std::mem::take(&mut self.under_way));
        }
        slow.id_counters
            .clone_from(self.finished.as_ref().unwrap_or(&self.under_way));
        outcome
    }
}

impl AutoIncrementRead {
    async fn list(&mut self, reader: SlowReader<'_>) -> Result<(), Gap> {
        let mut results = reader
            .read(&[SEES_DEFINITIONS, NAMES.bind("most", MAX_TABLES)])
            .await?;
        let names = results.rows(&NAMES)?;
        if names.is_empty() && results.rows(&SEES_DEFINITIONS)?.is_empty() {
            return Err(Capabilities::read_slowly(reader)
                .await?
                .missing_grant(Privilege::References));
        }
        let mut by_schema: BTreeMap<&str, Vec<String>> = BTreeMap::new();
        for row in names.iter() {
            by_schema
                .entry(row.text("table_schema"))
                .or_default()
                .extend(row.get("table_name"));
        }
        for (schema, tables) in by_schema {
            self.pages.extend(
                tables
                    .chunks(PAGE)
                    .map(|page| (schema.to_owned(), page.to_vec())),
            );
        }
        Ok(())
    }
}

async fn read_page(
    reader: SlowReader<'_>,
    schema: &str,
    tables: &[String],
) -> Result<Vec<IdCounter>, ReadError> {
    let of_schema = |query: Query, tables| {
        query
            .bind("schema", Sql::mysql_literal(schema))
            .bind("tables", tables)
    };
    let columns = reader
        .read_one(of_schema(COLUMNS, Sql::list(tables, Sql::mysql_literal)))
        .await?;
    if columns.is_empty() {
        return Ok(Vec::new());
    }
    let counted = Sql::list(
        columns.iter().map(|row| row.text("table_name")),
        Sql::mysql_literal,
    );
    let mut batch = vec![of_schema(COUNTERS, counted)];
    if reader.server.is_mysql_8_or_later() {
        batch.insert(0, STATS_EXPIRY.bind("seconds", 0_u64));
        batch.push(STATS_EXPIRY.bind("seconds", Sql::constant("DEFAULT")));
    }
    let counters = reader.read(&batch).await?.rows(&COUNTERS)?;
    let of_column = |column: Row<'_>| {
        let table = counters
            .iter()
            .find(|table| table.text("table_name") == column.text("table_name"))?;
        counter(schema, column, table)
    };
    Ok(columns.iter().filter_map(of_column).collect())
}

fn counter(schema: &str, column: Row<'_>, table: Row<'_>) -> Option<IdCounter> {
    let (data_type, is_unsigned) = (column.text("data_type"), column.is_true("is_unsigned"));
    let bits = match data_type {
        "tinyint" => 8,
        "smallint" => 16,
        "mediumint" => 24,
        "int" => 32,
        "bigint" => 64,
        _ => return None,
    };
    let limit = u64::MAX >> (64 - bits + u32::from(!is_unsigned));
    let next: u64 = table.get("auto_increment")?;
    // The counter stops at the limit, so there the last id may be gone already.
    let used = if next >= limit {
        limit
    } else {
        next.saturating_sub(1)
    };
    Some(IdCounter {
        taken: source::now(),
        database: String::new(),
        object: format!(
            "{schema}.{}.{}",
            column.text("table_name"),
            column.text("column_name")
        ),
        column_type: Some(format!(
            "{data_type}{}",
            if is_unsigned { " unsigned" } else { "" }
        )),
        sequence: None,
        is_bound_by_sequence: false,
        used_ratio: used as f64 / limit as f64,
        ids_left: (limit - used).checked_div(table.get("step")?)?,
    })
}
