//! The sessions that a finding is about, all of them. It decides what explains what and what an incident holds, and
//! is neither shown nor stored.

use compact_str::{CompactString, ToCompactString};

use super::Session;
use crate::sample::{Layer, SessionId};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Involvement {
    /// `None` if it neither explains another finding nor can be explained by one.
    pub precedence: Option<Precedence>,
    pub held_by: Vec<SessionKey>,
    /// How many of `held_by` another finding must account for to explain this one.
    pub accounted_min: usize,
    pub stuck: Vec<Stuck>,
    /// Those that are stuck in it or in one of its symptoms, on any target.
    pub stuck_with_symptoms: usize,
    /// Set in the one poll that learns of an event.
    pub occurred: Option<Occurred>,
}

/// A finding can be explained only by one that comes before it here, or by an older equal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Precedence {
    StalledCommit,
    Cycle,
    /// It says what a queue's root is doing.
    Root,
    QueueAtRoot,
    QueueBehindQueue,
    QueueWithoutClients,
    PoolerQueue,
    IdleTransaction,
    /// It explains nothing.
    Effect,
    /// These two concern only each other: ending a lock queue does not freeze a table.
    HeldBackVacuum,
    Wraparound,
}

impl Precedence {
    pub fn may_explain(self, other: Self) -> bool {
        match other {
            Self::HeldBackVacuum => false,
            Self::Wraparound => self == Self::HeldBackVacuum,
            _ => self < Self::Effect,
        }
    }

    pub fn is_about_locks(self) -> bool {
        self < Self::PoolerQueue
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SessionKey {
    pub target: CompactString,
    pub id: CompactString,
}

impl SessionKey {
    pub fn new(target: &str, id: &SessionId) -> Self {
        Self {
            target: target.into(),
            id: id.to_compact_string(),
        }
    }
}

impl From<&Session> for SessionKey {
    fn from(session: &Session) -> Self {
        Self {
            target: session.target.clone(),
            id: session.id.clone(),
        }
    }
}

/// A session that waits, on the finding's own target.
#[derive(Clone, Debug, PartialEq)]
pub struct Stuck {
    pub id: SessionId,
    /// False for one that waits by design.
    pub is_client: bool,
    pub queue: Queue,
    pub seconds: f64,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Queue {
    Lock(Layer, CompactString),
    /// For a server connection to this database, as this user.
    Pooler(CompactString, CompactString),
    Commit,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Occurred {
    pub count: u64,
    /// The id of the session that was rolled back.
    pub victim: Option<String>,
}

impl Involvement {
    /// It is explained by a finding that accounts for all of `held_by`.
    pub fn new(precedence: Precedence, held_by: Vec<SessionKey>, stuck: Vec<Stuck>) -> Self {
        Self {
            precedence: Some(precedence),
            accounted_min: held_by.len(),
            held_by,
            stuck,
            ..Self::default()
        }
    }

    /// It is explained by a finding that accounts for the first of `culprits`.
    pub fn of_first(precedence: Precedence, culprits: &[Session]) -> Self {
        Self::new(
            precedence,
            culprits.iter().take(1).map(SessionKey::from).collect(),
            Vec::new(),
        )
    }

    pub fn is_about_locks(&self) -> bool {
        self.precedence.is_some_and(Precedence::is_about_locks)
    }
}
