//! What a migration's preflight reads.

pub mod dictionary;
pub mod holders;
pub mod schema;
