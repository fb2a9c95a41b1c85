//! Client connections by the application that holds them.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::diagnosis::Context;
use crate::report::{ApplicationConnections, Client, Measures};
use crate::sample::{Collector, Sample, Session, SessionState};

/// A report lists no more applications than this, and nothing follows more of them over time.
pub const MAX_APPLICATIONS: usize = 200;

/// Many drivers send no name, so the user is part of an application's identity.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Application {
    pub name: String,
    pub user: String,
}

impl Application {
    pub fn who(&self) -> String {
        if self.name.is_empty() {
            format!("user {}", self.user)
        } else {
            self.name.clone()
        }
    }

    /// For a finding's id.
    pub fn key(&self) -> String {
        let client = Client::new("", &self.user, &self.name);
        client.key().trim_start_matches(':').to_owned()
    }
}

pub struct Holding<'a> {
    pub application: Application,
    pub sessions: Vec<&'a Session>,
}

impl<'a> Holding<'a> {
    pub fn count(&self, wanted: impl Fn(&Session) -> bool) -> u64 {
        self.sessions.iter().filter(|one| wanted(one)).count() as u64
    }

    pub fn by_state(&self) -> ApplicationConnections {
        let count = |state| self.count(|session| session.state == state);
        ApplicationConnections {
            application: self.application.name.clone(),
            user: self.application.user.clone(),
            total: self.sessions.len() as u64,
            active: count(SessionState::Active)
                + count(SessionState::Committing)
                + count(SessionState::RollingBack),
            waiting: count(SessionState::Waiting),
            idle: count(SessionState::Idle),
            idle_in_transaction: count(SessionState::IdleInTransaction),
        }
    }

    pub fn longest_idle_first(&self) -> Vec<&'a Session> {
        let idle = |session: &Session| session.idle_seconds.unwrap_or(-1.0);
        let mut sessions = self.sessions.clone();
        sessions.sort_by(|a, b| idle(b).total_cmp(&idle(a)));
        sessions
    }
}

/// A sample's clients, grouped once for all diagnoses.
pub struct Applications<'a> {
    all: Vec<Holding<'a>>,
    /// `None` if no session is a pooler's.
    direct: Option<Vec<Holding<'a>>>,
}

impl<'a> Applications<'a> {
    pub fn new(sample: &'a Sample) -> Self {
        let is_direct = |session: &&Session| session.pooled.is_none();
        Self {
            all: by_application(sample.logged_in()),
            direct: (!sample.logged_in().all(|session| is_direct(&session)))
                .then(|| by_application(sample.logged_in().filter(is_direct))),
        }
    }

    pub fn all(&self) -> &[Holding<'a>] {
        &self.all
    }

    /// Without the connections that a pooler holds.
    pub fn direct(&self) -> &[Holding<'a>] {
        self.direct.as_ref().unwrap_or(&self.all)
    }
}

/// The largest first. A prepared transaction takes no connection, and is left out.
pub fn by_application<'a>(sessions: impl Iterator<Item = &'a Session>) -> Vec<Holding<'a>> {
    let mut groups: BTreeMap<(&str, &str), Vec<&Session>> = BTreeMap::new();
    for session in sessions.filter(|session| session.state != SessionState::Prepared) {
        let key = (&*session.application, &*session.user);
        groups.entry(key).or_default().push(session);
    }
    let mut holdings = Vec::new();
    for ((name, user), sessions) in groups {
        let (name, user) = (name.to_owned(), user.to_owned());
        holdings.push(Holding {
            application: Application { name, user },
            sessions,
        });
    }
    holdings.sort_by_key(|holding| Reverse(holding.sessions.len()));
    holdings
}

/// Follows the largest applications from poll to poll, forgetting each one that has no connection left.
pub fn follow<'a, Track: Default>(
    tracks: &mut BTreeMap<Application, Track>,
    holdings: &[Holding<'a>],
    mut visit: impl FnMut(&Holding<'a>, &mut Track),
) {
    let largest = &holdings[..holdings.len().min(MAX_APPLICATIONS)];
    for holding in largest {
        let application = &holding.application;
        match tracks.get_mut(application) {
            Some(track) => visit(holding, track),
            None => visit(holding, tracks.entry(application.clone()).or_default()),
        }
    }
    if tracks.len() > largest.len() {
        tracks.retain(|application, _| largest.iter().any(|one| one.application == *application));
    }
}

/// `58 idle, 2 active`.
pub fn states(connections: &ApplicationConnections) -> String {
    let mut counts = [
        (connections.idle, "idle"),
        (connections.idle_in_transaction, "idle in a transaction"),
        (connections.active, "active"),
        (connections.waiting, "waiting"),
    ];
    counts.sort_by_key(|(count, _)| Reverse(*count));
    let present = counts.iter().filter(|(count, _)| *count > 0);
    crate::human::list(present.map(|(count, state)| format!("{count} {state}")), 4)
}

pub fn measure(context: &Context<'_>, out: &mut Measures) {
    if context.sample.coverage.sees(Collector::Sessions) {
        let largest = context.applications.all.iter().take(MAX_APPLICATIONS);
        out.connections.applications = largest.map(Holding::by_state).collect();
    }
}
