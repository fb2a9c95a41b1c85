//! Old row versions, the buffer pool and indexes.

pub mod auto_increments;
pub mod buffer_pool;
pub mod indexes;
pub mod key_columns;
pub mod read_views;
