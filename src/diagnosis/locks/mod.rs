//! Who waits for whom, and deadlocks.

pub mod blocking_ddl;
pub mod cycle;
pub mod deadlock;
pub mod deadlock_cause;
pub mod measures;
pub mod metadata_deadlock;
pub mod metadata_deadlock_risk;
pub mod queue;
mod queue_advice;
pub mod retry_clock;
pub mod stuck;
pub mod wait_clock;
pub mod wait_graph;
pub mod wide_lock;
