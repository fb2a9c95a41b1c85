//! Limits on connections, and time-outs.

pub mod settings;
