//! One incident while it is open, or may yet come back.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::SystemTime;

use crate::incident::snapshot::shorten_statements;
use crate::incident::timeline::Scope;
use crate::incident::{
    Change, Event, Incident, Observation, Outcome, Point, Recording, Snapshot, Timeline, Trouble,
    new_id, seconds_between, shifted,
};
use crate::report::{Blame, Finding, Kind, SessionKey};
use crate::sample::Collector;

const MIN_SAVE_SECONDS: f64 = 1.0;
const MAX_SAVE_SECONDS: f64 = 60.0;
const MAX_OBJECTS: usize = 200;
/// Where we time the waits ourselves, a finding takes a few polls to show again after contact was lost.
const SHOWS_AGAIN_SECONDS: f64 = 10.0;

pub(super) struct Case {
    recording: Recording,
    saved: SystemTime,
    /// Whether the previous poll was worse than the worst, but with another culprit.
    is_challenged: bool,
    /// Added to the clock's time, so that its own times keep their order and their distances when the clock steps.
    pub shift_seconds: f64,
    /// These three are as they were when it was last seen.
    root: Option<SessionKey>,
    scope: Scope,
    blind: Option<BTreeSet<Collector>>,
    /// Since when polls that could have seen it have not, after contact was lost.
    absent_since: Option<SystemTime>,
}

impl From<Recording> for Case {
    fn from(recording: Recording) -> Self {
        let incident = &recording.incident;
        let has_root = !incident.objects.is_empty() && incident.peak_waiters > Some(0);
        Self {
            saved: incident.last_seen,
            is_challenged: false,
            shift_seconds: 0.0,
            root: incident
                .worst
                .culprits
                .first()
                .filter(|_| has_root)
                .map(SessionKey::from),
            scope: Scope::default(),
            blind: None,
            absent_since: None,
            recording,
        }
    }
}

impl Case {
    /// It is empty until it has seen the trouble.
    pub fn open(Trouble { finding, point, .. }: &Trouble) -> Self {
        let incident = Incident {
            worst: Finding {
                id: new_id(point.at, &finding.id),
                ..finding.clone()
            },
            finding_id: finding.id.clone(),
            opened: point.at,
            worst_at: point.at,
            last_seen: point.at,
            closed: None,
            outcome: None,
            episodes: 1,
            peak_waiters: None,
            objects: Vec::new(),
            has_more_objects: false,
            occurrences: None,
            now: None,
        };
        Self::from(Recording {
            incident,
            timeline: Timeline::default(),
        })
    }

    pub fn finding_id(&self) -> &str {
        &self.recording.incident.finding_id
    }

    pub fn worst(&self) -> &Finding {
        &self.recording.incident.worst
    }

    /// How long ago it closed, and how.
    pub fn ending(&self, now: SystemTime) -> Option<(f64, Outcome)> {
        let incident = &self.recording.incident;
        Some((
            seconds_between(incident.closed?, shifted(now, self.shift_seconds)),
            incident.outcome?,
        ))
    }

    pub fn is_open(&self) -> bool {
        self.recording.incident.closed.is_none()
    }

    /// An event's finding counts anew each time that it opens, and so is another incident.
    pub fn has_finding_of(&self, trouble: &Trouble) -> bool {
        let worst = self.worst();
        trouble.finding_ids.iter().any(|id| id == self.finding_id())
            && (!worst.kind.is_event() || worst.since == trouble.finding.since)
    }

    pub fn has_root_of(&self, trouble: &Trouble) -> bool {
        self.worst().kind == trouble.finding.kind
            && self.root.is_some()
            && self.root == trouble.root
    }

    /// One that it rests on, and that could see when it was last seen.
    pub fn blinded_collector(&self, observation: &Observation) -> Option<Collector> {
        let rests_on = crate::diagnosis::of_kind(self.worst().kind).collectors;
        let mut newly_blind = observation.blind.difference(self.blind.as_ref()?).copied();
        newly_blind.find(|collector| rests_on.contains(collector))
    }

    /// The trouble is there, still or again. Returns the recording if it is due to be saved.
    pub fn see(
        &mut self,
        trouble: &Trouble,
        observation: &Observation,
        recent: &Timeline,
    ) -> Option<Recording> {
        let (finding, is_new) = (&trouble.finding, self.recording.timeline.events.is_empty());
        let is_event = finding.kind.is_event();
        if is_event && !is_new && trouble.occurred.is_none() {
            return None;
        }
        let now = self.own_time(trouble.point.at);
        let is_worst = is_event || self.is_worst(finding);
        let had_ended = self
            .absent_since
            .take()
            .is_some_and(|since| seconds_between(since, now) > SHOWS_AGAIN_SECONDS)
            || self
                .root
                .as_ref()
                .zip(trouble.root.as_ref())
                .is_some_and(|(then, now)| then != now);
        let incident = &mut self.recording.incident;
        let is_news = finding.level > incident.worst.level
            || (is_worst && first_culprit(finding) != first_culprit(&incident.worst));
        let change = match incident.outcome {
            _ if is_event => Some(Change::Occurred),
            _ if is_new => Some(Change::Opened),
            Some(Outcome::LostContact) if !had_ended => Some(Change::Resumed),
            Some(_) => Some(Change::Returned),
            None => is_news.then_some(Change::Worsened),
        };
        // An event is over as soon as it is known.
        (incident.closed, incident.outcome) = is_event.then_some((now, Outcome::Resolved)).unzip();
        incident.last_seen = now;
        incident.episodes += u32::from(change == Some(Change::Returned));
        incident.peak_waiters = incident.peak_waiters.max(trouble.point.waiters.total());
        if !trouble.finding_ids.contains(&incident.finding_id) {
            incident.finding_id.clone_from(&finding.id);
        }
        for object in &trouble.objects {
            if !incident.objects.contains(object) {
                incident.objects.push(object.clone());
            }
        }
        incident.has_more_objects |= incident.objects.len() > MAX_OBJECTS;
        incident.objects.truncate(MAX_OBJECTS);
        if is_worst {
            incident.worst_at = now;
            incident.worst = Finding {
                id: incident.worst.id.clone(),
                since: incident.worst.since,
                ..finding.clone()
            };
        }
        let mut event = change.map(|change| Event::new(now, change, Some(&finding.summary)));
        if let Some((event, occurred)) = event.as_mut().zip(trouble.occurred.as_ref()) {
            incident.occurrences = Some(
                occurred
                    .count
                    .saturating_add(incident.occurrences.unwrap_or(0)),
            );
            (event.parties, event.victim) = (finding.culprits.clone(), occurred.victim.clone());
            event.parties.iter_mut().for_each(shorten_statements);
        }
        (self.root, self.scope) = (trouble.root.clone(), trouble.scope.clone());
        self.blind = Some(observation.blind.clone());
        self.extend(
            recent,
            trouble.point.clone(),
            Some(Arc::clone(&trouble.snapshot)),
        );
        let is_due = event.is_some() || self.is_save_due(now);
        event
            .into_iter()
            .for_each(|event| self.recording.timeline.note(event));
        is_due.then(|| self.save(now))
    }

    /// The trouble is gone, which need not be the end of it.
    pub fn close(
        &mut self,
        observation: &Observation,
        is_resolved: bool,
        remark: Option<&str>,
        recent: &Timeline,
    ) -> Recording {
        let whole = &observation.point;
        let now = self.own_time(whole.at);
        let point = match is_resolved {
            true => whole.counting(&self.scope, []),
            false => Point {
                up: whole.up,
                connections_used: whole.connections_used,
                ..Point::unseen(whole.at)
            },
        };
        let seen = observation.snapshot.as_ref().filter(|_| is_resolved);
        let empty =
            seen.map(|whole| Arc::new(Snapshot::above(whole.at, &whole.locks, |_, _, _| false)));
        self.extend(recent, point, empty);
        self.end(now, is_resolved, remark)
    }

    /// It is closed, and this poll does not have it either.
    pub fn miss(&mut self, observation: &Observation) {
        if observation.point.up && self.blinded_collector(observation).is_none() {
            self.absent_since
                .get_or_insert(shifted(observation.point.at, self.shift_seconds));
        }
    }

    /// Closes it where the record ends, with a point that breaks the chart's line.
    pub fn abandon(&mut self, why: &str) -> Recording {
        let Recording { incident, timeline } = &mut self.recording;
        let last_seen = incident.last_seen;
        let gap = Timeline {
            points: vec![Point::unseen(shifted(last_seen, 0.001))],
            ..Timeline::default()
        };
        timeline.catch_up(&gap, incident);
        self.end(last_seen, false, Some(why))
    }

    fn end(&mut self, now: SystemTime, is_resolved: bool, remark: Option<&str>) -> Recording {
        let Recording { incident, timeline } = &mut self.recording;
        let (closed, outcome, change) = match is_resolved {
            true => (now, Outcome::Resolved, Change::Cleared),
            false => (
                incident.last_seen,
                Outcome::LostContact,
                Change::LostContact,
            ),
        };
        (incident.closed, incident.outcome) = (Some(closed), Some(outcome));
        timeline.note(Event::new(now, change, remark));
        self.save(now)
    }

    /// Adds a poll, and its part of those that it has missed.
    fn extend(&mut self, recent: &Timeline, point: Point, snapshot: Option<Arc<Snapshot>>) {
        let Recording { incident, timeline } = &mut self.recording;
        let end = timeline
            .points
            .last()
            .map(|last| shifted(last.at, -self.shift_seconds));
        let mut news = recent.part(&self.scope, end, point.at);
        news.points.push(point);
        news.snapshots.extend(snapshot);
        news.shift(self.shift_seconds);
        timeline.catch_up(&news, incident);
    }

    /// Never before its latest, even if the clock was set back while no daemon ran.
    fn own_time(&mut self, clock: SystemTime) -> SystemTime {
        let latest = self.recording.timeline.points.last().map(|point| point.at);
        let behind_seconds = latest.map_or(0.0, |latest| {
            seconds_between(shifted(clock, self.shift_seconds), latest)
        });
        if behind_seconds > 0.0 {
            self.shift_seconds += behind_seconds + 0.001;
        }
        shifted(clock, self.shift_seconds)
    }

    fn save(&mut self, now: SystemTime) -> Recording {
        self.saved = now;
        self.recording.clone()
    }

    /// Often while it is news, and seldom once it has stood for long.
    fn is_save_due(&self, now: SystemTime) -> bool {
        let latest_event = self.recording.timeline.events.last();
        let calm_seconds = latest_event.map_or(0.0, |event| seconds_between(event.at, now));
        let period_seconds = (calm_seconds / 10.0).clamp(MIN_SAVE_SECONDS, MAX_SAVE_SECONDS);
        // Polls jitter.
        seconds_between(self.saved, now) >= 0.9 * period_seconds
    }

    /// While a queue drains, its members take turns as the root. So that the last poll does not blame one of
    /// them, another culprit takes over only at the second poll in a row that is worse.
    fn is_worst(&mut self, finding: &Finding) -> bool {
        let was_challenged = std::mem::take(&mut self.is_challenged);
        let worst = &self.recording.incident.worst;
        // An outage's first error is its cause; the later ones tell of its recovery.
        if finding.kind == Kind::TargetDown {
            return false;
        }
        if finding.level != worst.level {
            return finding.level > worst.level;
        }
        if first_culprit(worst).is_none_or(|id| Some(id) == first_culprit(finding)) {
            return extent(finding) >= extent(worst);
        }
        self.is_challenged = extent(finding) > extent(worst);
        self.is_challenged && was_challenged
    }
}

fn first_culprit(finding: &Finding) -> Option<&str> {
    Some(&finding.culprits.first()?.id)
}

/// How many are stuck, then how old the culprit's transaction is.
fn extent(finding: &Finding) -> (Option<usize>, Option<f64>) {
    (
        finding
            .evidence
            .read()
            .and_then(|blame: Blame| blame.waiters),
        (finding.culprits.first()).and_then(|culprit| culprit.transaction_seconds),
    )
}
