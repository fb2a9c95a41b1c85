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
    pub domains: BTreeMap<String, Domain>,
    /// What PostgreSQL drops along with the objects that were asked for. Read only for a migration that cascades.
    pub dependencies: Vec<Dependency>,
    pub event_triggers: Vec<String>,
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

/// The part of the catalog that a migration needs.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Request {
    /// Tables, indexes, functions and types, without their schemas.
    pub names: BTreeSet<String>,
    pub dependencies: bool,
    /// It writes rows, so that the functions of triggers matter.
    pub triggers: bool,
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
    /// `bytes` is the size of its files now, not a figure from the server's statistics.
    pub is_measured: bool,
    /// The server's estimate.
    pub rows: Option<u64>,
    /// What it is a partition of, or inherits from.
    pub parents: Vec<TableName>,
    pub is_default_partition: bool,
    pub is_unlogged: bool,
    pub columns: BTreeMap<String, Column>,
    pub indexes: Vec<Index>,
    pub checks: Vec<Check>,
    pub triggers: Vec<Trigger>,
    /// PostgreSQL's `CREATE RULE`, which turns a write into other statements.
    pub has_rules: bool,
    /// What a view reads.
    pub sources: Vec<TableName>,
    /// The functions that it calls, if the migration defined it.
    pub calls: Vec<String>,
    /// What it has that preflight has no rules for, such as `system versioning`.
    pub unknown_features: BTreeSet<String>,
    /// MySQL's storage engine in lower case, unless it is InnoDB.
    pub other_engine: Option<String>,
    pub row_format: RowFormat,
    /// InnoDB's hidden `FTS_DOC_ID`, which outlives the last full-text index.
    pub has_document_ids: bool,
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

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::EnumString)]
#[strum(ascii_case_insensitive)]
pub enum RowFormat {
    #[default]
    Dynamic,
    Compact,
    Redundant,
    Compressed,
}

#[derive(Clone, Debug, Default)]
pub struct Column {
    /// On MySQL, its place in the table. Only the order counts.
    pub position: usize,
    /// As SQL spells it.
    pub data_type: String,
    /// InnoDB's own dictionary has only the size of a `DECIMAL`, a `BIT` or an `ENUM`.
    pub type_is_partial: bool,
    pub not_null: bool,
    /// On PostgreSQL, only if it is not the type's own.
    pub collation: Option<String>,
    pub auto_increment: Option<bool>,
    pub generated: Option<Generation>,
}

impl Column {
    pub fn is_virtual(&self) -> bool {
        self.generated.as_ref().is_some_and(|how| how.is_virtual)
    }
}

#[derive(Clone, Debug)]
pub struct Generation {
    pub is_virtual: bool,
    /// As SQL, where it can be seen.
    pub expression: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Trigger {
    pub name: String,
    pub events: Vec<Event>,
    pub function: String,
    pub enabled: bool,
    /// It may fire at `COMMIT`.
    pub deferrable: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Event {
    Insert,
    Update,
    Delete,
    Truncate,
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
    /// Has an expression or a predicate; on MariaDB, is a `UNIQUE` kept as a hash.
    pub computed: bool,
    /// Has only the start of some column.
    pub prefixed: bool,
    pub valid: bool,
}

#[derive(Clone, Debug)]
pub struct Check {
    pub name: String,
    pub columns: Vec<String>,
    /// The columns of which it says `IS NOT NULL`, alone or joined by `AND`.
    pub proves_not_null: Vec<String>,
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
    pub actions: KeyActions,
    /// The server has an index that finds the child's rows.
    pub has_index: bool,
}

/// What happens to the child's rows when the parent's are deleted, and when their key is updated.
#[derive(Clone, Copy, Debug, Default)]
pub struct KeyActions {
    pub on_delete: Option<Event>,
    pub on_update: Option<Event>,
}

/// All the functions of one name.
#[derive(Clone, Debug, Default)]
pub struct Function {
    pub volatile: bool,
    pub built_in: bool,
    pub definitions: Vec<Definition>,
}

#[derive(Clone, Debug, serde::Deserialize)]
pub struct Definition {
    pub schema: String,
    pub has_arguments: bool,
    /// Only in SQL and PL/pgSQL.
    pub source: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Domain {
    /// As SQL spells it.
    pub base_type: String,
    pub constrained: bool,
    pub volatile_default: bool,
}

#[derive(Clone, Debug)]
pub struct Dependency {
    pub dependent: Object,
    pub on: Object,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Object {
    /// A view or a sequence too.
    Table(TableName),
    InTable(TableName, Part, String),
    /// A schema and an extension have an empty `schema`.
    Named(ObjectKind, TableName),
    /// Of another kind, by the server's own id.
    Other(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    Column,
    Index,
    Constraint,
    Trigger,
    /// A default, a policy or a rule.
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ObjectKind {
    Function,
    Type,
    Schema,
    Extension,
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
