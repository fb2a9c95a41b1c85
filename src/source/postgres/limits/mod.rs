//! Transaction ids and sequences.

pub mod freeze_ages;
pub mod sequences;
