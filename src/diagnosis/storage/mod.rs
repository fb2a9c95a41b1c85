//! Purge, vacuum, the buffer pool and indexes.

pub mod hit_ratio;
pub mod purge_blocked;
#[cfg(test)]
mod tests;
pub mod thrashing;
pub mod unused_index;
pub mod vacuum_blocked;
