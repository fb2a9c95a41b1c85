//! The wait graph as it is shown: the body of `/api/v1/targets/NAME/locks`.

use serde::{Deserialize, Serialize};

use super::Session;
use crate::sample::{Layer, Purpose};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Locks {
    pub waits: Vec<Edge>,
    /// Those that block others and wait for no one; the most waited for first.
    pub roots: Vec<String>,
    pub cycles: Vec<Vec<String>>,
    pub unseen_holders: Vec<UnseenHolder>,
    /// False if a layer of locks is disabled or hidden, so that waits may be missing.
    pub complete: bool,
    pub sessions: Vec<Session>,
}

impl Locks {
    /// Whether a root is a replica's replay of what happened on its primary.
    pub fn waits_for_replay(&self) -> bool {
        let is_root = |session: &Session| self.roots.iter().any(|id| session.id == id);
        self.sessions
            .iter()
            .any(|session| session.purpose == Purpose::Replication && is_root(session))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Edge {
    pub waiter: String,
    pub blocker: String,
    pub layer: Layer,
    pub object: String,
    /// What the waiter asks for, in the server's words.
    pub mode: Option<String>,
    pub inferred: bool,
    /// It is from an earlier reading of the locks, and cannot be confirmed now.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub stale: bool,
}

/// A wait whose other end the server does not show.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct UnseenHolder {
    pub waiter: String,
    pub layer: Layer,
    pub object: String,
}
