//! Whether a target answers, and what of it cannot be seen.

pub mod blind_spot;
pub mod target_down;
