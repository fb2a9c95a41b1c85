//! Indexes and their use. Only the tables with the largest ones are looked at, since the server may have to open each.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use super::key_columns::KeyColumns;
use crate::sample::{Gap, Index, IndexedTable, Privilege, SlowSample, TableName};
use crate::source::mysql::Capabilities;
use crate::source::{Query, ReadErrorKind, Row, Rows, SlowRead, SlowReader, Sql, query};

const SIZES: Query = query!("mysql/slow/index_sizes");
const COUNTING: Query = query!("mysql/slow/index_counting");
const COLUMNS: Query = query!("mysql/slow/index_columns");
const AGES: Query = query!("mysql/slow/table_ages");
const USE: Query = query!("mysql/slow/index_use");
pub const SEES_DEFINITIONS: Query = query!("mysql/slow/sees_definitions");

const INSTRUMENT: &str = "wait/io/table/sql/handler";
const MAX_TABLES: usize = 200;
const MAX_SIZES: usize = 2000;

type Tables = BTreeMap<TableName, IndexedTable>;

pub struct IndexRead;

impl SlowRead for IndexRead {
    const MIN_ROUNDS: u32 = 4;

    async fn read(&mut self, reader: SlowReader<'_>, slow: &mut SlowSample) -> Result<(), Gap> {
        slow.indexes = Arc::default();
        slow.indexes = Arc::new(read(reader).await?);
        Ok(())
    }
}

async fn read(reader: SlowReader<'_>) -> Result<Tables, Gap> {
    let capabilities = Capabilities::read_slowly(reader).await?;
    capabilities.instrument(INSTRUMENT)?;
    capabilities.consumers(&["global_instrumentation"])?;
    capabilities.process()?;
    let batch = [COUNTING, SEES_DEFINITIONS, SIZES.bind("most", MAX_SIZES)];
    let mut results = reader.read(&batch).await?;
    let uptime_seconds = counted_seconds(&results.rows(&COUNTING)?)?;
    let sizes = results.rows(&SIZES).map_err(|error| match error.kind {
        ReadErrorKind::Forbidden => capabilities.missing_grant(Privilege::IndexStatistics),
        _ => error.into(),
    })?;
    let mut names = BTreeSet::new();
    for row in sizes.iter() {
        if names.len() < MAX_TABLES {
            names.insert(table_name(row));
        }
    }
    if names.is_empty() {
        return Ok(Tables::new());
    }

    let filter = any_of(&names, "table_schema", "table_name");
    let batch = [COLUMNS, AGES].map(|query| query.bind("tables", filter.clone()));
    let mut catalog = reader.read(&batch).await?;
    let mut columns = catalog.rows(&COLUMNS)?;
    if columns.is_empty() {
        // A global privilege reaches only new connections.
        reader.connection.close().await;
        catalog = reader.read(&batch).await?;
        columns = catalog.rows(&COLUMNS)?;
    }
    if columns.is_empty() && results.rows(&SEES_DEFINITIONS)?.is_empty() {
        return Err(capabilities.missing_grant(Privilege::References));
    }
    let mut tables = define(&columns, &KeyColumns::read(reader).await?);
    for row in sizes.iter() {
        if let Some(index) = index_of(&mut tables, row) {
            index.size_bytes = row.get("size_bytes");
        }
    }
    for row in catalog.rows(&AGES)?.iter() {
        let seconds = row.seconds("seconds").unwrap_or(0.0).min(uptime_seconds);
        let table = tables.get_mut(&table_name(row));
        for index in table.into_iter().flat_map(|table| &mut table.indexes) {
            index.observed_seconds = seconds;
        }
    }
    record_use(reader, &names, &mut tables).await?;
    Ok(tables)
}

fn counted_seconds(status: &Rows) -> Result<f64, Gap> {
    for part in ["table_instances", "table_handles", "index_stat"] {
        if status.named(&format!("Performance_schema_{part}_lost")) > Some(0_u64) {
            return Err(Gap::new(
                "the Performance Schema has run out of room to count the use of tables",
                format!("Raise performance_schema_max_{part}. That needs a restart."),
            ));
        }
    }
    Ok(status.named("Uptime").unwrap_or(0.0))
}

/// `rows` has one row for each column of each index.
fn define(rows: &Rows, key_columns: &KeyColumns) -> Tables {
    let mut parts: HashMap<_, Vec<Row<'_>>> = HashMap::new();
    for row in rows.iter() {
        let key = ["table_schema", "table_name", "index_name"].map(|column| row.text(column));
        parts.entry(key).or_default().push(row);
    }
    let mut tables = Tables::new();
    for mut parts in parts.into_values() {
        parts.sort_by_key(|part| part.get::<u32>("seq_in_index"));
        let Some(&first) = parts.first() else {
            continue;
        };
        let name = table_name(first);
        let is_btree = first.text("index_type") == "BTREE";
        let is_plain = is_btree
            && first.get_if_present("is_hidden") != Some(1)
            && parts
                .iter()
                .all(|part| part.optional_text("column_name").is_some());
        let columns: Vec<String> = parts.iter().copied().map(column).collect();
        let index = Index {
            name: first.text("index_name").to_owned(),
            ordering: is_plain.then(|| columns.clone()),
            columns,
            // Full-text searches are not counted.
            is_protected: !is_btree
                || !first.is_true("non_unique")
                || key_columns.contains(&name, first.text("column_name")),
            ..Index::default()
        };
        tables.entry(name).or_default().indexes.push(index);
    }
    tables
}

fn column(part: Row<'_>) -> String {
    let name = part.optional_text("column_name").unwrap_or("an expression");
    let prefix = part
        .optional_text("sub_part")
        .map(|length| format!("({length})"));
    let direction = if part.text("collation") == "D" {
        " DESC"
    } else {
        ""
    };
    format!("{name}{}{direction}", prefix.unwrap_or_default())
}

/// Each row that the server builds costs a walk over all open tables. MySQL 8 can be asked for one table's rows
/// alone; the others build them all whatever is asked, and so are asked once.
async fn record_use(
    reader: SlowReader<'_>,
    names: &BTreeSet<TableName>,
    tables: &mut Tables,
) -> Result<(), Gap> {
    let names: Vec<&TableName> = names.iter().collect();
    let at_once = if reader.server.is_mysql_8_or_later() {
        1
    } else {
        MAX_TABLES
    };
    let batch: Vec<Query> = names
        .chunks(at_once)
        .map(|names| {
            USE.bind(
                "tables",
                any_of(names.iter().copied(), "object_schema", "object_name"),
            )
        })
        .collect();
    let mut results = reader.read(&batch).await?;
    while let Some(rows) = results.take(&USE) {
        for row in rows?.iter() {
            if let Some(table) = tables.get_mut(&table_name(row)) {
                table.is_in_use = true;
            }
            if let Some(index) = index_of(tables, row) {
                index.is_read = true;
            }
        }
    }
    Ok(())
}

fn any_of<'a>(
    names: impl IntoIterator<Item = &'a TableName>,
    schema_column: &'static str,
    table_column: &'static str,
) -> Sql {
    let mut by_schema: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for name in names {
        by_schema.entry(&name.schema).or_default().push(&name.table);
    }
    let terms = by_schema.into_iter().map(|(schema, tables)| {
        Query::new(
            "",
            ":schema_column = :schema AND :table_column IN (:tables)",
        )
        .bind("schema_column", Sql::constant(schema_column))
        .bind("schema", Sql::mysql_literal(schema))
        .bind("table_column", Sql::constant(table_column))
        .bind("tables", Sql::list(tables, Sql::mysql_literal))
        .into_fragment()
    });
    Sql::join(" OR ", terms)
}

fn table_name(row: Row<'_>) -> TableName {
    TableName {
        database: String::new(),
        schema: row.text("table_schema").to_owned(),
        table: row.text("table_name").to_owned(),
    }
}

fn index_of<'a>(tables: &'a mut Tables, row: Row<'_>) -> Option<&'a mut Index> {
    let mut indexes = tables.get_mut(&table_name(row))?.indexes.iter_mut();
    indexes.find(|index| index.name == row.text("index_name"))
}
