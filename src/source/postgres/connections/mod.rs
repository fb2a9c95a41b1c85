//! Limits on connections, and time-outs.

pub mod retained_session_state;
pub mod settings;
