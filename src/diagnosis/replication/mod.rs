//! Replicas and their sources.

pub mod aurora_readers;
pub mod commits_stalled;
pub mod replayed_locks;
