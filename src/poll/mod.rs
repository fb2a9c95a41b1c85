//! Moves samples from each target's source through its diagnoses, on a schedule or once.

mod aurora;
mod baseline_keeper;
mod exported;
mod fleet;
mod history;
mod journal;
mod once;
mod pollers;
mod recent;
mod recorder;
#[cfg(debug_assertions)]
mod sample_log;
mod slow_reads;
mod target_loop;

pub use self::fleet::Fleet;
pub use self::once::{look_at_everything, look_once};
pub use self::pollers::Pollers;
pub use self::recent::{Gauge, Points, Trends};
