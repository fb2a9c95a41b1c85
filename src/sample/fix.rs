//! What an administrator can run to close a gap. `diagnosis::advice::fixes` spells it as SQL.

use serde::{Deserialize, Serialize};

/// An `account` is MySQL's `user@host`; a `role` is PostgreSQL's.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Fix {
    Grant {
        privilege: Privilege,
        account: String,
    },
    EnableInstrument(String),
    EnableConsumers(Vec<String>),
    EnableInnodbCounter(String),
    EmptyDigests,
    GrantPgMonitor {
        role: String,
        inherit: bool,
    },
    GrantConnect {
        databases: Vec<String>,
        role: String,
    },
    GrantUsage {
        schema: String,
        role: String,
    },
    TurnOn(String),
    GrantSequences {
        schemas: Vec<String>,
        role: String,
    },
    GrantFutureSequences {
        owners: Vec<String>,
        role: String,
    },
    ReloadSettings,
    CreatePgStatStatements,
    UpdatePgStatStatements,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Privilege {
    Process,
    References,
    ReplicationClient,
    /// MariaDB's.
    SlaveMonitor,
    PerformanceSchema,
    IndexStatistics,
    AccountLimits,
}

impl Privilege {
    pub fn name_and_scope(self) -> (&'static str, &'static str) {
        match self {
            Self::Process => ("PROCESS", "*.*"),
            Self::References => ("REFERENCES", "*.*"),
            Self::ReplicationClient => ("REPLICATION CLIENT", "*.*"),
            Self::SlaveMonitor => ("SLAVE MONITOR", "*.*"),
            Self::PerformanceSchema => ("SELECT", "performance_schema.*"),
            Self::IndexStatistics => ("SELECT", "mysql.innodb_index_stats"),
            Self::AccountLimits => ("SELECT (user, host, max_user_connections)", "mysql.user"),
        }
    }
}
