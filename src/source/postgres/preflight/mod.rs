//! What a migration's preflight reads.

mod check_tree;
mod dependencies;
pub mod holders;
pub mod schema;
