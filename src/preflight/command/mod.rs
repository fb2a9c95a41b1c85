//! What a statement asks for, reduced to the facts that decide its locks and its work.

mod alter;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

pub use self::alter::*;
use super::Rule;
use crate::sample::LockMode;
use crate::sample::schema::{Domain, Event, ObjectKind, TableKind, Trigger};

/// A name as the file gives it, unquoted, and on PostgreSQL folded to lower case.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Name {
    pub schema: Option<String>,
    pub name: String,
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.schema {
            Some(schema) => write!(f, "{schema}.{}", self.name),
            None => f.write_str(&self.name),
        }
    }
}

#[derive(Debug)]
pub struct Statement {
    pub line: u64,
    /// On one line, without comments or passwords, and cut short if long.
    pub text: String,
    /// More than one for a list of tables or settings.
    pub commands: Vec<Command>,
    /// From `NOWAIT`, `WAIT n` or `SET STATEMENT`, which outrank the session's time-out.
    pub own_lock_timeout: Option<Duration>,
    /// By its comments.
    pub waived: Vec<Rule>,
}

#[derive(Debug)]
pub enum Command {
    Session(SessionCommand),
    Data(Data),
    Block(Block),
    /// `CALL`.
    Call(String),
    /// Why it is not understood.
    Unknown(String),
    CreateTable(CreateTable),
    AlterTable(AlterTable),
    /// PostgreSQL's. On MySQL, index statements are spellings of `ALTER TABLE`.
    CreateIndex {
        table: Name,
        index: NewIndex,
        only: bool,
        concurrently: bool,
        if_not_exists: bool,
    },
    OnIndex {
        index: Name,
        if_exists: bool,
        operation: IndexOperation,
    },
    OnTable {
        table: Name,
        if_exists: bool,
        operation: TableOperation,
    },
    Drop {
        tables: Vec<Name>,
        if_exists: bool,
        cascade: bool,
    },
    /// PostgreSQL's `DROP ... CASCADE` of what is no table.
    DropObject(ObjectKind, Name),
    RenameObject {
        kind: ObjectKind,
        from: Name,
        to: String,
    },
    CreateRoutine {
        name: Name,
        volatile: bool,
        has_arguments: bool,
        body: Option<Arc<[Command]>>,
    },
    /// `ALTER FUNCTION ... VOLATILE`.
    MakeVolatile(String),
    CreateDomain {
        name: String,
        domain: Domain,
        default_calls: Vec<String>,
    },
    CreateTrigger {
        table: Name,
        trigger: Trigger,
    },
    /// MySQL's, which does not name the table.
    DropTrigger(Name),
}

#[derive(Debug, Clone)]
pub struct Block {
    pub kind: BlockKind,
    pub commands: Arc<[Command]>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum BlockKind {
    Plain,
    /// It may not run, and is taken to.
    Branch,
    /// A branch that runs only if the one before it does not.
    Otherwise,
    Loop,
    /// A loop over the rows of a query, which is its first command.
    QueryLoop,
}

impl BlockKind {
    pub fn repeats(self) -> bool {
        matches!(self, Self::Loop | Self::QueryLoop)
    }
}

/// A function or a procedure.
#[derive(Debug, Clone)]
pub struct Routine {
    pub schema: String,
    pub has_arguments: bool,
    pub is_from_migration: bool,
    /// `None` if it is not written in SQL or the server's procedural language.
    pub body: Option<Arc<[Command]>>,
}

impl Command {
    pub fn block(kind: BlockKind, commands: Vec<Self>) -> Self {
        let commands = commands.into();
        Self::Block(Block { kind, commands })
    }

    /// Why the first part of it that is not understood is not.
    pub fn unknown(&self) -> Option<&String> {
        match self {
            Self::Unknown(problem) => Some(problem),
            Self::Block(block) => block.commands.iter().find_map(Self::unknown),
            _ => None,
        }
    }

    /// Like the `SELECT 1` that stands for doing nothing.
    pub fn is_idle(&self) -> bool {
        match self {
            Self::Data(data) => {
                data.writes.is_empty() && data.reads.is_empty() && data.calls.is_empty()
            }
            Self::Block(block) => block.commands.iter().all(Self::is_idle),
            _ => false,
        }
    }

    pub fn is_otherwise(&self) -> bool {
        matches!(self, Self::Block(block) if block.kind == BlockKind::Otherwise)
    }

    pub fn alter(table: Name, actions: Vec<Action>) -> Self {
        Self::AlterTable(AlterTable {
            table,
            if_exists: false,
            only: false,
            actions,
        })
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum SessionCommand {
    Begin,
    Commit,
    Rollback,
    Savepoint(String),
    RollbackTo(String),
    UnlockTables,
    Set { setting: Setting, local: bool },
    ResetAll,
}

/// `None` stands for the server's value.
#[derive(Debug, Clone, PartialEq)]
pub enum Setting {
    LockTimeout(Option<LockTimeout>),
    SearchPath(Option<Vec<String>>),
    ForeignKeyChecks(Option<bool>),
    StrictMode(Option<bool>),
    UtcTimeZone(bool),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum LockTimeout {
    After(Duration),
    /// Switched off, or set from an expression whose value is not known.
    Unbounded,
}

#[derive(Debug, Default)]
pub struct Data {
    pub writes: Vec<Write>,
    /// Once for each mention. Common table expressions too, which match no table and drop out later.
    pub reads: Vec<Name>,
    /// Those of the mentions that pick rows by a condition, with the columns that it pins to values.
    pub lookups: Vec<(Name, Vec<String>)>,
    /// The functions that it calls, any of which could run DDL.
    pub calls: Vec<String>,
    /// A condition or an assignment in a block, which like a write calls a function for its value.
    pub is_expression: bool,
}

#[derive(Debug)]
pub struct Write {
    pub table: Name,
    pub events: &'static [Event],
    pub rows: Rows,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rows {
    /// Those that the statement lists.
    Listed,
    /// Those that a query or a file yields.
    Loaded,
    /// Those that a condition finds.
    Found,
}

#[derive(Debug)]
pub struct CreateTable {
    pub name: Name,
    pub kind: TableKind,
    pub or_replace: bool,
    pub temporary: bool,
    /// Its columns and constraints, as the actions that would add them.
    pub elements: Vec<Action>,
    pub like: Option<Name>,
    pub partition_of: Option<Name>,
    pub inherits: Vec<Name>,
    pub reads: Vec<Name>,
    pub calls: Vec<String>,
    /// Filled by a query as it is created.
    pub loaded: bool,
}

impl CreateTable {
    pub fn new(name: Name, kind: TableKind) -> Self {
        Self {
            name,
            kind,
            or_replace: false,
            temporary: false,
            elements: Vec::new(),
            like: None,
            partition_of: None,
            inherits: Vec::new(),
            reads: Vec::new(),
            calls: Vec::new(),
            loaded: false,
        }
    }
}

#[derive(Debug)]
pub enum IndexOperation {
    Drop { concurrently: bool, cascade: bool },
    Rebuild { concurrently: bool },
    Rename(String),
    Tune,
    Attach(Name),
}

#[derive(Debug, Clone, Copy)]
pub enum TableOperation {
    /// `LOCK TABLE`.
    Lock(LockMode),
    /// Takes this lock to change the catalog alone.
    Catalog(LockMode),
    AddRule,
    Truncate {
        cascade: bool,
    },
    Analyze,
    Vacuum,
    /// `VACUUM FULL`, `CLUSTER` or `OPTIMIZE TABLE`.
    Compact,
    Reindex {
        concurrently: bool,
    },
    Refresh {
        concurrently: bool,
    },
}
