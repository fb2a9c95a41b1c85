//! What `information_schema` shows of the tables on which the login has some privilege.

use std::collections::{BTreeMap, BTreeSet};

use crate::sample::Flavor;
use crate::sample::schema::{
    Column, Generation, Index, IndexKind, RowFormat, Schema, TableKind, TableName,
};
use crate::source::{Connection, InspectionError, Limits, Query, Row, Rows, Sql, query};

const TABLES: Query = query!("mysql/preflight/schema_tables");
const COLUMNS: Query = query!("mysql/preflight/schema_columns");
const INDEXES: Query = query!("mysql/preflight/schema_indexes");
const JSON_CHECKS: Query = query!("mysql/preflight/schema_json_checks");
const TRIGGERS: Query = query!("mysql/preflight/schema_triggers");

/// What the rules have been held against. A table with anything else gets no verdict.
const KNOWN_TABLE_KINDS: [&str; 2] = ["BASE TABLE", "VIEW"];
const KNOWN_INDEX_TYPES: [&str; 4] = ["BTREE", "HASH", "FULLTEXT", "SPATIAL"];
const KNOWN_OPTIONS: &str = "partitioned row_format max_rows min_rows avg_row_length pack_keys checksum \
    delay_key_write stats_persistent stats_auto_recalc stats_sample_pages compression page_compressed \
    page_compression_level encryption encrypted encryption_key_id transactional page_checksum autoextend_size";
const KNOWN_EXTRAS: [&str; 9] = [
    "auto_increment",
    "default_generated",
    "on",
    "update",
    "current_timestamp",
    "virtual",
    "stored",
    "generated",
    "invisible",
];

pub(super) async fn read(
    connection: &mut Connection,
    schema: &mut Schema,
    names: &BTreeSet<String>,
) -> Result<(), InspectionError> {
    let literals = Sql::list(names.iter().chain([&String::new()]), Sql::mysql_literal);
    let checks = (schema.server.flavor == Flavor::MariaDb).then_some(JSON_CHECKS);
    let batch = [TABLES, COLUMNS, INDEXES, TRIGGERS]
        .into_iter()
        .chain(checks);
    let batch = Vec::from_iter(batch.map(|query| query.bind("names", literals.clone())));
    let mut results = Limits::SLOW.bound(connection.read(&batch)).await?;
    // Where a lock keeps one from being read, InnoDB's account stands.
    if let (Ok(tables), Ok(columns), Ok(indexes), Ok(checks)) = (
        results.rows(&TABLES),
        results.rows(&COLUMNS),
        results.rows(&INDEXES),
        results.rows(&JSON_CHECKS),
    ) {
        add_tables(schema, &tables);
        add_columns(schema, &columns);
        add_json(schema, &checks);
        add_indexes(schema, &indexes);
    }
    add_triggers(schema, &results.rows(&TRIGGERS).unwrap_or_default());
    Ok(())
}

fn name(schema: &Schema, row: Row<'_>) -> TableName {
    schema.table_name(row.text("db"), row.text("name"))
}

fn add_tables(schema: &mut Schema, tables: &Rows) {
    for row in tables.iter() {
        let table = schema.tables.entry(name(schema, row)).or_default();
        let (kind, options) = (row.text("kind"), row.text("options").to_lowercase());
        if kind == "VIEW" {
            table.kind = TableKind::View;
        } else if !KNOWN_TABLE_KINDS.contains(&kind) {
            table.unknown_features.insert(format!("the type {kind}"));
        }
        for option in options.split_whitespace() {
            match option
                .split('=')
                .next()
                .unwrap_or_default()
                .trim_matches('`')
            {
                "partitioned" => table.kind = TableKind::Partitioned,
                "row_format" if option.ends_with("compressed") => {
                    table.row_format = RowFormat::Compressed
                }
                "key_block_size" => table.row_format = RowFormat::Compressed,
                name if KNOWN_OPTIONS.split(' ').any(|known| known == name) => {}
                name => _ = table.unknown_features.insert(format!("the option {name}")),
            }
        }
        table.other_engine = row
            .optional_text("engine")
            .map(str::to_lowercase)
            .filter(|engine| engine != "innodb");
        table.default_collation = row.get("table_collation");
        table.bytes = row.get("bytes").or(table.bytes);
        table.rows = row.get("row_count").or(table.rows);
    }
}

fn add_columns(schema: &mut Schema, columns: &Rows) {
    for row in columns.iter() {
        let Some(table) = schema.tables.get_mut(&name(schema, row)) else {
            continue;
        };
        let extra = row.text("extra").to_lowercase();
        let words = extra.split(|c: char| !c.is_ascii_alphabetic() && c != '_');
        let unknown = words.filter(|word| !word.is_empty() && !KNOWN_EXTRAS.contains(word));
        // MariaDB shows a compressed column by a comment in its type.
        let unknown = unknown.chain(
            row.text("column_type")
                .ends_with("*/")
                .then_some("compressed"),
        );
        table
            .unknown_features
            .extend(unknown.map(|word| format!("a column marked {word}")));
        let expression = row
            .optional_text("expression")
            .filter(|text| !text.is_empty());
        if expression.is_some_and(|text| text.contains("default(")) {
            table
                .unknown_features
                .insert("a column generated from DEFAULT()".to_owned());
        }
        let column = Column {
            position: row.get("position").unwrap_or(0),
            data_type: row.text("column_type").to_owned(),
            type_is_partial: false,
            not_null: row.text("is_nullable") == "NO",
            collation: row.get("collation_name"),
            auto_increment: Some(row.text("extra").contains("auto_increment")),
            generated: expression.map(|expression| Generation {
                is_virtual: extra.contains("virtual"),
                expression: Some(expression.to_owned()),
            }),
        };
        table
            .columns
            .insert(row.text("column_name").to_lowercase(), column);
    }
}

fn add_json(schema: &mut Schema, checks: &Rows) {
    for row in checks.iter() {
        let checked = row
            .text("clause")
            .strip_prefix("json_valid(`")
            .and_then(|rest| rest.strip_suffix("`)"));
        let table = schema.tables.get_mut(&name(schema, row));
        let column = table
            .zip(checked)
            .and_then(|(table, checked)| table.columns.get_mut(&checked.to_lowercase()));
        if let Some(column) = column.filter(|column| column.data_type == "longtext") {
            column.data_type = "json".to_owned();
        }
    }
}

fn add_indexes(schema: &mut Schema, rows: &Rows) {
    let mut indexes: BTreeMap<TableName, BTreeMap<String, Index>> = BTreeMap::new();
    for row in rows.iter() {
        let name_of_table = name(schema, row);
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
            prefixed: false,
            valid: true,
        };
        let Some(table) = schema.tables.get_mut(&name_of_table) else {
            continue;
        };
        let index_type = row.text("index_type");
        if !KNOWN_INDEX_TYPES.contains(&index_type) {
            table
                .unknown_features
                .insert(format!("an index of the type {index_type}"));
        }
        let index = indexes
            .entry(name_of_table)
            .or_default()
            .entry(index_name)
            .or_insert(index);
        let column = row.optional_text("column_name");
        index.computed |= column.is_none() || index_type == "HASH" && table.other_engine.is_none();
        index.prefixed |= row.optional_text("sub_part").is_some();
        index.columns.extend(column.map(str::to_lowercase));
    }
    for (name, indexes) in indexes {
        let table = schema.tables.entry(name).or_default();
        let mut indexes = Vec::from_iter(indexes.into_values());
        // Without a primary key a unique one holds the rows, and only InnoDB says which.
        let mut stored = table.indexes.iter();
        let clustered = stored.find(|index| index.kind == IndexKind::Primary);
        let count = |kind| indexes.iter().filter(|index| index.kind == kind).count();
        if table.indexes.is_empty()
            && count(IndexKind::Primary) == 0
            && count(IndexKind::Unique) > 1
        {
            let feature = "several unique keys and no primary key";
            table.unknown_features.insert(feature.to_owned());
        }
        indexes.sort_by_key(|index| {
            let made = table
                .indexes
                .iter()
                .position(|made| made.name == index.name);
            (clustered.is_none_or(|key| key.name != index.name), made)
        });
        table.indexes = indexes;
    }
}

fn add_triggers(schema: &mut Schema, triggers: &Rows) {
    let tables = triggers.iter().map(|row| {
        (
            name(schema, row),
            schema.table_name(row.text("db"), row.text("table_name")),
        )
    });
    schema.triggers = (!triggers.is_empty()).then_some(tables.collect());
}
