//! Findings of level warning or worse, kept with what went on around them. Nothing here does I/O.
//!
//! Each report is cut down to an [`Observation`]; a [`Tracker`] turns a target's observations into
//! [`Recording`]s for the store.

mod filter;
pub(crate) mod markdown;
mod observation;
mod post_mortem;
mod snapshot;
mod timeline;
mod tracker;
mod waiters;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

pub use self::filter::{
    Filter, Parameters, parse_id, parse_kind, parse_limit, parse_time, parse_until, unknown_target,
};
pub use self::observation::{Observation, Trouble};
pub use self::post_mortem::post_mortem;
pub use self::snapshot::Snapshot;
pub use self::timeline::{Change, Event, Point, Timeline};
pub use self::tracker::{RESUMES_WITHIN, Tracker};
pub use self::waiters::Waiters;
use crate::human::utc;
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
    /// The most of its own sessions that waited at once, if that could be seen.
    pub peak_waiters: Option<usize>,
    /// All that its root held others up on.
    #[serde(default)]
    pub objects: Vec<String>,
    #[serde(default)]
    pub has_more_objects: bool,
    /// For an event: how often it happened.
    pub occurrences: Option<u64>,
    /// While it is open, the daemon fills in the finding of its latest poll.
    pub now: Option<Finding>,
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

    /// From its opening to its end, or to when it was last seen.
    pub fn span(&self) -> (SystemTime, SystemTime) {
        (self.opened, self.closed.unwrap_or(self.last_seen))
    }

    /// So far, if it is open.
    pub fn seconds(&self) -> f64 {
        seconds_between(self.opened, self.closed.unwrap_or(self.last_seen))
    }

    /// `None` unless there are several.
    pub fn all_objects(&self) -> Option<String> {
        let more = if self.has_more_objects {
            " and more"
        } else {
            ""
        };
        (self.objects.len() > 1).then(|| self.objects.join(", ") + more)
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

fn shifted(time: SystemTime, seconds: f64) -> SystemTime {
    let span = Duration::try_from_secs_f64(seconds.abs()).unwrap_or_default();
    let moved = if seconds < 0.0 {
        time.checked_sub(span)
    } else {
        time.checked_add(span)
    };
    moved.unwrap_or(time)
}

/// Negative if `to` is the earlier.
fn seconds_between(from: SystemTime, to: SystemTime) -> f64 {
    match to.duration_since(from) {
        Ok(span) => span.as_secs_f64(),
        Err(backwards) => -backwards.duration().as_secs_f64(),
    }
}
