//! What a migration's preflight reads.

pub mod holders;
pub mod schema;
