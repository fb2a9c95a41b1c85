//! What one poll saw, in terms that no longer depend on the engine.

mod coverage;
pub mod deadlock_report;
mod deadlocks;
mod encryption;
mod exported;
mod fix;
mod limits;
mod lock_mode;
mod outage;
mod pooler;
pub mod providers;
mod replication;
pub mod schema;
mod server;
mod session;
mod sessions;
mod settings;
mod slow;
mod statements;
mod storage;
mod synchronous;
mod tally;
mod traffic;
mod wait;

use std::sync::Arc;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

pub use self::coverage::{Collector, Coverage, Gap, GapKind};
pub use self::deadlock_report::DeadlockReport;
pub use self::deadlocks::{DeadlockErrors, Deadlocks, Witness, WitnessRole};
pub use self::encryption::Encryption;
pub use self::exported::{ExportedRead, ExportedSeries, Family, FamilyType, Labels, Origin};
pub use self::fix::{Fix, Privilege};
pub use self::limits::{FreezeAge, IdCounter, InvalidIndex, OldTable, Spill, TempFiles};
pub use self::lock_mode::{LockMode, MetadataMode, PostgresMode};
pub use self::outage::{Outage, OutageReason};
pub use self::pooler::{
    PoolMode, Pooled, PooledClient, PooledServer, Pooler, PoolerDatabase, PoolerPool,
    PoolerSettings, PoolerUser,
};
pub use self::replication::{
    Applier, Archiver, BinlogEnd, Channel, ChannelKind, Position, Receiver, Replication, Sender,
    WalSlot,
};
pub use self::server::{Engine, Flavor, Hosting, Role, Server, Version};
pub use self::session::{
    Observed, ParallelWorker, PreparedHandle, Purpose, RestingMonitors, SchemaChange, Session,
    SessionId, SessionKind, SessionState, Snapshot, TableLock, Transaction,
};
pub use self::sessions::Sessions;
pub use self::settings::{
    Account, RetainedSessionState, RetainedStateKind, ServerSettings, Timeout, TimeoutOverride,
};
pub use self::slow::SlowSample;
pub use self::statements::{
    DigestedStatement, IndexCandidate, PlanStep, StatementAnalysis, StatementDetails, StatementId,
    Statements, StatementsToInspect, WorkUnit,
};
pub use self::storage::{
    AuroraCluster, AuroraReader, BufferPool, DeadRows, Horizon, Index, IndexedTable, InnodbPool,
    Slot, TableName, Xid,
};
pub use self::synchronous::Synchronous;
pub use self::tally::{RANKED, RankedBy, Tally, Usage};
pub use self::traffic::{Traffic, WaitKind};
pub use self::wait::{Blocker, Layer, SAFE_SNAPSHOT, SLOT_CREATION, UNKNOWN_OBJECT, Wait, WaitAge};

const SPARE_SLOTS: u64 = 10;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Sample {
    pub taken: Moment,
    /// If the server's counters are from an earlier poll, or may be.
    pub counters_taken: Option<Moment>,
    /// No other sample comes before or after it, so no trend can show.
    pub is_only_look: bool,
    pub server: Server,
    pub coverage: Coverage,
    /// Complete only if the coverage says so; every session that `waits` names is here.
    pub sessions: Sessions,
    pub resting_monitors: Vec<RestingMonitors>,
    pub parallel_workers: Vec<ParallelWorker>,
    /// MySQL lists its sessions without digests, so a few polls ask for those of some recent statements.
    pub digested: Vec<DigestedStatement>,
    /// A parallel query can wait for several locks at once; any other session for one.
    pub waits: Vec<Wait>,
    /// Waits so young that no one has asked for their objects and holders. They are counted, and in no graph.
    pub brief_waits: Vec<Wait>,
    pub connections_used: Option<u64>,
    /// The slots that ordinary users may take.
    pub connections_limit: Option<u64>,
    pub traffic: Traffic,
    /// Only a pooler's sample has this.
    pub pooler: Option<Pooler>,
    pub deadlocks: Deadlocks,
    pub history_list_length: Option<u64>,
    /// Whether this MySQL server sends or applies a binary log.
    pub replicates_by_binlog: bool,
    /// Read only while a commit awaits a replica.
    pub synchronous: Option<Synchronous>,
    pub horizon: Option<Horizon>,
    pub buffer_pool: Option<BufferPool>,
    pub replication: Option<Arc<Replication>>,
    /// Looked up only while a large transaction blocks a row.
    pub foreign_keys: Arc<[ForeignKey]>,
    pub slow: Arc<SlowSample>,
    /// From the history, not from the server: the most sessions at work at this time of day in the week before.
    pub usual_peak_sessions: Option<f64>,
}

impl Sample {
    /// When `traffic`, `buffer_pool` and `history_list_length` were read.
    pub fn counted(&self) -> Moment {
        self.counters_taken.unwrap_or(self.taken)
    }

    /// Whether we can give up a connection and count on getting another.
    pub fn has_spare_slots(&self) -> bool {
        (self.connections_used.zip(self.connections_limit))
            .is_some_and(|(used, limit)| limit.saturating_sub(used) >= SPARE_SLOTS)
    }

    pub fn attach(&mut self, slow: Arc<SlowSample>) {
        self.coverage.merge(&slow.coverage);
        self.slow = slow;
    }

    /// Applications' sessions, and prepared transactions that they left behind.
    pub fn clients(&self) -> impl Iterator<Item = &Session> {
        self.sessions.iter().filter(|session| session.is_client())
    }

    /// The clients, and whoever else has logged in and so holds a slot, locks and a snapshot as they do.
    pub fn logged_in(&self) -> impl Iterator<Item = &Session> {
        self.sessions
            .iter()
            .filter(|one| one.kind == SessionKind::Client)
    }
}

/// Our own clocks at one instant. Diagnoses get their time from here.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Moment {
    pub wall: SystemTime,
    /// Never steps back; only differences mean anything.
    pub monotonic_seconds: f64,
}

impl Moment {
    pub fn seconds_since(self, earlier: Self) -> f64 {
        (self.monotonic_seconds - earlier.monotonic_seconds).max(0.0)
    }
}

impl Default for Moment {
    fn default() -> Self {
        Self {
            wall: SystemTime::UNIX_EPOCH,
            monotonic_seconds: 0.0,
        }
    }
}

/// Both tables as `schema.table`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ForeignKey {
    pub child: String,
    pub parent: String,
}
