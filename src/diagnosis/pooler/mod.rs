//! PgBouncer, and the backends that it holds.

pub mod backends;
pub mod budget;
pub mod queue;
pub mod session_state;
