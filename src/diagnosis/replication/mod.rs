//! Replicas and their sources.

pub mod aurora_readers;
