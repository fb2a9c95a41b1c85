//! What the server has counted for each statement, with literals left out of its identity.

use std::collections::BTreeMap;
use std::fmt;
use std::hash::Hasher;
use std::num::ParseIntError;
use std::str::FromStr;
use std::sync::Arc;

use fnv::FnvHasher;
use serde::{Deserialize, Serialize};

use super::{Moment, TableName, Tally};
use crate::sql_text::StatementText;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Statements {
    pub taken: Moment,
    pub unit: WorkUnit,
    /// Since the server's statistics were last reset.
    pub totals: Arc<Tally>,
    /// Only for those that rank high or are in [`StatementsToInspect`]: text is costly to read and to keep.
    pub details: BTreeMap<StatementId, Arc<StatementDetails>>,
}

/// One execution's text, and the id under which the server counts it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DigestedStatement {
    pub id: StatementId,
    pub database: String,
    pub text: StatementText,
}

/// The statements that the latest report wants to know more about.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct StatementsToInspect {
    /// Worst first.
    pub drifting: Vec<StatementId>,
    pub ranked: Vec<StatementId>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WorkUnit {
    #[default]
    RowsExamined,
    /// PostgreSQL counts no rows examined.
    Blocks,
}

/// Names one statement in one database, and is the same in every version of dbtriage.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct StatementId(u64);

impl StatementId {
    /// FNV-1a, since the standard library's hash may change and these are stored.
    pub fn of(database: &str, digest: &str) -> Self {
        let mut hasher = FnvHasher::default();
        for part in [database, "\0", digest] {
            hasher.write(part.as_bytes());
        }
        Self(hasher.finish())
    }
}

impl fmt::Display for StatementId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

impl FromStr for StatementId {
    type Err = ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        u64::from_str_radix(text, 16).map(Self)
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct StatementDetails {
    pub database: String,
    /// The server's own key: MySQL's digest, or PostgreSQL's `queryid`.
    pub digest: String,
    pub text: Option<StatementText>,
    /// For statements that drift and, if plans are on, those that take the most time.
    pub analysis: Option<StatementAnalysis>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct StatementAnalysis {
    /// Whether it was made after the statement began to drift.
    pub is_of_drift: bool,
    /// If the statement has only one.
    pub table: Option<TableName>,
    pub index: Option<IndexCandidate>,
    /// `None` unless plans are on. The error says why there is none, as a clause in lower case.
    pub plan: Option<Result<Vec<PlanStep>, String>>,
}

/// Columns by which the statement picks its rows, in the order that an index should have them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct IndexCandidate {
    pub columns: Vec<String>,
    /// Whether only [`super::Usage::scans`] can tell that there is no such index yet.
    pub needs_scans: bool,
}

/// Holds no literal.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PlanStep {
    /// How many steps lie above this one.
    pub depth: usize,
    pub operation: String,
    pub table: Option<String>,
    pub index: Option<String>,
    pub estimated_rows: Option<f64>,
    pub full_scan: bool,
    pub detail: Option<String>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_stay_as_stores_hold_them() {
        let id = StatementId::of("shop", "-2270968528909360630");
        assert_eq!(id.to_string(), "e4a40ffd34d18231");
    }
}
