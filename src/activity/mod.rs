//! The history of active sessions: what ran, and what it waited for, at any time in the last weeks.
//!
//! [`History::record`] adds each report's sessions to [`counts`] in memory. Every few seconds those go to a
//! [`file`] of their own as a [`block`], and are later rolled up into minutes and hours. A [`Request`] is answered by
//! adding up the blocks that cover its span.

mod answer;
mod block;
mod counts;
mod file;
mod history;
mod incident;
mod peaks;
mod request;
mod resolution;
mod sums;

use std::time::{Duration, SystemTime, UNIX_EPOCH};

pub use self::answer::{Activity, Group, Point};
pub use self::block::Block;
pub use self::history::History;
pub use self::incident::WhatRan;
pub use self::request::{Comparison, Request};
use crate::names::named_enum;

named_enum! {
    /// What sessions are grouped and filtered by. Stored blocks have them in this order.
    #[derive(Default, strum::EnumCount)]
    pub enum Dimension {
        #[default]
        Statement,
        Wait,
        Application,
        User,
        Database,
        Host,
        RootBlocker,
        Class,
    }
}

const DIMENSIONS: usize = <Dimension as strum::EnumCount>::COUNT;

/// The root blocker of a session that waits for no lock.
const NOT_BLOCKED: &str = "";

const HOUR: i64 = 3600;
const DAY: i64 = 24 * HOUR;

fn time_of(unix_seconds: i64) -> SystemTime {
    UNIX_EPOCH + Duration::from_secs(unix_seconds.max(0).unsigned_abs())
}

fn floor(second: i64, unit: i64) -> i64 {
    second - second.rem_euclid(unit)
}

fn ceil(second: i64, unit: i64) -> i64 {
    floor(second + unit - 1, unit)
}
