//! The server's limits on connections and on idleness, and state that outlives a transaction.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::SessionId;

/// Someone who may log in: a PostgreSQL role or a MySQL account.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Account {
    pub user: String,
    /// The host pattern of a MySQL account.
    pub host: Option<String>,
    pub connection_limit: Option<u64>,
    /// PostgreSQL holds superusers to no limit; MySQL's `root` and its like are left without one.
    pub is_administrator: bool,
    pub is_ours: bool,
    /// It may be one of MySQL's roles, or locked: the server does not let us tell.
    #[serde(default)]
    pub may_be_locked: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ServerSettings {
    /// Only the databases that have a limit.
    pub database_limits: BTreeMap<String, u64>,
    pub idle_in_transaction_timeout: Timeout,
    pub idle_session_timeout: Timeout,
    /// PostgreSQL 17's limit on a whole transaction.
    pub transaction_timeout: Timeout,
    /// What PostgreSQL lets one sort or hash take.
    pub work_mem_bytes: Option<u64>,
}

/// A time-out in seconds, where 0 is off.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Timeout {
    /// `None` if the server lacks the setting, or an override hides it from us.
    pub server_wide: Option<f64>,
    pub overrides: Vec<TimeoutOverride>,
}

/// `None` stands for every user or every database.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TimeoutOverride {
    pub user: Option<String>,
    pub database: Option<String>,
    pub seconds: f64,
}

impl Timeout {
    /// In PostgreSQL's order: the role in that database, the role, the database, the server.
    pub fn seconds_for(&self, user: &str, database: &str) -> Option<f64> {
        let fits =
            |scope: &Option<String>, name| scope.as_deref().is_none_or(|scope| scope == name);
        self.overrides
            .iter()
            .filter(|given| fits(&given.user, user) && fits(&given.database, database))
            .max_by_key(|given| (given.user.is_some(), given.database.is_some()))
            .map(|given| given.seconds)
            .or(self.server_wide)
    }
}

/// Something that a PostgreSQL backend keeps from one transaction to the next.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct RetainedSessionState {
    pub session: SessionId,
    /// As in [`super::Session::started`].
    pub started: String,
    pub kind: RetainedStateKind,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum RetainedStateKind {
    /// With its key. The only kind that is certain; the others are told from a last statement.
    AdvisoryLock(String),
    Set,
    Listen,
    TemporaryTable,
    HeldCursor,
    PreparedStatement,
}
