//! What a migration's preflight reads.

pub mod dictionary;
pub mod holders;
mod information_schema;
pub mod schema;
mod stored_column;
