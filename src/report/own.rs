//! What is known of dbtriage's own work.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use crate::sample::Collector;

/// One target's polls, up to and including a report's.
#[derive(Clone, Debug, Default)]
pub struct Polling {
    /// Of the latest poll.
    pub duration: Duration,
    pub polls_total: u64,
    pub missed_total: u64,
    pub incidents_total: u64,
    /// Holds only the collectors that have been blind.
    pub errors_total: BTreeMap<Collector, u64>,
}

/// The outcome of loading the config files. The start counts as a load.
#[derive(Clone, Copy, Debug)]
pub struct Reloads {
    pub is_latest_good: bool,
    pub last_success: SystemTime,
}

impl Reloads {
    pub fn succeeded_now() -> Self {
        Self {
            is_latest_good: true,
            last_success: SystemTime::now(),
        }
    }
}
