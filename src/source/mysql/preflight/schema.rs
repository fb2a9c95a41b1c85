//! The catalog, as far as a migration's preflight needs it.
//!
//! `information_schema` hides the tables on which a login has no privilege, and a monitor has none. So InnoDB's own
//! dictionary is read first, and whatever `information_schema` does show replaces it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::dictionary;
use crate::quote::mysql_account;
use crate::sample::Collector;
use crate::sample::schema::{
    Charset, Column, Index, IndexKind, Schema, SessionDefaults, TableKind, TableName,
};
use crate::source::mysql::{Capabilities, SERVER};
use crate::source::{
    BatchResults, Connection, InspectionError, Limits, Query, Row, Rows, Sql, query,
};

const DEFAULTS: Query = query!("mysql/preflight/schema_defaults");
const DATABASES: Query = query!("mysql/preflight/schema_databases");
const CHARSETS: Query = query!("mysql/preflight/schema_charsets");
const ROW_REPLICAS: Query = query!("mysql/preflight/row_replicas");
const TABLES: Query = query!("mysql/preflight/schema_tables");
const COLUMNS: Query = query!("mysql/preflight/schema_columns");
const INDEXES: Query = query!("mysql/preflight/schema_indexes");
const TRIGGERS: Query = query!("mysql/preflight/schema_triggers");

pub async fn read(
    connection: &mut Connection,
    names: &BTreeSet<String>,
    database: Option<&str>,
) -> Result<Schema, InspectionError> {
    let capabilities = Limits::SLOW
        .bound(Capabilities::read(connection, None))
        .await?;
    // This is the collector that needs PROCESS and no more, as the dictionary does.
    capabilities
        .allow(Collector::HistoryList)
        .map_err(InspectionError::Blind)?;
    let mut results = Limits::SLOW
        .bound(connection.read(&[SERVER, DEFAULTS, DATABASES, CHARSETS, ROW_REPLICAS]))
        .await?;
    let (facts, variables) = (results.rows(&SERVER)?, results.rows(&DEFAULTS)?);
    let charset = |row: Row<'_>| Charset {
        default_collation: row.text("default_collation").to_owned(),
        max_bytes: row.get("maxlen").unwrap_or(1),
    };
    let mut schema = Schema {
        server: capabilities.server(facts.first()),
        reader: mysql_account(facts.first().text("monitor_user")),
        defaults: defaults(&variables, database),
        visible_schemas: results
            .rows(&DATABASES)?
            .iter()
            .filter_map(|row| row.get("name"))
            .collect(),
        charsets: results
            .rows(&CHARSETS)?
            .iter()
            .map(|row| (row.text("name").to_owned(), charset(row)))
            .collect(),
        folds_table_names: variables
            .named::<u8>("lower_case_table_names")
            .is_some_and(|folds| folds > 0),
        has_row_replicas: !results.rows(&ROW_REPLICAS)?.is_empty(),
        ..Schema::default()
    };

    // No table's name has a character outside the basic plane, and comparing one would be an error.
    let names = names
        .iter()
        .filter(|name| name.chars().all(|character| character.len_utf8() < 4));
    let names: BTreeSet<String> = names.map(|name| schema.table_name("", name).name).collect();
    dictionary::read(connection, &mut schema, &names, capabilities.is_legacy()).await?;
    let literals = Sql::list(names.iter().chain([&String::new()]), Sql::mysql_literal);
    let about_them = |query: Query| query.bind("names", literals.clone());
    let batch = [TABLES, COLUMNS, INDEXES, TRIGGERS].map(about_them);
    add_visible(
        &mut schema,
        &mut Limits::SLOW.bound(connection.read(&batch)).await?,
    );
    Ok(schema)
}

fn defaults(variables: &Rows, database: Option<&str>) -> SessionDefaults {
    let variable = |name| variables.named::<String>(name).unwrap_or_default();
    SessionDefaults {
        lock_timeout: variables
            .named("lock_wait_timeout")
            .map(Duration::from_secs),
        search_path: database.map(str::to_owned).into_iter().collect(),
        foreign_key_checks: variable("foreign_key_checks") != "OFF",
        strict_mode: variable("sql_mode").contains("STRICT_"),
        always_copies: variable("old_alter_table") == "ON" || variable("alter_algorithm") == "COPY",
    }
}

fn add_visible(schema: &mut Schema, results: &mut BatchResults) {
    let mut rows = |query: &Query| results.rows(query).unwrap_or_default();
    let name = |schema: &Schema, row: Row<'_>| schema.table_name(row.text("db"), row.text("name"));
    for row in rows(&TABLES).iter() {
        let table = schema.tables.entry(name(schema, row)).or_default();
        if row.text("kind") == "VIEW" {
            table.kind = TableKind::View;
        }
        table.other_engine = row
            .optional_text("engine")
            .map(str::to_lowercase)
            .filter(|engine| engine != "innodb");
        table.default_collation = row.get("table_collation");
        table.bytes = row.get("bytes").or(table.bytes);
        table.rows = row.get("row_count").or(table.rows);
    }
    for row in rows(&COLUMNS).iter() {
        let Some(table) = schema.tables.get_mut(&name(schema, row)) else {
            continue;
        };
        let column = Column {
            data_type: row.text("column_type").to_owned(),
            type_is_partial: false,
            not_null: row.text("is_nullable") == "NO",
            collation: row.get("collation_name"),
            auto_increment: Some(row.text("extra").contains("auto_increment")),
            is_virtual: row.text("extra").contains("VIRTUAL"),
        };
        table
            .columns
            .insert(row.text("column_name").to_lowercase(), column);
    }
    let mut indexes: BTreeMap<TableName, BTreeMap<String, Index>> = BTreeMap::new();
    for row in rows(&INDEXES).iter() {
        let index_name = row.text("index_name").to_lowercase();
        let kind = match row.text("index_type") {
            _ if index_name == "primary" => IndexKind::Primary,
            "FULLTEXT" => IndexKind::Fulltext,
            "SPATIAL" => IndexKind::Spatial,
            _ if row.is_true("non_unique") => IndexKind::Plain,
            _ => IndexKind::Unique,
        };
        let index = Index {
            name: index_name.clone(),
            kind,
            columns: Vec::new(),
            computed: false,
            valid: true,
        };
        indexes
            .entry(name(schema, row))
            .or_default()
            .entry(index_name)
            .or_insert(index)
            .columns
            .push(row.text("column_name").to_lowercase());
    }
    for (name, indexes) in indexes {
        schema
            .tables
            .entry(name)
            .and_modify(|table| table.indexes = indexes.into_values().collect());
    }
    let triggers = rows(&TRIGGERS);
    let tables = triggers.iter().map(|row| {
        (
            name(schema, row),
            schema.table_name(row.text("db"), row.text("table_name")),
        )
    });
    schema.triggers = (!triggers.is_empty()).then_some(tables.collect());
}
