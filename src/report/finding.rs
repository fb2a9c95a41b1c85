//! One thing that is wrong: what, who causes it and what to run.

use std::cmp::Reverse;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::{CauseName, Evidence, Kind, Level, Session};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    /// The same for as long as it is open, and again if the same thing recurs.
    pub id: String,
    pub target: String,
    pub kind: Kind,
    pub cause: Option<CauseName>,
    pub level: Level,
    #[serde(with = "humantime_serde")]
    pub since: SystemTime,
    /// One sentence.
    pub summary: String,
    pub object: Option<String>,
    /// Likeliest first.
    pub culprits: Vec<Session>,
    pub evidence: Evidence,
    pub remedy: String,
    /// Safest first.
    pub actions: Vec<Action>,
}

impl Finding {
    pub fn worst_first(&self) -> impl Ord + use<> {
        (Reverse(self.level), self.kind)
    }
}

/// A statement for a person to run. We never run one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Action {
    #[serde(skip)]
    pub kind: Option<ActionKind>,
    pub target: String,
    pub sql: String,
    pub effect: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ActionKind {
    Cancel,
    Terminate,
    RollbackPrepared,
    CommitPrepared,
    ListPrepared,
    DropSlot,
    LimitConnections,
    SetTimeout,
    SetPooler,
    CreateIndex,
    HideIndex,
    DropIndex,
    FixBlindSpot,
}

/// The body of `/api/v1/findings`.
#[derive(Debug, Serialize, Deserialize)]
pub struct Findings {
    pub findings: Vec<Finding>,
}

impl<'a> FromIterator<&'a Finding> for Findings {
    fn from_iter<I: IntoIterator<Item = &'a Finding>>(findings: I) -> Self {
        let mut findings: Vec<Finding> = findings.into_iter().cloned().collect();
        findings.sort_by_key(Finding::worst_first);
        Self { findings }
    }
}
