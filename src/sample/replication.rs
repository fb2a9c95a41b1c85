//! What a server receives from its sources, and what it sends to and keeps for its replicas.

use serde::{Deserialize, Serialize};

use super::{Moment, TableName};

/// One reading. It serves for several polls while nothing is behind.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Replication {
    pub taken: Moment,
    /// MySQL's `server_id`, by which its replicas know it.
    pub server_id: Option<u64>,
    pub is_read_only: bool,
    /// PostgreSQL: the end of the WAL that it can send.
    pub position: Option<Position>,
    pub max_wal_bytes: Option<u64>,
    /// PostgreSQL: the settings that must be no lower on a standby than on its primary, in one order.
    pub shared_limits: Vec<u64>,
    pub channels: Vec<Channel>,
    pub senders: Vec<Sender>,
    /// Those that keep the most WAL first.
    pub slots: Vec<WalSlot>,
}

/// A place in a log. PostgreSQL's WAL counts as one file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Position {
    pub file: u64,
    pub offset: u64,
}

impl Position {
    /// Unknown from one binary log to another, since their sizes differ.
    pub fn bytes_behind(self, end: Self) -> Option<u64> {
        if self >= end {
            return Some(0);
        }
        (self.file == end.file).then(|| end.offset - self.offset)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum ChannelKind {
    #[default]
    Wal,
    Binlog,
    Subscription,
}

/// One stream of changes into this server.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Channel {
    pub kind: ChannelKind,
    /// Empty for a standby's, and for MySQL's default channel.
    pub name: String,
    /// `host:port`.
    pub source_address: Option<String>,
    pub source_id: Option<u64>,
    pub slot: Option<String>,
    /// PostgreSQL: the first word of the receiver's `application_name`, and the age of its connection.
    pub login: Option<(String, f64)>,
    pub receiver: Receiver,
    pub applier: Applier,
    /// The end of the source's log, when the source last said.
    pub source_position: Option<Position>,
    pub received: Option<Position>,
    pub applied: Option<Position>,
    /// The age of the transaction being applied; on a standby of the last one, however long the source has been idle.
    pub transaction_age_seconds: Option<f64>,
    pub delay_seconds: f64,
    pub error_number: Option<u32>,
    /// `schema.table`. The server's own error text holds row values, and is not kept.
    pub error_table: Option<String>,
    /// A subscription's, from PostgreSQL 15.
    pub errors_total: Option<u64>,
    /// The sessions that apply it. On MySQL they are looked up only while it lags.
    pub applier_ids: Vec<u64>,
    /// A table without a primary key, in which an applier is searching for rows.
    pub keyless_table: Option<TableName>,
    pub is_table_a_guess: bool,
    /// It was told to apply only up to some point: `recovery_target`, or `START REPLICA UNTIL`.
    pub has_recovery_target: bool,
}

impl Channel {
    /// Whether nothing about it calls for a reading each poll.
    pub fn is_at_rest(&self) -> bool {
        let is_receiving = matches!(self.receiver, Receiver::Streaming | Receiver::Archive);
        is_receiving && matches!(self.applier, Applier::CaughtUp | Applier::Delaying)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Receiver {
    #[default]
    Streaming,
    Connecting,
    /// Connected, but its pings go unanswered.
    Silent,
    Stopped,
    /// It has stopped on an error.
    Failed,
    /// A standby that is not meant to stream.
    Archive,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Applier {
    /// It has applied all that was received.
    #[default]
    CaughtUp,
    Working,
    /// It waits out a deliberate delay.
    Delaying,
    Paused,
    /// Replay waits for a query whose rows it would remove.
    AwaitingSnapshot,
    /// Replay waits for a lock, a pinned buffer or the like.
    InConflict,
    Stopped,
    Failed,
}

/// A PostgreSQL WAL sender whose receiver applies what it gets. A backup's is left out.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sender {
    pub pid: u64,
    pub name: String,
    pub host: String,
    pub slot: Option<String>,
    pub connected_seconds: f64,
    /// A logical consumer does not tell this apart from `applied`.
    pub received: Option<Position>,
    pub applied: Position,
    /// As of the receiver's last answer, which can be long ago.
    pub lag_seconds: Option<f64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WalSlot {
    pub name: String,
    /// Only a logical slot has one.
    pub database: Option<String>,
    pub consumer: Option<u64>,
    pub retained_bytes: u64,
    /// The server has given up on it.
    pub is_lost: bool,
}

/// Where MySQL's binary log ended.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct BinlogEnd {
    pub taken: Moment,
    pub position: Position,
}

/// The WAL segments that await PostgreSQL's archiver.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Archiver {
    pub taken: Moment,
    pub waiting_bytes: u64,
    pub oldest_segment: Option<String>,
    /// Its last attempt failed. One that hangs counts no failures.
    pub is_failing: bool,
}
