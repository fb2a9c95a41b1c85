//! What the server counts and remembers of deadlocks.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{DeadlockReport, Session};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Deadlocks {
    pub total: Option<u64>,
    /// The latest report that the server keeps, which may be older than this process.
    pub latest_report: Option<Arc<DeadlockReport>>,
    pub errors: Option<DeadlockErrors>,
    /// Read only in a poll in which the unexplained errors rose.
    pub witnesses: Vec<Witness>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DeadlockErrors {
    /// Deadlock errors of any origin. A metadata deadlock adds two.
    pub raised_total: u64,
    /// Those that row locks and advisory locks account for.
    pub explained_total: u64,
}

impl DeadlockErrors {
    /// The two counts are not read at one instant, so this can be too low, but never too high.
    pub fn unexplained(self) -> i128 {
        i128::from(self.raised_total) - i128::from(self.explained_total)
    }
}

/// A session with a statement, just run or still running, that may have been part of a metadata deadlock.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Witness {
    pub role: WitnessRole,
    pub session: Session,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum WitnessRole {
    SchemaChange,
    /// Its statement failed with the deadlock error.
    Victim,
}
