//! What holds vacuum back, and indexes.

pub mod horizon;
pub mod indexes;
