//! Replicas and their sources.

mod appliers;
pub mod binlog_end;
pub mod channels;
