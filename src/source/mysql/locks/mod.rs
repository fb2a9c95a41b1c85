//! Metadata locks, row locks and deadlocks.

pub mod deadlock_report;
pub mod deadlocks;
pub mod foreign_keys;
pub mod metadata_locks;
pub mod metadata_reader;
pub mod metadata_waits;
pub mod row_queues;
pub mod row_waits;
pub mod rules;
pub mod table_flushes;
