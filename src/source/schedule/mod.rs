//! When each read runs.

pub mod background_lookup;
pub mod old_transactions;
pub mod pace;
pub mod replication_pace;
pub mod slow_scheduler;
