//! InnoDB's own dictionary, which shows every table to a login with `PROCESS`.

use std::collections::HashMap;

use std::collections::{BTreeMap, BTreeSet};

use super::stored_column::{column, may_be_json, positions};
use crate::sample::schema::{
    Column, ForeignKey, Index, IndexKind, KeyActions, RowFormat, Schema, TableKind, TableName,
};
use crate::source::mysql::innodb_table;
use crate::source::mysql::locks::foreign_keys::table_name as decoded;
use crate::source::{Connection, InspectionError, Limits, Query, Row, Rows, query};

const FOREIGN_KEYS: Query = query!("mysql/preflight/schema_foreign_keys");
const FOREIGN_COLUMNS: Query = query!("mysql/preflight/schema_foreign_columns");
const COLLATIONS: Query = query!("mysql/preflight/schema_collations");
const FILES: Query = query!("mysql/preflight/schema_innodb_files");
const TABLES: Query = query!("mysql/preflight/schema_innodb_tables");
const ROWS: Query = query!("mysql/preflight/schema_innodb_rows");
const COLUMNS: Query = query!("mysql/preflight/schema_innodb_columns");
const INDEXES: Query = query!("mysql/preflight/schema_innodb_indexes");
const FIELDS: Query = query!("mysql/preflight/schema_innodb_fields");

const DOCUMENT_ID: &str = "fts_doc_id";
const DOCUMENT_ID_INDEX: &str = "fts_doc_id_index";
/// The columns behind MySQL's indexes on expressions and MariaDB's hashed ones, and those that were dropped instantly.
const HIDDEN_PREFIXES: [&str; 2] = ["!hidden!", "db_row_hash_"];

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
            let table = schema.tables.entry(name).or_default();
            add(&mut table.bytes, row.get("file_size"));
            table.is_measured = table.bytes.is_some_and(|bytes| bytes > 0);
        }
    }

    let mut unread = None;
    let mut or_unread = |rows: Result<Rows, _>| {
        rows.map_err(|error| unread = Some(error))
            .unwrap_or_default()
    };
    // One partition stands for all of a table's.
    let mut ids = BTreeMap::new();
    let mut searchable = BTreeSet::new();
    for row in or_unread(results.rows(&TABLES)).iter() {
        let Some(name) = table_of(schema, row.text("name")) else {
            continue;
        };
        searchable.extend(full_text_owner(&name.name));
        let table = schema.tables.entry(name.clone()).or_default();
        if table.row_format != RowFormat::Compressed {
            table.row_format = row.get("row_format").unwrap_or_default();
        }
        if row.text("name").to_lowercase().contains("#p#") {
            table.kind = TableKind::Partitioned;
        }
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
            COLLATIONS,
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
        let collations = or_unread(results.rows(&COLLATIONS));
        let collations = grouped(&collations, "id");
        let (columns, indexes) = (grouped(&columns, "table_id"), grouped(&indexes, "table_id"));
        let fields = grouped(&fields, "index_id");
        for (name, id) in ids {
            let table = schema.tables.entry(name).or_default();
            table.has_document_ids = searchable.contains(&id);
            // Columns without their indexes would pass for a whole table. MySQL 8 shows none of a partitioned one.
            if unread.is_some() || !indexes.contains_key(&id) {
                continue;
            }
            let mut columns = columns.get(&id).cloned().unwrap_or_default();
            columns.retain(|row| !is_hidden(row.text("name")));
            for (row, position) in columns.iter().zip(positions(&columns)) {
                let collation = row
                    .get::<u64>("prtype")
                    .and_then(|flags| collations.get(&(flags >> 16))?.first());
                let collation = collation.map(|row| {
                    let charset = schema.charsets.get(row.text("charset"));
                    (
                        row.text("name"),
                        charset.map_or(1, |charset| charset.max_bytes),
                    )
                });
                let mut described = Column {
                    position,
                    ..column(*row, collation)
                };
                described.type_is_partial |= may_be_json(schema.server.flavor, &described);
                table
                    .columns
                    .insert(row.text("name").to_lowercase(), described);
            }
            let indexes = indexes.get(&id).into_iter().flatten();
            table.indexes = indexes.map(|row| index(*row, &fields)).collect();
            let has_index = (table.indexes.iter()).any(|index| index.name == DOCUMENT_ID_INDEX);
            table.has_document_ids |= has_index;
            table
                .indexes
                .retain(|index| index.name != DOCUMENT_ID_INDEX);
        }
    }
    schema.unread = unread.map(|error| {
        format!("no table once had a full-text index, or has used up its instant changes; InnoDB's dictionary could not be read ({error})")
    });
    Ok(())
}

fn grouped<'a>(rows: &'a Rows, id: &str) -> HashMap<u64, Vec<Row<'a>>> {
    let mut groups: HashMap<_, Vec<_>> = HashMap::new();
    for row in rows.iter() {
        if let Some(id) = row.get(id) {
            groups.entry(id).or_default().push(row);
        }
    }
    groups
}

/// The id of the table to which one such as `fts_0000000000002aba_config` belongs. It stays when the last full-text index goes.
fn full_text_owner(table: &str) -> Option<u64> {
    let table = table.to_lowercase();
    u64::from_str_radix(table.strip_prefix("fts_")?.strip_suffix("_config")?, 16).ok()
}

fn is_hidden(column: &str) -> bool {
    let column = column.to_lowercase();
    column == DOCUMENT_ID
        || HIDDEN_PREFIXES
            .iter()
            .any(|prefix| column.starts_with(prefix))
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
    for (row, columns) in crate::source::mysql::foreign_key_columns::joined(keys, columns) {
        let (Some(child), Some(parent)) = (
            table_of(schema, row.text("for_name")),
            table_of(schema, row.text("ref_name")),
        ) else {
            continue;
        };
        let [columns, parent_columns] = ["for_col_name", "ref_col_name"].map(|end| {
            Vec::from_iter(columns.iter().map(|column| column.text(end).to_lowercase()))
        });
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
            actions: KeyActions::default(),
            has_index: true,
        });
    }
}

fn index(row: Row<'_>, fields: &HashMap<u64, Vec<Row<'_>>>) -> Index {
    let kinds = [
        (CLUSTERED | UNIQUE, IndexKind::Primary),
        (UNIQUE, IndexKind::Unique),
        (FULLTEXT, IndexKind::Fulltext),
        (SPATIAL, IndexKind::Spatial),
    ];
    let flags = row.get::<u32>("type").unwrap_or(0);
    let own = row.get("index_id").and_then(|id| fields.get(&id));
    let own = own
        .into_iter()
        .flatten()
        .map(|field| field.text("name").to_lowercase());
    let (hidden, columns): (Vec<_>, _) = own.partition(|name| is_hidden(name));
    Index {
        name: row.text("name").to_lowercase(),
        kind: kinds
            .into_iter()
            .find(|(bits, _)| flags & bits == *bits)
            .map_or(IndexKind::Plain, |(_, kind)| kind),
        columns,
        computed: !hidden.is_empty(),
        prefixed: false,
        valid: true,
    }
}
