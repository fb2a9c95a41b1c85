//! What each statement will do, whoever else is on the server.

use std::time::Duration;

use serde::Serialize;

use super::Rule;
use crate::sample::schema::TableName;
use crate::sample::{LockMode, Server};

#[derive(Debug)]
pub struct Forecast {
    pub(super) server: Server,
    pub(super) database: Option<String>,
    pub(super) steps: Vec<Step>,
    /// Those that bear on all statements.
    pub(super) guesses: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Step {
    pub file: String,
    pub line: u64,
    pub sql: String,
    /// By its comments.
    pub waived: Vec<Rule>,
    /// Why it has no verdict, where that is waived.
    pub unknown: Option<String>,
    pub locks: Vec<Lock>,
    pub work: Vec<Work>,
    pub lock_timeout: Option<Duration>,
    /// Tables whose open writers it outwaits without standing in anyone's way.
    pub outwaits: Vec<TableName>,
    /// The foreign keys that a dropped table still has, on MySQL.
    pub remaining_foreign_keys: Vec<String>,
    /// Why the server will reject it.
    pub refusal: Option<String>,
    pub advice: Vec<String>,
    pub guesses: Vec<String>,
    pub notes: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Lock {
    pub table: TableName,
    pub origin: Origin,
    pub mode: LockMode,
    pub role: Role,
    pub span: Span,
    /// An earlier statement has taken it, so there is no wait.
    pub already_held: bool,
}

impl Lock {
    pub fn stops_live_writes(&self) -> bool {
        matches!(self.origin, Origin::Live(_))
            && self.mode.blocks_writes()
            && self.role != Role::Unwritten
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Origin {
    /// On the server now, under this name.
    Live(TableName),
    /// Made by this file, so that nobody uses it yet.
    New { loaded: bool },
    /// Not in the catalog, as far as it can be seen.
    Absent,
}

/// Why a table is locked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Target,
    /// A materialized view, which has no writers to stop.
    #[serde(rename = "target")]
    Unwritten,
    Source,
    ForeignKeyParent,
    ForeignKeyChild,
    Partition,
    PartitionParent,
    Index,
    /// `CASCADE` drops it, or a part of it.
    Dependent,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Span {
    /// At the start or the end of the work, not during it.
    Briefly,
    Statement,
    /// Until `COMMIT`, or `UNLOCK TABLES`.
    Transaction,
}

#[derive(Clone, Debug)]
pub struct Work {
    pub table: TableName,
    pub kind: WorkKind,
    pub bytes: Option<u64>,
    pub rows: Option<u64>,
    /// The work is bounded by `bytes`, and that is the table's size now.
    pub is_measured: bool,
    /// The tables whose writes stop meanwhile.
    pub stops: Vec<String>,
}

/// Each includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum WorkKind {
    Scan,
    BuildIndex,
    /// PostgreSQL's rewrite, and InnoDB's rebuild in place.
    Rewrite,
    /// MySQL's `ALGORITHM=COPY`.
    Copy,
}
