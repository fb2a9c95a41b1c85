//! Who holds a target's connections, against which limits, and how busy they are.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Budget;
use crate::sample::WaitKind;

#[derive(Clone, Debug, Default)]
pub struct Connections {
    /// The largest first. Empty while sessions cannot be seen.
    pub applications: Vec<ApplicationConnections>,

    /// `None` if no pool is declared and no pooler is in front.
    pub budget: Option<Budget>,
    /// Running sessions by what they wait on; every kind is present, or none.
    pub active: BTreeMap<WaitKind, u64>,
    /// This and the rate are over `window`.
    pub mean_active_sessions: Option<f64>,
    pub transactions_per_second: Option<f64>,

    pub transactions_total: Option<u64>,

    /// A pooler's pools, by database and user.
    pub pooler_pools: BTreeMap<(String, String), PoolMeasures>,
}

/// Names are empty where the client sent none.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ApplicationConnections {
    pub application: String,
    pub user: String,
    pub total: u64,
    pub active: u64,
    /// For a lock; in a pooler, for a server connection.
    pub waiting: u64,
    pub idle: u64,
    pub idle_in_transaction: u64,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct PoolMeasures {
    pub clients_active: u64,
    pub clients_waiting: u64,
    pub wait_max_seconds: f64,
    pub servers_active: u64,
    pub servers_spare: u64,
    pub servers_limit: Option<u64>,
}
