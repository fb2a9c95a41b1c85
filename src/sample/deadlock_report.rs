//! A server's account of its latest deadlock. It holds no row data.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::sql_text::StatementText;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DeadlockReport {
    /// Differs between two deadlocks, and is equal for one that is read twice.
    pub fingerprint: u64,
    /// In the server's order. MySQL 5.7 lists two, however long the cycle.
    pub parties: Vec<Party>,
}

impl DeadlockReport {
    /// The party that the server rolled back.
    pub fn victim(&self) -> Option<&Party> {
        self.parties.iter().find(|party| party.rolled_back)
    }
}

/// One transaction of the cycle.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Party {
    pub connection_id: Option<u64>,
    pub user: Option<String>,
    pub host: Option<String>,
    /// The one that waited. Those that took its locks are not reported.
    pub statement: Option<StatementText>,
    pub active_seconds: Option<u64>,
    pub rows_changed: u64,
    pub rolled_back: bool,
    /// Only locks that bear on the cycle. MySQL 5.7 lists none for the first party.
    pub holds: Vec<ReportedLock>,
    pub waits_for: Option<ReportedLock>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReportedLock {
    /// `schema.table`.
    pub table: String,
    /// `None` for a lock on the whole table.
    pub index: Option<String>,
    pub mode: ReportedMode,
    pub scope: ReportedScope,
    pub records: Vec<RecordAddress>,
}

impl ReportedLock {
    pub fn shares_a_record_with(&self, other: &Self) -> bool {
        self.records
            .iter()
            .any(|record| other.records.contains(record))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum ReportedMode {
    Shared,
    Exclusive,
    IntentionShared,
    IntentionExclusive,
    AutoIncrement,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum ReportedScope {
    Table,
    Record,
    /// The space before a record, or after the last one.
    Gap,
    /// A record and the gap before it.
    NextKey,
    /// Leave to insert into a gap.
    InsertIntention,
}

/// Where a record is stored, which tells records apart without their contents.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RecordAddress {
    pub space: u64,
    pub page: u64,
    pub slot: u64,
}

impl fmt::Display for ReportedLock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mode = match self.mode {
            ReportedMode::Shared => "shared",
            ReportedMode::Exclusive => "exclusive",
            ReportedMode::IntentionShared => "intention-shared",
            ReportedMode::IntentionExclusive => "intention-exclusive",
            ReportedMode::AutoIncrement => "auto-increment",
        };
        match self.scope {
            ReportedScope::Table => write!(f, "{mode} table lock"),
            ReportedScope::Record => write!(f, "{mode} row lock"),
            ReportedScope::Gap => write!(f, "{mode} gap lock"),
            ReportedScope::NextKey => write!(f, "{mode} next-key lock"),
            ReportedScope::InsertIntention => write!(f, "insert-intention lock"),
        }?;
        write!(f, " on {}", self.table)?;
        match &self.index {
            Some(index) => write!(f, ", index {index}"),
            None => Ok(()),
        }
    }
}
