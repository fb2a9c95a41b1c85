//! The catalog, as far as a migration's preflight needs it.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::de::DeserializeOwned;

use super::{check_tree, dependencies};
use crate::quote::postgres_identifier;
use crate::sample::schema::{
    Check, Column, Domain, Event, ForeignKey, Function, Generation, Index, IndexKind, KeyActions,
    Request, Schema, Table, TableKind, TableName, Trigger, postgres_lock_timeout,
    postgres_search_path,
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
const TRIGGERS: Query = query!("postgres/preflight/schema_triggers");
const DEPENDENCIES: Query = query!("postgres/preflight/schema_dependencies");

/// Their bits in `tgtype`.
const EVENTS: [(u32, Event); 4] = [
    (4, Event::Insert),
    (8, Event::Delete),
    (16, Event::Update),
    (32, Event::Truncate),
];

pub async fn read(
    connection: &mut Connection,
    request: &Request,
    role: Option<&str>,
) -> Result<Schema, InspectionError> {
    let names = Sql::list(&request.names, Sql::postgres_literal);
    let mut batch = vec![
        SERVER,
        ROW_REPLICAS,
        DEFAULTS.bind("role", role.map_or(Sql::NULL, Sql::postgres_literal)),
    ];
    batch.extend([DOMAINS, TRIGGERS]);
    let by_name = [TABLES, FUNCTIONS]
        .into_iter()
        .chain(request.dependencies.then_some(DEPENDENCIES));
    batch.extend(by_name.map(|query| query.bind("names", names.clone())));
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
        definitions: list(row, "definitions"),
    };
    schema.functions = results
        .rows(&FUNCTIONS)?
        .iter()
        .map(|row| (row.text("proname").to_owned(), function(row)))
        .collect();
    let domain = |row: Row<'_>| Domain {
        base_type: row.text("base_type").to_owned(),
        constrained: row.is_true("constrained"),
        volatile_default: row.is_true("volatile_default"),
    };
    let domains = results.rows(&DOMAINS)?;
    schema.domains = (domains
        .iter()
        .map(|row| (row.text("typname").to_owned(), domain(row))))
    .collect();
    schema.dependencies = dependencies::from_rows(&results.rows(&DEPENDENCIES)?);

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

    add_triggers(&mut schema, &by_oid, &results.rows(&TRIGGERS)?);

    let family = related(&tables);
    let batch = [COLUMNS, INDEXES, CONSTRAINTS, SIZES]
        .map(|query| query.bind_ids("tables", family.iter().copied()));
    let mut results = Limits::SLOW.bound(connection.read(&batch)).await?;
    add_details(&mut schema, &by_oid, &mut results)?;
    Ok(schema)
}

/// The tables that were asked for, their partitions, and what those that are views read, at any depth.
fn related(tables: &Rows) -> BTreeSet<u64> {
    let (mut leads_to, mut pending) = (HashMap::<u64, Vec<u64>>::new(), Vec::new());
    for row in tables.iter() {
        let Some(oid) = row.get("oid") else { continue };
        leads_to
            .entry(oid)
            .or_default()
            .extend(list::<u64>(row, "sources"));
        for parent in list(row, "parents") {
            leads_to.entry(parent).or_default().push(oid);
        }
        pending.extend(row.is_true("is_named").then_some(oid));
    }
    let mut found = BTreeSet::new();
    while let Some(oid) = pending.pop() {
        found.insert(oid);
        pending.extend(leads_to.remove(&oid).unwrap_or_default());
    }
    found
}

fn add_triggers(schema: &mut Schema, by_oid: &HashMap<u64, TableName>, triggers: &Rows) {
    for row in triggers.iter() {
        let name = row.text("name").to_owned();
        let Some(oid) = row.get("oid") else {
            schema.event_triggers.push(name);
            continue;
        };
        let bits = row.get::<u32>("tgtype").unwrap_or(u32::MAX);
        let events = EVENTS.iter().filter(|(bit, _)| bits & bit != 0);
        if let Some(table) = by_oid
            .get(&oid)
            .and_then(|name| schema.tables.get_mut(name))
        {
            table.triggers.push(Trigger {
                name,
                events: events.map(|(_, event)| *event).collect(),
                function: row.text("proname").to_owned(),
                enabled: row.is_true("enabled"),
                deferrable: row.is_true("tgdeferrable"),
            });
        }
    }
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
    let tables = |column| {
        let oids = list::<u64>(row, column).into_iter();
        oids.filter_map(|oid| by_oid.get(&oid).cloned()).collect()
    };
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
        parents: tables("parents"),
        sources: tables("sources"),
        is_unlogged: row.is_true("is_unlogged"),
        has_rules: row.is_true("has_rules"),
        // Such a table has no rows of its own.
        is_measured: row.text("relkind") == "p",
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
            generated: row
                .optional_text("attgenerated")
                .filter(|how| !how.is_empty())
                .map(|how| Generation {
                    is_virtual: how == "v",
                    expression: None,
                }),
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
            prefixed: false,
            valid,
        });
    });
    // If a lock came in between, the estimates stand.
    for_each(&results.rows(&SIZES).unwrap_or_default(), |table, row| {
        table.bytes = row.get("bytes");
        table.is_measured = table.bytes.is_some();
    });

    let constraints = results.rows(&CONSTRAINTS)?;
    for_each(&constraints, |table, row| {
        if row.text("contype") != "f" {
            let columns = numbered_columns(row);
            let proven = check_tree::not_null_columns(row.text("tree"));
            let proven = (columns.iter()).filter(|(number, _)| {
                row.text("contype") == "n" || proven.contains(&number.as_str())
            });
            table.checks.push(Check {
                name: row.text("conname").to_owned(),
                proves_not_null: proven.map(|(_, name)| name.clone()).collect(),
                columns: columns.into_values().collect(),
                validated: row.is_true("convalidated"),
            });
        }
    });
    let action = |code: &str, cascading| match code {
        "c" => Some(cascading),
        "n" | "d" => Some(Event::Update),
        _ => None,
    };
    let foreign_key = |row: Row<'_>| {
        Some(ForeignKey {
            name: row.text("conname").to_owned(),
            child: name(row, "oid")?.clone(),
            columns: numbered_columns(row).into_values().collect(),
            actions: KeyActions {
                on_delete: action(row.text("confdeltype"), Event::Delete),
                on_update: action(row.text("confupdtype"), Event::Update),
            },
            has_index: row.is_true("has_index"),
            parent: name(row, "parent")?.clone(),
            parent_columns: list(row, "parent_columns"),
            validated: row.is_true("convalidated"),
        })
    };
    schema.foreign_keys = constraints.iter().filter_map(foreign_key).collect();
    Ok(())
}

fn numbered_columns(row: Row<'_>) -> BTreeMap<String, String> {
    serde_json::from_str(row.text("columns")).unwrap_or_default()
}

pub(super) fn list<T: DeserializeOwned>(row: Row<'_>, column: &str) -> Vec<T> {
    serde_json::from_str(row.text(column)).unwrap_or_default()
}
