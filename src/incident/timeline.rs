//! What went on around an incident. However long that lasts, a timeline grows coarser and not larger.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

use super::{Incident, Observation, Snapshot, Waiters, shifted};
use crate::human;
use crate::report::{Queue, Session};

pub(super) const LEAD_IN: Duration = Duration::from_secs(60);
pub(super) const MAX_POINTS: usize = 360;
pub(super) const MAX_SNAPSHOTS: usize = 12;
pub(super) const MAX_EVENTS: usize = 50;

/// Each list has its oldest first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Timeline {
    pub points: Vec<Point>,
    pub snapshots: Vec<Arc<Snapshot>>,
    pub events: Vec<Event>,
    /// From the middle of `events`.
    pub events_left_out: usize,
}

/// One poll in numbers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Point {
    #[serde(with = "humantime_serde")]
    pub at: SystemTime,
    pub up: bool,
    pub waiters: Waiters,
    pub longest_wait_seconds: f64,
    pub connections_used: Option<u64>,
    /// Only in the timeline of a whole target, from which each incident takes its own.
    #[serde(skip)]
    pub queues: Vec<QueueLength>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct QueueLength {
    pub queue: Queue,
    pub waiters: u32,
    pub longest_wait_seconds: f64,
}

/// Which part of its target an incident is about.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    pub queues: BTreeSet<Queue>,
    pub sessions: BTreeSet<CompactString>,
}

impl Point {
    /// This point of a whole target, with only these waiters.
    pub(super) fn counting<'a>(
        &self,
        scope: &Scope,
        queues: impl IntoIterator<Item = &'a QueueLength>,
    ) -> Self {
        let mut own = Self {
            queues: Vec::new(),
            ..*self
        };
        own.waiters.commit = (self.up && scope.queues.contains(&Queue::Commit)).then_some(0);
        for length in queues {
            own.waiters.add(&length.queue, length.waiters);
            own.longest_wait_seconds =
                human::to_milliseconds(length.longest_wait_seconds).max(own.longest_wait_seconds);
        }
        own
    }

    pub fn all_waiters(&self) -> usize {
        self.waiters.total().unwrap_or(0)
    }

    pub(super) fn unseen(at: SystemTime) -> Self {
        Self {
            at,
            up: false,
            waiters: Waiters::default(),
            longest_wait_seconds: 0.0,
            connections_used: None,
            queues: Vec::new(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Event {
    #[serde(with = "humantime_serde")]
    pub at: SystemTime,
    pub change: Change,
    pub summary: Option<String>,
    /// Those of a deadlock, as they were in it.
    #[serde(default)]
    pub parties: Vec<Session>,
    /// The id of the party that was rolled back.
    pub victim: Option<String>,
}

impl Event {
    /// What became of one of its parties.
    pub fn fate(&self, party: &Session) -> &'static str {
        match self.victim.as_deref() {
            Some(victim) if party.id == victim => "was the victim, and was rolled back",
            Some(_) => "went on",
            None => "took part",
        }
    }

    pub(super) fn new(at: SystemTime, change: Change, summary: Option<&str>) -> Self {
        Self {
            at,
            change,
            summary: summary.map(str::to_owned),
            parties: Vec::new(),
            victim: None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "lowercase")]
pub enum Change {
    Opened,
    /// Its level rose, or another culprit took over.
    Worsened,
    Cleared,
    /// After it had cleared.
    Returned,
    #[strum(serialize = "lost contact")]
    LostContact,
    /// After contact was lost.
    Resumed,
    /// An event, such as a deadlock.
    Occurred,
}

impl Timeline {
    /// The latest that is not after `at`.
    pub fn snapshot_at(&self, at: SystemTime) -> Option<&Snapshot> {
        let snapshot = self.snapshots.iter().rfind(|snapshot| snapshot.at <= at)?;
        Some(snapshot)
    }

    /// For the timeline that is kept of every target in case an incident opens.
    pub(super) fn roll(&mut self, observation: &Observation) {
        let now = observation.point.at;
        let is_recent = |at| now.duration_since(at).is_ok_and(|age| age <= LEAD_IN);
        self.points.retain(|point| is_recent(point.at));
        self.snapshots.retain(|snapshot| is_recent(snapshot.at));
        self.add_point(&observation.point, MAX_POINTS / 3, 0);
        if let Some(snapshot) = &observation.snapshot {
            self.add_snapshot(snapshot, MAX_SNAPSHOTS / 3, &[]);
        }
    }

    /// Follows a step of the clock.
    pub(super) fn shift(&mut self, seconds: f64) {
        for point in &mut self.points {
            point.at = shifted(point.at, seconds);
        }
        for snapshot in &mut self.snapshots {
            Arc::make_mut(snapshot).at = shifted(snapshot.at, seconds);
        }
    }

    /// Of a whole target's timeline, what lies within `scope` and strictly between the two times.
    pub(super) fn part(
        &self,
        scope: &Scope,
        after: Option<SystemTime>,
        before: SystemTime,
    ) -> Self {
        let is_within = |at| Some(at) > after && at < before;
        let point = |whole: &Point| {
            whole.counting(
                scope,
                whole
                    .queues
                    .iter()
                    .filter(|one| scope.queues.contains(&one.queue)),
            )
        };
        let snapshot = |whole: &Arc<Snapshot>| {
            Arc::new(Snapshot::above(
                whole.at,
                &whole.locks,
                |id, layer, object| {
                    scope.sessions.contains(id)
                        && scope.queues.contains(&Queue::Lock(layer, object.into()))
                },
            ))
        };
        Self {
            points: self
                .points
                .iter()
                .filter(|one| is_within(one.at))
                .map(point)
                .collect(),
            snapshots: self
                .snapshots
                .iter()
                .filter(|one| is_within(one.at))
                .map(snapshot)
                .collect(),
            ..Self::default()
        }
    }

    /// Adds what `recent` has seen since this timeline's end.
    pub(super) fn catch_up(&mut self, recent: &Self, incident: &Incident) {
        let end = self.points.last().map(|point| point.at);
        for point in recent.points.iter().filter(|point| Some(point.at) > end) {
            let lead_in = (self.points).partition_point(|point| point.at < incident.opened);
            self.add_point(point, MAX_POINTS, lead_in.min(MAX_POINTS / 3));
        }
        let pinned = [incident.opened, incident.worst_at];
        for snapshot in (recent.snapshots.iter()).filter(|snapshot| Some(snapshot.at) > end) {
            self.add_snapshot(snapshot, MAX_SNAPSHOTS, &pinned);
        }
    }

    pub(super) fn note(&mut self, event: Event) {
        self.events.push(event);
        if self.events.len() > MAX_EVENTS {
            self.events.remove(MAX_EVENTS / 2);
            self.events_left_out += 1;
        }
    }

    /// Where points are densest, the lower of two neighbours goes, so peaks stay. So do the first `spared`.
    pub(super) fn add_point(&mut self, point: &Point, max: usize, spared: usize) {
        self.points.push(point.clone());
        if self.points.len() <= max {
            return;
        }
        let weight = |point: &Point| {
            let queued: u32 = point.queues.iter().map(|length| length.waiters).sum();
            (
                point.all_waiters(),
                queued,
                !point.up,
                point.connections_used,
            )
        };
        let candidates = self.points.array_windows().enumerate().skip(spared);
        let densest = candidates.min_by_key(|(_, [first, _, _, last])| span(first.at, last.at));
        if let Some((start, [_, left, right, _])) = densest {
            let lower = if weight(left) < weight(right) { 1 } else { 2 };
            self.points.remove(start + lower);
        }
    }

    /// A run of like graphs is kept as its first and its latest.
    fn add_snapshot(&mut self, snapshot: &Arc<Snapshot>, max: usize, pinned: &[SystemTime]) {
        if snapshot.is_empty() && self.snapshots.last().is_none_or(|last| last.is_empty()) {
            return;
        }
        if let [.., earlier, last] = self.snapshots.as_slice()
            && earlier.has_shape_of(last)
            && last.has_shape_of(snapshot)
            && !pinned.contains(&last.at)
        {
            self.snapshots.pop();
        }
        self.snapshots.push(Arc::clone(snapshot));
        if self.snapshots.len() <= max {
            return;
        }
        let densest = (self.snapshots.array_windows().enumerate())
            .filter(|(_, [_, middle, _])| !pinned.contains(&middle.at))
            .min_by_key(|(_, [first, _, last])| span(first.at, last.at));
        if let Some((start, _)) = densest {
            self.snapshots.remove(start + 1);
        }
    }
}

fn span(from: SystemTime, to: SystemTime) -> Duration {
    to.duration_since(from).unwrap_or_default()
}
