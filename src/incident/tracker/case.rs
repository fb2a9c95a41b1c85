//! One incident while it is open, or may yet come back.

use std::time::SystemTime;

use crate::incident::{
    Change, Incident, Outcome, Point, Recording, Timeline, new_id, seconds_between,
};
use crate::report::{Blame, Finding, Kind};

const MIN_SAVE_SECONDS: f64 = 1.0;
const MAX_SAVE_SECONDS: f64 = 60.0;

pub(super) struct Case {
    recording: Recording,
    saved: SystemTime,
    /// Whether the previous poll was worse than the worst, but with another culprit.
    is_challenged: bool,
}

impl From<Recording> for Case {
    fn from(recording: Recording) -> Self {
        Self {
            saved: recording.incident.last_seen,
            is_challenged: false,
            recording,
        }
    }
}

impl Case {
    pub fn open(finding: &Finding, point: &Point, recent: &Timeline) -> Self {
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
            peak_waiters: point.all_waiters(),
        };
        let mut timeline = recent.clone();
        timeline.note(point.at, Change::Opened, Some(&finding.summary));
        Self::from(Recording { incident, timeline })
    }

    pub fn finding_id(&self) -> &str {
        &self.recording.incident.finding_id
    }

    pub fn worst(&self) -> &Finding {
        &self.recording.incident.worst
    }

    pub fn ending(&self) -> Option<(SystemTime, Outcome)> {
        let incident = &self.recording.incident;
        incident.closed.zip(incident.outcome)
    }

    pub fn is_open(&self) -> bool {
        self.ending().is_none()
    }

    /// The finding is there, still or again. Returns the recording if it is due to be saved.
    pub fn see(
        &mut self,
        finding: &Finding,
        point: &Point,
        recent: &Timeline,
    ) -> Option<Recording> {
        let now = point.at;
        let is_worst = self.is_worst(finding);
        let Recording { incident, timeline } = &mut self.recording;
        let is_news = finding.level > incident.worst.level
            || (is_worst && first_culprit(finding) != first_culprit(&incident.worst));
        let change = match incident.outcome.take() {
            Some(Outcome::Resolved) => Some(Change::Returned),
            Some(Outcome::LostContact) => Some(Change::Resumed),
            None => is_news.then_some(Change::Worsened),
        };
        incident.closed = None;
        incident.last_seen = now;
        incident.episodes += u32::from(change == Some(Change::Returned));
        incident.peak_waiters = incident.peak_waiters.max(point.all_waiters());
        if is_worst {
            incident.worst_at = now;
            incident.worst = Finding {
                id: incident.worst.id.clone(),
                since: incident.worst.since,
                ..finding.clone()
            };
        }
        timeline.catch_up(recent, incident);
        if let Some(change) = change {
            timeline.note(now, change, Some(&finding.summary));
        }
        (change.is_some() || self.is_save_due(now)).then(|| self.save(now))
    }

    /// The finding is gone. `doubt` says why that may not be the end of it.
    pub fn close(&mut self, now: SystemTime, doubt: Option<&str>, recent: &Timeline) -> Recording {
        let Recording { incident, timeline } = &mut self.recording;
        let (closed, outcome, change) = match doubt {
            None => (now, Outcome::Resolved, Change::Cleared),
            Some(_) => (
                incident.last_seen,
                Outcome::LostContact,
                Change::LostContact,
            ),
        };
        (incident.closed, incident.outcome) = (Some(closed), Some(outcome));
        timeline.catch_up(recent, incident);
        timeline.note(now, change, doubt);
        self.save(now)
    }

    /// Closes it where the record ends, with a point that breaks the chart's line.
    pub fn abandon(&mut self, why: &str) -> Recording {
        let last_seen = self.recording.incident.last_seen;
        let just_after = last_seen.checked_add(std::time::Duration::from_millis(1));
        let gap = Timeline {
            points: just_after.map(Point::unseen).into_iter().collect(),
            ..Timeline::default()
        };
        self.close(last_seen, Some(why), &gap)
    }

    pub fn save(&mut self, now: SystemTime) -> Recording {
        self.saved = now;
        self.recording.clone()
    }

    /// Often while it is news, and seldom once it has stood for long.
    fn is_save_due(&self, now: SystemTime) -> bool {
        let latest_event = self.recording.timeline.events.last();
        let calm_seconds = latest_event.map_or(0.0, |event| seconds_between(event.at, now));
        let period_seconds = (calm_seconds / 10.0).clamp(MIN_SAVE_SECONDS, MAX_SAVE_SECONDS);
        // Polls jitter, and the clock may have been set back.
        seconds_between(self.saved, now).abs() >= 0.9 * period_seconds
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
