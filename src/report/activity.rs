//! The sessions that one poll found at work or waiting, in the terms that their history keeps.

use std::sync::Arc;

use compact_str::CompactString;

use crate::names::named_enum;
use crate::sample::{SessionId, StatementId};

/// Stands for a name that a session lacks.
pub const NO_NAME: &str = "(none)";

named_enum! {
    pub enum SessionClass {
        /// An application's session that runs a statement or waits. Only these are load.
        Client,
        IdleInTransaction,
        /// Replication, maintenance, backups and a provider's sessions.
        Background,
    }
}

#[derive(Clone, Debug, Default)]
pub struct ActiveSessions {
    pub sessions: Vec<ActiveSession>,
    /// Keys that come from a statement's text, each with the id in the rankings that has just been learnt for it.
    pub ranked_as: Vec<(StatementId, StatementId)>,
    /// Clients' active time since we began to watch, with labels already bounded.
    pub seconds_by_wait: Vec<(String, f64)>,
    pub seconds_by_application: Vec<(String, f64)>,
}

impl ActiveSessions {
    /// The load that no lock and no replica explains.
    pub fn at_work(&self) -> impl Iterator<Item = &ActiveSession> {
        (self.sessions.iter()).filter(|one| one.class == SessionClass::Client && !one.is_stuck)
    }
}

#[derive(Clone, Debug)]
pub struct ActiveSession {
    /// A parallel worker has its leader's.
    pub id: SessionId,
    pub class: SessionClass,
    /// It waits for a lock, or its commit for a replica.
    pub is_stuck: bool,
    pub statement: Option<Arc<KeyedStatement>>,
    pub wait: CompactString,
    pub application: CompactString,
    pub user: CompactString,
    pub database: CompactString,
    pub host: CompactString,
    pub root_blocker: Option<CompactString>,
}

#[derive(Debug)]
pub struct KeyedStatement {
    pub key: StatementId,
    /// It stands for many executions, so it is masked even under `statement_text = "full"`.
    pub text: Option<String>,
}
