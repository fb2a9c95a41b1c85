//! The numbers that diagnoses derive, with labels already bounded. What cannot be told is absent.

use std::collections::BTreeMap;
use std::sync::Arc;

use compact_str::CompactString;

use super::{Kind, Level};
use crate::sample::{Layer, SessionState};

/// The label value that overflow is folded into.
pub const OTHER: &str = "other";

#[derive(Clone, Debug, Default)]
pub struct Measures {
    pub clients: BTreeMap<Client, ClientMeasures>,
    pub layers: BTreeMap<Layer, LayerMeasures>,
    pub lock_chain_depth: Option<usize>,
    pub lock_cycles: Option<usize>,
    /// The ten with the most waiters.
    pub root_blockers: Vec<(RootBlocker, usize)>,

    pub buffer_pool_hit_ratio: Option<f64>,

    pub aurora_replica_lag_seconds: Option<f64>,
    /// The readers that an Aurora writer lists and no target watches.
    pub unwatched_readers: Vec<String>,
    /// The most connections that each user has been seen to hold.
    pub peak_connections: BTreeMap<CompactString, u64>,
    pub links: Vec<super::LinkMeasures>,
    /// The replication slots that have a consumer, or lately had one.
    pub slots_in_use: Vec<String>,
    pub connections: super::Connections,
    pub active_sessions: Option<super::ActiveSessions>,
    pub statements: Option<Arc<super::StatementReport>>,
    /// The series that diagnoses declare.
    pub readings: Vec<super::Reading>,
    pub open_findings: BTreeMap<FindingLabels, usize>,
    pub causes: super::Causes,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Client {
    pub database: String,
    pub user: String,
    pub application: String,
}

impl Client {
    pub fn new(database: &str, user: &str, application: &str) -> Self {
        let [database, user, application] = [database, user, application].map(str::to_owned);
        Self {
            database,
            user,
            application,
        }
    }

    /// For a finding's id; no two clients share one.
    pub fn key(&self) -> String {
        [&self.database, &self.user, &self.application]
            .map(|part| part.replace('%', "%25").replace(':', "%3A"))
            .join(":")
    }
}

#[derive(Clone, Debug, Default)]
pub struct ClientMeasures {
    pub sessions: BTreeMap<SessionState, usize>,
    pub idle_in_transaction_max_seconds: Option<f64>,
    pub transaction_max_seconds: Option<f64>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct LayerMeasures {
    pub waiters: usize,
    pub wait_max_seconds: f64,
    pub wait_seconds_total: f64,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RootBlocker {
    /// What the waiters wait for.
    pub layer: Layer,
    pub object: String,
    pub user: String,
    pub application: String,
    pub state: SessionState,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct FindingLabels {
    pub kind: Kind,
    pub level: Level,
    pub object: String,
    pub application: String,
}
