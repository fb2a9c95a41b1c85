//! What the sessions are doing: for their history, for counters, and for `load_spike`.

mod active_sessions;
mod counters;
pub mod load_spike;
mod statement_keys;

pub use self::active_sessions::Sampler;
