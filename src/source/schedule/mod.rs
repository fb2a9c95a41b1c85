//! When each read runs.

pub mod background_lookup;
pub mod known_waits;
pub mod lock_memory;
pub mod lock_pace;
pub mod old_transactions;
pub mod pace;
pub mod replication_pace;
pub mod slow_scheduler;
