//! What the pools may ask of one target, against what it has.

use serde::{Deserialize, Serialize};

use super::Action;

/// All numbers are connections.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Budget {
    pub pools: Vec<BudgetLine>,
    /// The pools' sum, with their surge.
    pub demand: u64,
    pub demand_without_surge: u64,
    /// Kept free for migrations and people.
    pub reserve: u64,
    /// `demand` and `reserve`.
    pub total: u64,
    /// The slots that ordinary users may take.
    pub usable: u64,
    /// Poolers of the cluster that do not answer, and whose pools are therefore missing.
    pub unseen_poolers: Vec<String>,
    /// Statements that would enforce the split in `share`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub enforcement: Vec<Action>,
}

impl Budget {
    pub fn fits(&self) -> bool {
        self.total <= self.usable
    }

    pub fn fits_without_surge(&self) -> bool {
        self.demand_without_surge.saturating_add(self.reserve) <= self.usable
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BudgetLine {
    /// The declared application, or a pooler's pool as `pooler/database/user`.
    pub name: String,
    /// The pooler's target, if this is one of its server pools.
    pub pooler: Option<String>,
    /// Whom it logs in as, if that is declared or has been seen.
    pub user: Option<String>,
    pub instances: u64,
    pub size: u64,
    pub surge: f64,
    /// `instances` x `size` x `surge`.
    pub demand: u64,
    /// A pooler's pool with no limit, which counts as one connection for each client that the pooler admits.
    #[serde(default)]
    pub unlimited: bool,
    /// `None` while sessions cannot be seen.
    pub used: Option<u64>,
    /// Its part of the slots, split in proportion to demand.
    pub share: u64,
    /// The largest `size` that stays within `share`.
    pub fitting_size: u64,
}
