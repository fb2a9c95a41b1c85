//! Purge, vacuum, the buffer pool and indexes.

pub mod hit_ratio;
pub mod invalid_index;
pub mod purge_blocked;
pub mod temp_spill;
#[cfg(test)]
mod tests;
pub mod thrashing;
pub mod unused_index;
pub mod vacuum_blocked;
