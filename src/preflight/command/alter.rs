//! The actions of `ALTER TABLE`, which also make up `CREATE TABLE`.

use super::Name;
use crate::preflight::column_type::ColumnType;
use crate::sample::PostgresMode;
use crate::sample::schema::{IndexKind, KeyActions, RowFormat};

#[derive(Debug)]
pub struct AlterTable {
    pub table: Name,
    pub if_exists: bool,
    pub only: bool,
    pub actions: Vec<Action>,
}

#[derive(Debug)]
pub enum Action {
    AddColumn {
        column: Box<NewColumn>,
        if_not_exists: bool,
    },
    DropColumn {
        name: String,
        cascade: bool,
    },
    RenameColumn {
        from: String,
        to: String,
    },
    /// Or on MySQL, a column's visibility.
    SetDefault,
    AddIndex(NewIndex),
    AddForeignKey(NewForeignKey),
    AddCheck(NewCheck),
    /// A constraint of any kind, or on MySQL an index.
    DropConstraint {
        name: String,
        cascade: bool,
    },
    RenameConstraint {
        from: String,
        to: String,
    },
    /// A schema or a name that is left out stays as it is.
    RenameTable {
        schema: Option<String>,
        name: Option<String>,
    },
    Postgres(PostgresAction),
    Mysql(MysqlAction),
}

#[derive(Debug)]
pub enum PostgresAction {
    SetType {
        column: String,
        to: ColumnType,
        collation: Option<String>,
        computed: bool,
    },
    SetNotNull(String),
    DropNotNull(String),
    AdoptIndex {
        index: String,
        primary: bool,
    },
    Validate(String),
    Attach(Name),
    Detach {
        partition: Name,
        concurrently: bool,
    },
    Inherit(Name),
    Rewrite,
    SetLogged(bool),
    SetExpression(String),
    /// `None` is all of them.
    EnableTrigger {
        name: Option<String>,
        enabled: bool,
    },
    DropTrigger(String),
    /// Changes the catalog alone.
    Catalog {
        mode: PostgresMode,
        recurses: bool,
    },
}

#[derive(Debug)]
pub enum MysqlAction {
    Modify {
        from: String,
        column: Box<NewColumn>,
    },
    DropIndex(String),
    DropForeignKey(String),
    Algorithm(Algorithm),
    Lock(LockClause),
    Engine(String),
    Convert(Encoding),
    DefaultEncoding(Encoding),
    /// Changes the data dictionary alone, yet not with `ALGORITHM=INSTANT`.
    Metadata,
    /// A table option that by itself touches no row.
    Option,
    /// `ENABLE KEYS` and `DISABLE KEYS`.
    Keys,
    Rebuild,
    RowFormat(RowFormat),
    Copy,
    /// Adds, drops or empties partitions without moving rows.
    ChangePartitions,
    MovePartitionRows,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "UPPERCASE")]
pub enum Algorithm {
    Default,
    Instant,
    Nocopy,
    Inplace,
    Copy,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LockClause {
    Default,
    None,
    Shared,
    Exclusive,
}

#[derive(Debug, Clone, Default)]
pub struct Encoding {
    pub charset: Option<String>,
    pub collation: Option<String>,
    /// MySQL's `BINARY` attribute, which picks the character set's `_bin` collation.
    pub binary: bool,
}

#[derive(Debug, Default)]
pub struct NewColumn {
    pub name: String,
    pub data_type: ColumnType,
    pub not_null: bool,
    pub default: Option<ColumnDefault>,
    pub generated: Option<Generated>,
    /// What a generated column is computed from, as SQL.
    pub expression: Option<String>,
    pub encoding: Encoding,
    pub has_srid: bool,
    pub place: Option<Place>,
    pub index: Option<NewIndex>,
    pub references: Option<NewForeignKey>,
    pub check: Option<NewCheck>,
}

#[derive(Debug)]
pub enum Place {
    First,
    After(String),
}

#[derive(Debug)]
pub struct ColumnDefault {
    pub parenthesized: bool,
    pub is_null: bool,
    pub reads_columns: bool,
    pub calls: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Generated {
    /// Serial, identity or `AUTO_INCREMENT`.
    Counter,
    Stored,
    Virtual,
}

#[derive(Debug)]
pub struct NewIndex {
    pub name: Option<String>,
    pub kind: IndexKind,
    pub columns: Vec<String>,
    /// Has an expression or a predicate.
    pub computed: bool,
    /// The columns of which it has only the start, each with that length.
    pub prefixes: Vec<(String, u64)>,
    /// Says `USING HASH`.
    pub hashed: bool,
}

#[derive(Debug)]
pub struct NewForeignKey {
    pub name: Option<String>,
    pub columns: Vec<String>,
    pub parent: Name,
    pub parent_columns: Vec<String>,
    pub validated: bool,
    pub actions: KeyActions,
}

#[derive(Debug)]
pub struct NewCheck {
    pub name: Option<String>,
    pub columns: Vec<String>,
    /// The columns of which it says `IS NOT NULL`, alone or joined by `AND`.
    pub proves_not_null: Vec<String>,
    pub validated: bool,
}
