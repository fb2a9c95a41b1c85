//! Samples that were recorded from real servers, replayed through the diagnoses. It needs no server.
//!
//! Each folder of `tests/fixtures/replay` holds a config, the fewest samples that open one finding, and the report
//! and `/metrics` that they must give. `tests/renew` writes them.

mod activity;
mod advice;
mod cut;
mod goldens;
mod load_spike;
mod recording;
