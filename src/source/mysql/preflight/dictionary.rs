//! InnoDB's own dictionary, which shows every table to a login with `PROCESS`.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::sample::schema::{Column, ForeignKey, Index, IndexKind, Schema, TableName};
use crate::source::mysql::innodb_table;
use crate::source::mysql::locks::foreign_keys::table_name as decoded;
use crate::source::{Connection, InspectionError, Limits, Query, Row, Rows, query};

const FOREIGN_KEYS: Query = query!("mysql/preflight/schema_foreign_keys");
const FOREIGN_COLUMNS: Query = query!("mysql/preflight/schema_foreign_columns");
const FILES: Query = query!("mysql/preflight/schema_innodb_files");
const TABLES: Query = query!("mysql/preflight/schema_innodb_tables");
const ROWS: Query = query!("mysql/preflight/schema_innodb_rows");
const COLUMNS: Query = query!("mysql/preflight/schema_innodb_columns");
const INDEXES: Query = query!("mysql/preflight/schema_innodb_indexes");
const FIELDS: Query = query!("mysql/preflight/schema_innodb_fields");

// Bits of a column's `prtype`, above the server's type code.
const NOT_NULL: u64 = 1 << 8;
const UNSIGNED: u64 = 1 << 9;
const VIRTUAL: u64 = 1 << 13;
/// The `mtype` of integers, and so of `ENUM` and `SET`.
const INTEGER: u8 = 6;

// Bits of an index's `type`.
const CLUSTERED: u32 = 1;
const UNIQUE: u32 = 2;
const FULLTEXT: u32 = 32;
const SPATIAL: u32 = 64;

pub async fn read(
    connection: &mut Connection,
    schema: &mut Schema,
    names: &BTreeSet<String>,
    legacy: bool,
) -> Result<(), InspectionError> {
    let from = |query: Query, subject| query.bind("table", innodb_table(legacy, subject));
    let batch = [
        from(FOREIGN_KEYS, "foreign"),
        from(FOREIGN_COLUMNS, "foreign_cols"),
        from(FILES, "tablespaces"),
        from(TABLES, "tables"),
    ];
    let mut results = Limits::SLOW.bound(connection.read(&batch)).await?;
    add_foreign_keys(
        schema,
        &results.rows(&FOREIGN_KEYS)?,
        &results.rows(&FOREIGN_COLUMNS)?,
    );
    for row in results.rows(&FILES).unwrap_or_default().iter() {
        if let Some(name) = table_of(schema, row.text("name")) {
            add(
                &mut schema.tables.entry(name).or_default().bytes,
                row.get("file_size"),
            );
        }
    }

    let mut unread = None;
    let mut or_unread = |rows: Result<Rows, _>| {
        rows.map_err(|error| unread = Some(error))
            .unwrap_or_default()
    };
    // One partition stands for all of a table's.
    let mut ids = BTreeMap::new();
    for row in or_unread(results.rows(&TABLES)).iter() {
        let Some(name) = table_of(schema, row.text("name")) else {
            continue;
        };
        let table = schema.tables.entry(name.clone()).or_default();
        table.compressed |= row.text("row_format") == "Compressed";
        table.row_versions = table
            .row_versions
            .max(row.get_if_present("total_row_versions").unwrap_or(0));
        ids.extend(
            row.get::<u64>("table_id")
                .filter(|_| names.contains(&name.name))
                .map(|id| (name, id)),
        );
    }
    if !ids.is_empty() {
        let about = |query: Query| query.bind_ids("ids", ids.values().copied());
        let batch = [
            from(ROWS, "tablestats"),
            about(from(COLUMNS, "columns")),
            about(from(INDEXES, "indexes")),
        ];
        let mut results = Limits::SLOW.bound(connection.read(&batch)).await?;
        let (columns, indexes) = (
            or_unread(results.rows(&COLUMNS)),
            or_unread(results.rows(&INDEXES)),
        );
        let fields = from(FIELDS, "fields")
            .bind_ids("ids", indexes.iter().filter_map(|row| row.get("index_id")));
        let fields = or_unread(Limits::SLOW.bound(connection.read_one(fields)).await?);
        for row in results.rows(&ROWS).unwrap_or_default().iter() {
            if let Some(table) =
                table_of(schema, row.text("name")).and_then(|name| schema.tables.get_mut(&name))
            {
                add(
                    &mut table.rows,
                    row.get("num_rows").filter(|rows| *rows > 0),
                );
            }
        }
        for (name, id) in ids {
            let table = schema.tables.entry(name).or_default();
            let is_own = |row: &Row<'_>| row.get("table_id") == Some(id);
            table.columns = columns
                .iter()
                .filter(is_own)
                .filter_map(|row| Some((row.text("name").to_lowercase(), column(row)?)))
                .collect();
            table.indexes = indexes
                .iter()
                .filter(is_own)
                .map(|row| index(row, &fields))
                .collect();
        }
    }
    schema.unread = unread.map(|error| {
        format!("no table is compressed, has a full-text index or lacks a file of its own; InnoDB's dictionary could not be read ({error})")
    });
    Ok(())
}

fn add(total: &mut Option<u64>, part: Option<u64>) {
    *total = part
        .map(|part| part.saturating_add(total.unwrap_or(0)))
        .or(*total);
}

/// The table behind InnoDB's `shop/orders#p#2024`, unless it is the server's own.
fn table_of(schema: &Schema, path: &str) -> Option<TableName> {
    let (database, table) = path
        .split_once('/')
        .filter(|(database, _)| !["mysql", "sys"].contains(database))?;
    let table = table.split("#p#").next()?.split("#P#").next()?;
    Some(schema.table_name(&decoded(database), &decoded(table)))
}

fn add_foreign_keys(schema: &mut Schema, keys: &Rows, columns: &Rows) {
    let mut by_key: HashMap<&str, (Vec<String>, Vec<String>)> = HashMap::new();
    for row in columns.iter() {
        let (own, parent) = by_key.entry(row.text("id")).or_default();
        own.push(row.text("for_col_name").to_lowercase());
        parent.push(row.text("ref_col_name").to_lowercase());
    }
    for row in keys.iter() {
        let (Some(child), Some(parent)) = (
            table_of(schema, row.text("for_name")),
            table_of(schema, row.text("ref_name")),
        ) else {
            continue;
        };
        let (columns, parent_columns) = by_key.remove(row.text("id")).unwrap_or_default();
        let name = row
            .text("id")
            .split_once('/')
            .map_or(row.text("id"), |(_, name)| name)
            .to_lowercase();
        schema.tables.entry(child.clone()).or_default();
        schema.foreign_keys.push(ForeignKey {
            name,
            child,
            columns,
            parent,
            parent_columns,
            validated: true,
        });
    }
}

/// Works back from how a column is stored to how it was declared.
fn column(row: Row<'_>) -> Option<Column> {
    let (flags, bytes): (u64, u64) = (row.get("prtype")?, row.get("len")?);
    let collation = row
        .optional_text("collation_name")
        .filter(|name| *name != "binary");
    let is_binary = row.text("collation_name") == "binary";
    let length = bytes.checked_div(row.get("maxlen").unwrap_or(0));
    let integer = |name: &str| {
        format!(
            "{name}{}",
            if flags & UNSIGNED == 0 {
                ""
            } else {
                " unsigned"
            }
        )
    };
    // Two digits of fractional seconds share a byte, so only none and six are all but certain.
    let temporal = |name: &str, whole_bytes: u64| match bytes.saturating_sub(whole_bytes) {
        0 => (name.to_owned(), false),
        extra => (format!("{name}({})", extra * 2), extra != 3),
    };
    let (data_type, type_is_partial) = match flags & 0xff {
        1 => (integer("tinyint"), false),
        2 => (integer("smallint"), false),
        9 => (integer("mediumint"), false),
        3 => (integer("int"), false),
        8 => (integer("bigint"), false),
        4 => ("float".to_owned(), false),
        5 => ("double".to_owned(), false),
        10 => ("date".to_owned(), false),
        13 => ("year".to_owned(), false),
        245 => ("json".to_owned(), false),
        7 => temporal("timestamp", 4),
        11 => temporal("time", 3),
        12 => temporal("datetime", 5),
        16 => ("bit".to_owned(), true),
        246 => ("decimal".to_owned(), true),
        254 if row.get("mtype") == Some(INTEGER) => ("enum".to_owned(), true),
        254 => (
            format!("{}({})", if is_binary { "binary" } else { "char" }, length?),
            false,
        ),
        15 => (
            format!(
                "{}({})",
                if is_binary { "varbinary" } else { "varchar" },
                length?
            ),
            false,
        ),
        252 => {
            let size = *["tiny", "", "medium", "long"]
                .get(usize::try_from(bytes.checked_sub(9)?).ok()?)?;
            (
                format!("{size}{}", if is_binary { "blob" } else { "text" }),
                false,
            )
        }
        _ => return None,
    };
    let is_text = data_type.contains("char") || data_type.ends_with("text");
    Some(Column {
        data_type,
        type_is_partial,
        not_null: flags & NOT_NULL != 0,
        collation: collation.filter(|_| is_text).map(str::to_owned),
        auto_increment: None,
        is_virtual: flags & VIRTUAL != 0,
    })
}

fn index(row: Row<'_>, fields: &Rows) -> Index {
    let kinds = [
        (CLUSTERED | UNIQUE, IndexKind::Primary),
        (UNIQUE, IndexKind::Unique),
        (FULLTEXT, IndexKind::Fulltext),
        (SPATIAL, IndexKind::Spatial),
    ];
    let flags = row.get::<u32>("type").unwrap_or(0);
    let own = fields
        .iter()
        .filter(|field| field.text("index_id") == row.text("index_id"));
    Index {
        name: row.text("name").to_lowercase(),
        kind: kinds
            .into_iter()
            .find(|(bits, _)| flags & bits == *bits)
            .map_or(IndexKind::Plain, |(_, kind)| kind),
        columns: own.map(|field| field.text("name").to_lowercase()).collect(),
        computed: false,
        valid: true,
    }
}
