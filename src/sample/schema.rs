//! What a server's catalog says about the tables that a migration names, and who holds locks on them.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::time::Duration;

use super::{Gap, LockMode, Server, Session};

#[derive(Clone, Debug, Default)]
pub struct Schema {
    pub server: Server,
    /// PostgreSQL's database.
    pub database: Option<String>,
    /// The login that read all this, quoted for `GRANT`.
    pub reader: String,
    pub defaults: SessionDefaults,
    /// On MySQL, only the schemas in which the reader has some privilege.
    pub visible_schemas: BTreeSet<String>,
    /// Columns, indexes and checks are there only for the tables that were asked for.
    pub tables: BTreeMap<TableName, Table>,
    pub foreign_keys: Vec<ForeignKey>,
    pub functions: BTreeMap<String, Function>,
    pub constrained_domains: BTreeSet<String>,
    pub charsets: BTreeMap<String, Charset>,
    /// Each trigger's table, or `None` if the reader may not see triggers.
    pub triggers: Option<BTreeMap<TableName, TableName>>,
    /// MySQL's `lower_case_table_names`.
    pub folds_table_names: bool,
    /// Whether it has a replica that must look up each row that changes.
    pub has_row_replicas: bool,
    /// What has to be assumed because a part of the catalog could not be read, and why it could not.
    pub unread: Option<String>,
}

impl Schema {
    /// A table's name as this server compares it.
    pub fn table_name(&self, schema: &str, name: &str) -> TableName {
        if self.folds_table_names {
            TableName::new(&schema.to_lowercase(), &name.to_lowercase())
        } else {
            TableName::new(schema, name)
        }
    }
}

/// What a new session starts with.
#[derive(Clone, Debug, Default)]
pub struct SessionDefaults {
    pub lock_timeout: Option<Duration>,
    /// On MySQL, the default database alone.
    pub search_path: Vec<String>,
    pub foreign_key_checks: bool,
    pub strict_mode: bool,
    /// `old_alter_table`, or MariaDB's `alter_algorithm = COPY`.
    pub always_copies: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TableName {
    pub schema: String,
    pub name: String,
}

impl TableName {
    pub fn new(schema: &str, name: &str) -> Self {
        Self {
            schema: schema.to_owned(),
            name: name.to_owned(),
        }
    }
}

impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.schema, self.name)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum TableKind {
    #[default]
    Table,
    Partitioned,
    View,
    MaterializedView,
    Sequence,
}

#[derive(Clone, Debug, Default)]
pub struct Table {
    pub kind: TableKind,
    pub bytes: Option<u64>,
    /// The server's estimate.
    pub rows: Option<u64>,
    /// What it is a partition of, or inherits from.
    pub parents: Vec<TableName>,
    pub is_default_partition: bool,
    pub columns: BTreeMap<String, Column>,
    pub indexes: Vec<Index>,
    pub checks: Vec<Check>,
    /// MySQL's storage engine in lower case, unless it is InnoDB.
    pub other_engine: Option<String>,
    pub compressed: bool,
    /// How often columns were added or dropped instantly since the last rebuild.
    pub row_versions: u32,
    pub default_collation: Option<String>,
}

impl Table {
    /// A primary key, or a unique key that can stand in for one.
    pub fn has_key(&self) -> bool {
        let is_not_null = |name| {
            self.columns
                .get(name)
                .is_some_and(|column: &Column| column.not_null)
        };
        self.indexes.iter().any(|index| match index.kind {
            IndexKind::Primary => true,
            IndexKind::Unique => !index.computed && index.columns.iter().all(is_not_null),
            _ => false,
        })
    }
}

#[derive(Clone, Debug, Default)]
pub struct Column {
    /// As SQL spells it.
    pub data_type: String,
    /// InnoDB's own dictionary has only the size of a `DECIMAL`, a `BIT` or an `ENUM`.
    pub type_is_partial: bool,
    pub not_null: bool,
    /// On PostgreSQL, only if it is not the type's own.
    pub collation: Option<String>,
    pub auto_increment: Option<bool>,
    pub is_virtual: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IndexKind {
    Plain,
    Unique,
    Primary,
    Fulltext,
    Spatial,
}

#[derive(Clone, Debug)]
pub struct Index {
    pub name: String,
    pub kind: IndexKind,
    pub columns: Vec<String>,
    /// Has an expression or a predicate.
    pub computed: bool,
    pub valid: bool,
}

#[derive(Clone, Debug)]
pub struct Check {
    pub name: String,
    pub columns: Vec<String>,
    pub proves_not_null: bool,
    pub validated: bool,
}

#[derive(Clone, Debug)]
pub struct ForeignKey {
    pub name: String,
    pub child: TableName,
    pub columns: Vec<String>,
    pub parent: TableName,
    pub parent_columns: Vec<String>,
    pub validated: bool,
}

/// All the functions of one name.
#[derive(Clone, Copy, Debug)]
pub struct Function {
    pub volatile: bool,
    pub built_in: bool,
}

#[derive(Clone, Debug)]
pub struct Charset {
    pub default_collation: String,
    pub max_bytes: u64,
}

/// Other sessions' locks at one moment.
#[derive(Clone, Debug, Default)]
pub struct Holdings {
    pub holders: Vec<Holder>,
    /// Why the lock table cannot be trusted to be whole. Then `holders` are the open transactions, without locks.
    pub unseen: Option<Gap>,
}

#[derive(Clone, Debug)]
pub struct Holder {
    pub session: Session,
    pub locks: Vec<HeldLock>,
    /// An autovacuum worker that the server cancels for whoever waits.
    pub yields: bool,
}

#[derive(Clone, Debug)]
pub enum HeldLock {
    /// `table` is `schema.table`.
    Table {
        table: String,
        mode: LockMode,
        granted: bool,
    },
    /// MySQL's global read lock, which stops DDL and writes.
    GlobalRead,
    /// MySQL's backup lock, which stops DDL.
    Backup,
}

/// Reads a value of PostgreSQL's `lock_timeout`, such as `2s`, `1.5 min` or `500`.
pub fn postgres_lock_timeout(value: &str) -> Option<Duration> {
    let value = value.trim();
    let (number, unit) = value.split_at(
        value
            .find(|c: char| c.is_ascii_alphabetic())
            .unwrap_or(value.len()),
    );
    let unit_ms = match unit {
        "us" => 0.001,
        "" | "ms" => 1.0,
        "s" => 1e3,
        "min" => 60e3,
        "h" => 3_600e3,
        "d" => 86_400e3,
        _ => return None,
    };
    // The server rounds to milliseconds, and takes zero for no limit.
    let milliseconds = (number.trim().parse::<f64>().ok()? * unit_ms).round_ties_even();
    (0.0..=f64::from(i32::MAX))
        .contains(&milliseconds)
        .then(|| Duration::from_millis(milliseconds as u64))
}

/// Reads a value of PostgreSQL's `search_path`, such as `"$user", public`.
pub fn postgres_search_path(value: &str) -> Vec<String> {
    let unquoted = |schema: &str| match schema
        .strip_prefix('"')
        .and_then(|schema| schema.strip_suffix('"'))
    {
        Some(quoted) => quoted.replace("\"\"", "\""),
        None => schema.to_ascii_lowercase(),
    };
    value
        .split(',')
        .map(|schema| unquoted(schema.trim()))
        .filter(|schema| !schema.is_empty())
        .collect()
}
