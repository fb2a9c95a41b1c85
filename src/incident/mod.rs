//! Findings of level warning or worse, kept with what went on around them. Nothing here does I/O.
//!
//! Each report is cut down to an [`Observation`]; a [`Tracker`] turns a target's observations into
//! [`Recording`]s for the store.

mod filter;
mod markdown;
mod observation;
mod post_mortem;

mod snapshot;
mod timeline;
mod tracker;
mod waiters;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::{SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

pub use self::filter::{Filter, parse_kind, parse_limit, parse_time};
pub use self::observation::Observation;
pub use self::post_mortem::post_mortem;
pub use self::snapshot::Snapshot;
pub use self::timeline::{Change, Event, Point, Timeline};
pub use self::tracker::{RESUMES_WITHIN, Tracker};
pub use self::waiters::Waiters;
use crate::names::named_enum;
use crate::report::Finding;

/// Stored as JSON, so a field that is added here or below needs a default.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Incident {
    /// The finding at its worst, under the incident's id. It is stored without actions, since they name
    /// session ids, and servers reuse those.
    #[serde(flatten)]
    pub worst: Finding,
    pub finding_id: String,
    #[serde(with = "humantime_serde")]
    pub opened: SystemTime,
    #[serde(with = "humantime_serde")]
    pub worst_at: SystemTime,
    #[serde(with = "humantime_serde")]
    pub last_seen: SystemTime,
    #[serde(with = "humantime_serde")]
    pub closed: Option<SystemTime>,
    pub outcome: Option<Outcome>,
    /// Above 1 if the finding cleared and came back.
    pub episodes: u32,
    /// Sessions that waited for any lock on the target.
    pub peak_waiters: usize,
}

named_enum! {
    pub enum Outcome {
        /// A poll that could have seen the finding did not.
        Resolved,
        /// Its end was not seen.
        LostContact,
    }
}

impl Incident {
    pub fn id(&self) -> &str {
        &self.worst.id
    }

    /// So far, if it is open.
    pub fn seconds(&self) -> f64 {
        seconds_between(self.opened, self.closed.unwrap_or(self.last_seen))
    }

    pub fn state(&self) -> &'static str {
        match self.outcome {
            None => "open",
            Some(Outcome::Resolved) => "resolved",
            Some(Outcome::LostContact) => "lost contact",
        }
    }
}

/// The body of `/api/v1/incidents/ID`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Recording {
    #[serde(flatten)]
    pub incident: Incident,
    pub timeline: Timeline,
}

/// The body of `/api/v1/incidents`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Page {
    /// Newest first.
    pub incidents: Vec<Incident>,
    /// The next page's [`Filter::before`].
    pub next: Option<String>,
}

/// `20260314-092653-3fa9c1d2`. Ids sort by time, and need no counter that daemons would have to share.
fn new_id(opened: SystemTime, finding_id: &str) -> String {
    let mut hasher = DefaultHasher::new();
    (opened, finding_id).hash(&mut hasher);
    format!("{}-{:08x}", id_prefix(opened), hasher.finish() >> 32)
}

/// How the ids of incidents that opened in that second begin.
pub fn id_prefix(time: SystemTime) -> String {
    utc(time).replace(['-', ':'], "").replace(' ', "-")
}

/// `2026-03-14 09:26:53`.
pub fn utc(time: SystemTime) -> String {
    let text = humantime::format_rfc3339_seconds(time.max(UNIX_EPOCH)).to_string();
    text.trim_end_matches('Z').replace('T', " ")
}

/// Negative if `to` is the earlier.
fn seconds_between(from: SystemTime, to: SystemTime) -> f64 {
    match to.duration_since(from) {
        Ok(span) => span.as_secs_f64(),
        Err(backwards) => -backwards.duration().as_secs_f64(),
    }
}
