//! Replicas and their sources.

mod appliers;
pub mod aurora;
pub mod binlog_end;
pub mod channels;
