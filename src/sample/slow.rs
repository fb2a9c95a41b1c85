//! The latest results of the slow reads.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{
    Account, Archiver, AuroraCluster, BinlogEnd, Coverage, DeadRows, FreezeAge, IdCounter,
    IndexedTable, InvalidIndex, RetainedSessionState, ServerSettings, Statements,
    StatementsToInspect, TableName, TempFiles,
};

/// Shared by every sample until the next slow read; large parts go behind an `Arc`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SlowSample {
    pub coverage: Coverage,
    pub aurora: Option<AuroraCluster>,
    /// By connection id, for InnoDB transactions that write. Read only while the history list is long.
    pub has_read_view: BTreeMap<u64, bool>,
    /// Most first. Read only while the xmin horizon is old.
    pub dead_rows: Vec<DeadRows>,
    pub read_latency_seconds: Option<f64>,
    /// The tables with the largest secondary indexes.
    #[serde(with = "as_pairs")]
    pub indexes: Arc<BTreeMap<TableName, IndexedTable>>,
    pub invalid_indexes: Vec<InvalidIndex>,
    pub archiver: Option<Archiver>,
    /// Read only for a target that has a `cluster`.
    pub binlog_end: Option<BinlogEnd>,
    pub freeze_ages: Vec<FreezeAge>,
    /// The fullest first.
    pub id_counters: Vec<IdCounter>,
    pub temp_files: Option<TempFiles>,
    pub accounts: Option<Arc<[Account]>>,
    pub settings: Option<Arc<ServerSettings>>,
    pub retained_state: Arc<[RetainedSessionState]>,
    pub statements: Option<Arc<Statements>>,
    /// What this round of reads was asked to look at closely.
    pub to_inspect: StatementsToInspect,
}

/// JSON has no keys but strings.
mod as_pairs {
    use super::{Arc, BTreeMap, Deserialize, IndexedTable, TableName};

    type Tables = Arc<BTreeMap<TableName, IndexedTable>>;

    pub fn serialize<S: serde::Serializer>(tables: &Tables, to: S) -> Result<S::Ok, S::Error> {
        to.collect_seq(tables.iter())
    }

    pub fn deserialize<'a, D: serde::Deserializer<'a>>(from: D) -> Result<Tables, D::Error> {
        Vec::deserialize(from).map(|pairs| Arc::new(pairs.into_iter().collect()))
    }
}
