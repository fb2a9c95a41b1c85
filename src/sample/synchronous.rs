//! The setting that makes commits wait for a replica, and the replicas that it names.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Synchronous {
    Standbys {
        /// From `synchronous_standby_names`, where `*` stands for any.
        listed: Vec<String>,
        streaming: Vec<String>,
        /// False if the command line sets it, which `ALTER SYSTEM` cannot override.
        is_reloadable: bool,
    },
    SemiSync {
        /// `source`, or `master` in the older plugin's variables.
        side: String,
        replicas: u64,
        timeout_seconds: Option<f64>,
    },
}
