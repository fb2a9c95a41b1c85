//! All that a diagnosis may look at.

use std::sync::Arc;

use super::advice::Advisor;
use super::cluster::Member;
use super::connections::applications::Applications;
use super::locks::wait_graph::WaitGraph;
use super::statements::StatementWatch;
use crate::config::Target;
use crate::config::thresholds::LOCK_WAIT;
use crate::report::{self, Evidence, Finding, Kind, Level, Measures, Report, SessionKey};
use crate::sample::{Engine, Moment, Sample, Session, SessionId};

/// A finding lists no more culprits than this.
pub const MAX_CULPRITS: usize = 25;

pub struct Context<'a> {
    pub target: &'a Target,
    pub sample: &'a Sample,
    /// The poll just before, if it answered and was of the same server.
    pub previous: Option<&'a Sample>,
    pub graph: &'a WaitGraph<'a>,
    pub applications: &'a Applications<'a>,
    pub measures: &'a Measures,
    pub(super) statements: &'a StatementWatch,
    /// The latest reports of the other targets in the same `cluster`.
    pub peers: &'a [Arc<Report>],
}

impl Context<'_> {
    /// A finding to fill in. `key` tells it from others of its kind, and stays the same while it lasts.
    pub fn finding(&self, kind: Kind, level: Level, key: &str) -> Finding {
        blank_finding(self.target, self.sample.taken, kind, level, key)
    }

    pub fn shown(&self, session: &Session) -> report::Session {
        let wait_seconds = self.graph.waiter(&session.id).map(|waiter| waiter.seconds);
        report::Session::new(self.target, session, wait_seconds)
    }

    pub fn culprits<'s>(
        &self,
        sessions: impl IntoIterator<Item = &'s Session>,
    ) -> Vec<report::Session> {
        let first = sessions.into_iter().take(MAX_CULPRITS);
        first.map(|session| self.shown(session)).collect()
    }

    pub fn key(&self, id: &SessionId) -> SessionKey {
        SessionKey::new(&self.target.name, id)
    }

    pub fn advisor(&self) -> Advisor<'_> {
        Member::own(self).advisor()
    }

    /// The previous poll's, if any, and this one's.
    pub fn samples(&self) -> impl DoubleEndedIterator<Item = &Sample> {
        self.previous.into_iter().chain([self.sample])
    }

    pub fn engine(&self) -> Engine {
        self.sample.server.flavor.engine()
    }

    pub fn elapsed_seconds(&self) -> Option<f64> {
        self.previous
            .map(|previous| self.sample.taken.seconds_since(previous.taken))
    }

    pub fn lock_wait_seconds(&self) -> f64 {
        self.target.thresholds.get(LOCK_WAIT)
    }
}

pub fn blank_finding(target: &Target, now: Moment, kind: Kind, level: Level, key: &str) -> Finding {
    let separator = if key.is_empty() { "" } else { ":" };
    Finding {
        id: [&target.name, ":", kind.into(), separator, key].concat(),
        target: target.name.clone(),
        kind,
        cause: None,
        level,
        symptom_of: None,
        since: now.wall,
        summary: String::new(),
        object: None,
        culprits: Vec::new(),
        evidence: Evidence::none(),
        remedy: String::new(),
        actions: Vec::new(),
        involvement: Default::default(),
    }
}
