//! The catalog, as far as a migration's preflight needs it.

use std::collections::{BTreeSet, HashMap};

use serde::de::DeserializeOwned;

use crate::quote::postgres_identifier;
use crate::sample::schema::{
    Check, Column, ForeignKey, Function, Index, IndexKind, Schema, Table, TableKind, TableName,
    postgres_lock_timeout, postgres_search_path,
};
use crate::source::postgres::SERVER;
use crate::source::{
    BatchResults, Connection, InspectionError, Limits, Query, Row, Rows, Sql, query,
};

const DEFAULTS: Query = query!("postgres/preflight/schema_defaults");
const TABLES: Query = query!("postgres/preflight/schema_tables");
const FUNCTIONS: Query = query!("postgres/preflight/schema_functions");
const DOMAINS: Query = query!("postgres/preflight/schema_domains");
const COLUMNS: Query = query!("postgres/preflight/schema_columns");
const INDEXES: Query = query!("postgres/preflight/schema_indexes");
const CONSTRAINTS: Query = query!("postgres/preflight/schema_constraints");
const ROW_REPLICAS: Query = query!("postgres/preflight/row_replicas");
const SIZES: Query = query!("postgres/preflight/schema_sizes");

pub async fn read(
    connection: &mut Connection,
    names: &BTreeSet<String>,
    role: Option<&str>,
) -> Result<Schema, InspectionError> {
    let names = Sql::list(names, Sql::postgres_literal);
    let mut batch = vec![
        SERVER,
        ROW_REPLICAS,
        DEFAULTS.bind("role", role.map_or(Sql::NULL, Sql::postgres_literal)),
    ];
    batch.extend([TABLES, FUNCTIONS, DOMAINS].map(|query| query.bind("names", names.clone())));
    let mut results = Limits::SLOW.bound(connection.read(&batch)).await?;

    let mut schema = Schema {
        server: crate::source::postgres::server(results.rows(&SERVER)?.first()),
        has_row_replicas: !results.rows(&ROW_REPLICAS)?.is_empty(),
        ..Schema::default()
    };
    set_defaults(&mut schema, &results.rows(&DEFAULTS)?)
        .ok_or_else(|| InspectionError::NoSuchRole(role.unwrap_or_default().to_owned()))?;
    let function = |row: Row<'_>| Function {
        volatile: row.is_true("volatile"),
        built_in: row.is_true("built_in"),
    };
    schema.functions = results
        .rows(&FUNCTIONS)?
        .iter()
        .map(|row| (row.text("proname").to_owned(), function(row)))
        .collect();
    schema.constrained_domains = results
        .rows(&DOMAINS)?
        .iter()
        .filter_map(|row| row.get("typname"))
        .collect();

    let tables = results.rows(&TABLES)?;
    let name_of = |row: Row<'_>| TableName::new(row.text("nspname"), row.text("relname"));
    let by_oid: HashMap<u64, TableName> = tables
        .iter()
        .filter_map(|row| Some((row.get("oid")?, name_of(row))))
        .collect();
    schema.tables = tables
        .iter()
        .map(|row| (name_of(row), table(row, &by_oid)))
        .collect();

    // Partitions come along, for their sizes and the default one's checks.
    let named: BTreeSet<u64> = tables
        .iter()
        .filter(|row| row.is_true("is_named"))
        .filter_map(|row| row.get("oid"))
        .collect();
    let partitions = tables.iter().filter(|row| {
        list(*row, "parents")
            .iter()
            .any(|parent| named.contains(parent))
    });
    let family: BTreeSet<u64> = partitions
        .filter_map(|row| row.get("oid"))
        .chain(named.iter().copied())
        .collect();
    let about = |query: Query, oids: &BTreeSet<u64>| query.bind_ids("tables", oids.iter().copied());
    let batch = [
        about(COLUMNS, &named),
        about(INDEXES, &named),
        about(CONSTRAINTS, &family),
        about(SIZES, &family),
    ];
    let mut results = Limits::SLOW.bound(connection.read(&batch)).await?;
    add_details(&mut schema, &by_oid, &mut results)?;
    Ok(schema)
}

/// `None` if the role does not exist.
fn set_defaults(schema: &mut Schema, settings: &Rows) -> Option<()> {
    let setting = |name| settings.named::<String>(name);
    let role = setting("role")?;
    let own_schema = setting("has_own_schema").map(|_| role.clone());
    let path = postgres_search_path(&setting("search_path").unwrap_or_default());
    schema.defaults.search_path = path
        .into_iter()
        .filter_map(|name| {
            if name == "$user" {
                own_schema.clone()
            } else {
                Some(name)
            }
        })
        .collect();
    schema.defaults.lock_timeout = setting("lock_timeout")
        .and_then(|value| postgres_lock_timeout(&value))
        .filter(|limit| !limit.is_zero());
    schema.database = setting("database");
    schema.reader = postgres_identifier(&role);
    Some(())
}

fn table(row: Row<'_>, by_oid: &HashMap<u64, TableName>) -> Table {
    Table {
        kind: match row.text("relkind") {
            "p" => TableKind::Partitioned,
            "v" => TableKind::View,
            "m" => TableKind::MaterializedView,
            "S" => TableKind::Sequence,
            _ => TableKind::Table,
        },
        // No pages can also mean that nobody has counted them yet.
        bytes: row.get("bytes").filter(|bytes| *bytes > 0),
        rows: row.get("row_count").filter(|rows| *rows > 0),
        parents: list(row, "parents")
            .iter()
            .filter_map(|oid| by_oid.get(oid).cloned())
            .collect(),
        is_default_partition: row.is_true("is_default_partition"),
        ..Table::default()
    }
}

fn add_details(
    schema: &mut Schema,
    by_oid: &HashMap<u64, TableName>,
    results: &mut BatchResults,
) -> Result<(), InspectionError> {
    let name = |row: Row<'_>, column| by_oid.get(&row.get(column)?);
    let mut for_each = |rows: &Rows, add: fn(&mut Table, Row<'_>)| {
        for row in rows.iter() {
            if let Some(table) = name(row, "oid").and_then(|name| schema.tables.get_mut(name)) {
                add(table, row);
            }
        }
    };
    for_each(&results.rows(&COLUMNS)?, |table, row| {
        let column = Column {
            data_type: row.text("data_type").to_owned(),
            not_null: row.is_true("not_null"),
            collation: row.get("collname"),
            ..Column::default()
        };
        table.columns.insert(row.text("attname").to_owned(), column);
    });
    for_each(&results.rows(&INDEXES)?, |table, row| {
        let kind = match (row.is_true("indisprimary"), row.is_true("indisunique")) {
            (true, _) => IndexKind::Primary,
            (_, true) => IndexKind::Unique,
            _ => IndexKind::Plain,
        };
        let (computed, valid) = (row.is_true("computed"), row.is_true("indisvalid"));
        table.indexes.push(Index {
            name: row.text("relname").to_owned(),
            kind,
            columns: list(row, "columns"),
            computed,
            valid,
        });
    });
    // If a lock came in between, the estimates stand.
    for_each(&results.rows(&SIZES).unwrap_or_default(), |table, row| {
        table.bytes = row.get("bytes")
    });

    let constraints = results.rows(&CONSTRAINTS)?;
    for_each(&constraints, |table, row| {
        if row.text("contype") != "f" {
            let (proves_not_null, validated) =
                (row.is_true("proves_not_null"), row.is_true("convalidated"));
            table.checks.push(Check {
                name: row.text("conname").to_owned(),
                columns: list(row, "columns"),
                proves_not_null,
                validated,
            });
        }
    });
    let foreign_key = |row: Row<'_>| {
        Some(ForeignKey {
            name: row.text("conname").to_owned(),
            child: name(row, "oid")?.clone(),
            columns: list(row, "columns"),
            parent: name(row, "parent")?.clone(),
            parent_columns: list(row, "parent_columns"),
            validated: row.is_true("convalidated"),
        })
    };
    schema.foreign_keys = constraints.iter().filter_map(foreign_key).collect();
    Ok(())
}

fn list<T: DeserializeOwned>(row: Row<'_>, column: &str) -> Vec<T> {
    serde_json::from_str(row.text(column)).unwrap_or_default()
}
