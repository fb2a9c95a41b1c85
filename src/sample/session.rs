//! A session as any engine's source describes it.

use std::fmt;
use std::sync::Arc;

use compact_str::CompactString;

use serde::{Deserialize, Serialize};

use super::{LockMode, Pooled, StatementId, WaitKind, Xid};
use crate::names::named_enum;
use crate::sql_text::StatementText;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum SessionId {
    /// MySQL's connection id or PostgreSQL's pid.
    Connection(u64),
    /// A prepared transaction, which outlives its session: its gid or XID.
    Prepared(Box<str>),
}

impl SessionId {
    pub fn connection(&self) -> Option<u64> {
        match self {
            Self::Connection(id) => Some(*id),
            Self::Prepared(_) => None,
        }
    }
}

impl fmt::Display for SessionId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Connection(id) => write!(f, "{id}"),
            Self::Prepared(name) => write!(f, "prepared:{name}"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum SessionKind {
    /// It has logged in, for whatever [`Purpose`].
    Client,
    /// The server's own workers and replication, which no one may end.
    Background,
    /// One of our connections.
    Monitor,
}

named_enum! {
    /// What a session is for, as far as the server tells.
    #[derive(Default)]
    pub enum Purpose {
        #[default]
        Client,
        Replication,
        Maintenance,
        Backup,
        /// A hosting provider's own.
        Provider,
    }
}

named_enum! {
    pub enum SessionState {
        Active,
        /// Waiting for a lock.
        Waiting,
        Idle,
        IdleInTransaction,
        Prepared,
        /// Its commit awaits a replica's answer.
        Committing,
        RollingBack,
    }
}

impl SessionState {
    pub fn is_running(self) -> bool {
        !matches!(self, Self::Idle | Self::IdleInTransaction | Self::Prepared)
    }
}

/// Names are empty where the server has none. Every poll copies every session, so short names take no heap, and
/// what an idle one lacks takes little room.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Session {
    pub id: SessionId,
    pub kind: SessionKind,
    #[serde(default)]
    pub purpose: Purpose,
    pub user: CompactString,
    pub application: CompactString,
    pub host: CompactString,
    /// The client's TCP port, on PostgreSQL and PgBouncer.
    pub port: Option<u16>,
    /// Set if the other end is a pooler of the same `cluster`.
    pub pooled: Option<Box<Pooled>>,
    pub database: CompactString,
    pub state: SessionState,
    /// Means something only while it runs.
    pub wait: WaitKind,
    /// The server's own name for the wait; on MySQL, the thread's state.
    pub wait_event: Option<CompactString>,
    /// Filled in by the diagnosis, not by the source.
    #[serde(skip)]
    pub observed: Option<Box<Observed>>,
    /// Set if it blocks others only by an earlier reading of the locks: how old that is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stale_seconds: Option<u32>,
    /// MySQL does not tell.
    pub connected_seconds: Option<f64>,
    /// What tells this session from a later one with its id: PostgreSQL's `backend_start`.
    pub started: Option<Arc<str>>,
    pub idle_seconds: Option<f64>,
    /// The age of the running statement.
    pub statement_seconds: Option<f64>,
    /// The running statement, or the last one. Fetched only where it can matter.
    pub statement: Option<StatementText>,
    /// Its id in the rankings, if the list of sessions tells: PostgreSQL 14 and later, with `compute_query_id`.
    pub statement_id: Option<StatementId>,
    /// The statement that took the lock which others wait for, while the server remembers it.
    pub lock_statement: Option<StatementText>,
    pub transaction: Option<Box<Transaction>>,
    /// PostgreSQL: the id of its transaction, once that has written.
    pub xid: Option<Xid>,
    /// PostgreSQL: the oldest transaction whose changes it cannot see.
    pub xmin: Option<Xid>,
    /// Locks on tables, or `None` if they were not read for this session.
    pub table_locks: Option<Vec<TableLock>>,
    pub schema_change: Option<Box<SchemaChange>>,
    /// How to finish a prepared transaction, as the engine's COMMIT and ROLLBACK take it.
    pub prepared_handle: Option<Box<PreparedHandle>>,
}

impl Session {
    pub fn new(id: SessionId, state: SessionState) -> Self {
        Self {
            id,
            kind: SessionKind::Client,
            purpose: Purpose::Client,
            wait_event: None,
            observed: None,
            stale_seconds: None,
            user: CompactString::default(),
            application: CompactString::default(),
            host: CompactString::default(),
            port: None,
            pooled: None,
            database: CompactString::default(),
            state,
            wait: WaitKind::None,
            connected_seconds: None,
            started: None,
            idle_seconds: None,
            statement_seconds: None,
            statement: None,
            statement_id: None,
            lock_statement: None,
            transaction: None,
            xid: None,
            xmin: None,
            table_locks: None,
            schema_change: None,
            prepared_handle: None,
        }
    }

    /// Whether it is an application's, and so counts as load.
    pub fn is_client(&self) -> bool {
        self.kind == SessionKind::Client && self.purpose == Purpose::Client
    }

    pub fn transaction_seconds(&self) -> Option<f64> {
        self.transaction.as_ref()?.age_seconds
    }

    /// For how long it can have held its locks, or a pooled connection.
    pub fn held_seconds(&self) -> f64 {
        let seconds = self.transaction_seconds().or(self.idle_seconds);
        seconds.unwrap_or(0.0)
    }
}

/// Connections of ours that hold nothing but their slots, and so are counted and not listed. Each target of a server
/// would otherwise carry those of all the others.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RestingMonitors {
    pub user: CompactString,
    pub database: CompactString,
    pub connections: u64,
}

/// A process that runs a part of another session's statement.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ParallelWorker {
    pub leader: SessionId,
    pub wait_event: Option<CompactString>,
}

/// What only successive polls can tell of a session.
#[derive(Clone, Copy, Debug)]
pub enum Observed {
    /// How long its commit has awaited a replica.
    CommitSeconds(f64),
    RollbackSecondsLeft(f64),
    /// How long its statement worked before it began to wait for a lock.
    WorkedSeconds(f64),
    /// Its wait began before we watched, on a server that times only the statement.
    WorkedAtMostSeconds(f64),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Transaction {
    /// Unknown for a PostgreSQL transaction that has failed and awaits its ROLLBACK.
    pub age_seconds: Option<f64>,
    pub snapshot: Snapshot,
    /// InnoDB: how long it can have had its read view, which under READ COMMITTED lasts for one statement.
    pub snapshot_seconds: Option<f64>,
    /// Whether it has written or locked rows.
    pub holds_row_locks: Option<bool>,
    pub rows_locked: Option<u64>,
    pub rows_modified: Option<u64>,
}

/// Whether a transaction keeps old row versions from being removed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Snapshot {
    Held,
    /// InnoDB does not say; the isolation level and the activity suggest it.
    Likely,
    NotHeld,
    #[default]
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TableLock {
    /// `schema.table`.
    pub table: String,
    pub mode: LockMode,
    /// The server shows a weaker mode than this one.
    pub inferred: bool,
}

/// DDL that is at work, as opposed to waiting to begin.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SchemaChange {
    pub copies_table: bool,
    pub stage: Option<String>,
    pub progress_ratio: Option<f64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum PreparedHandle {
    Gid(String),
    /// The parts in hexadecimal, since they can be any bytes.
    Xid {
        format: i64,
        global_hex: String,
        branch_hex: String,
    },
}
