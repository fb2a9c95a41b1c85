//! What runs out: transaction ids, the values of a column, and room for temporary files.

use serde::{Deserialize, Serialize};

use super::{Moment, TableName};

/// How near PostgreSQL is to wraparound, for one of its two counters.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct FreezeAge {
    pub is_multixact: bool,
    /// The oldest.
    pub database: String,
    pub allows_connections: bool,
    pub age: u64,
    /// From this age on autovacuum is forced, as a matter of routine.
    pub forced_age: u64,
    /// That database's, oldest first. Read only from [`FreezeAge::alarming_age`] on.
    pub tables: Vec<OldTable>,
}

impl FreezeAge {
    /// The server stops a few million short of this.
    pub const LIMIT: u64 = 1 << 31;

    /// `threshold`, or if that is 0, a billion: more where vacuum is forced so late that this would be routine.
    pub fn alarming_age(&self, threshold: f64) -> u64 {
        let past_routine = self.forced_age + Self::LIMIT.saturating_sub(self.forced_age) / 4;
        if threshold > 0.0 {
            threshold as u64
        } else {
            past_routine.max(1_000_000_000)
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OldTable {
    pub schema: String,
    pub table: String,
    pub age: u64,
    /// Only its own session can vacuum it.
    pub is_temporary: bool,
    pub is_being_vacuumed: bool,
}

/// A sequence or an `AUTO_INCREMENT` counter, and the narrowest column that it feeds.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct IdCounter {
    pub taken: Moment,
    /// Empty on MySQL.
    pub database: String,
    /// `schema.table.column`, or the sequence if it feeds no column.
    pub object: String,
    pub column_type: Option<String>,
    pub sequence: Option<String>,
    /// The sequence's own bound is narrower than any column.
    pub is_bound_by_sequence: bool,
    pub used_ratio: f64,
    pub ids_left: u64,
}

impl IdCounter {
    /// Keeps the fullest few of `counters`, fullest first.
    pub fn keep_fullest(counters: &mut Vec<Self>) {
        counters.sort_by(|a, b| b.used_ratio.total_cmp(&a.used_ratio));
        counters.truncate(20);
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct TempFiles {
    pub taken: Moment,
    /// Largest first.
    pub by_session: Vec<Spill>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Spill {
    pub session: u64,
    pub bytes: u64,
    /// An index build or a table's rewrite, which sorts on disk by design.
    pub is_maintenance: bool,
}

/// A PostgreSQL index that a concurrent build or drop has left unfinished.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct InvalidIndex {
    pub table: TableName,
    pub name: String,
    pub is_unique: bool,
    /// Whether writes still keep it up to date.
    pub is_maintained: bool,
    /// `REINDEX CONCURRENTLY` made it, beside the index that it was to replace.
    pub is_reindex_leftover: bool,
}

impl InvalidIndex {
    /// Its build did not get through the table.
    pub fn may_have_met_duplicates(&self) -> bool {
        self.is_unique && !self.is_maintained
    }
}
