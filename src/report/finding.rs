//! One thing that is wrong: what, who causes it and what to run.

use std::cmp::Reverse;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::{CauseName, Evidence, Involvement, Kind, Level, Session, SessionKey};
use crate::names::named_enum;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    /// The same for as long as it is open, and again if the same thing recurs.
    pub id: String,
    pub target: String,
    pub kind: Kind,
    pub cause: Option<CauseName>,
    pub level: Level,
    /// The id of the finding that explains this one.
    pub symptom_of: Option<String>,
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
    #[serde(skip)]
    pub involvement: Involvement,
}

impl Finding {
    /// The first culprit of a finding about locks.
    pub fn root(&self) -> Option<&Session> {
        self.culprits
            .first()
            .filter(|_| self.involvement.is_about_locks())
    }

    /// Whether both blame the same session first, or no one.
    pub fn has_culprit_of(&self, other: &Self) -> bool {
        let [own, other] = [self, other].map(|one| one.culprits.first().map(SessionKey::from));
        own == other
    }

    /// Among equals the older comes first, so that a newcomer does not take the place of what people are reading.
    pub fn worst_first(&self) -> impl Ord + use<> {
        let is_harmless = self.involvement.stuck.is_empty();
        let since = (self.level > Level::Info).then_some(self.since);
        (
            Reverse(self.level),
            self.kind.is_event(),
            self.symptom_of.is_some(),
            is_harmless,
            since,
            self.kind,
        )
    }
}

/// A statement for a person to run. We never run one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Action {
    pub kind: ActionKind,
    pub target: String,
    pub sql: String,
    pub effect: String,
    /// The session that it hits.
    pub session: Option<String>,
    /// What is lost by running it.
    pub risk: Option<String>,
}

impl Action {
    pub fn new(kind: ActionKind, target: &str, sql: String, effect: String) -> Self {
        Self {
            kind,
            target: target.to_owned(),
            sql,
            effect,
            session: None,
            risk: None,
        }
    }

    /// The effect and the risk, as one text.
    pub fn explained(&self) -> String {
        let risk = self.risk.iter().map(|risk| format!(" Risk: {risk}"));
        self.effect.clone() + &String::from_iter(risk)
    }

    /// Adds to its risk.
    pub fn risking(mut self, risk: impl Into<String>) -> Self {
        let earlier = self.risk.iter().map(|earlier| format!("{earlier} "));
        self.risk = Some(String::from_iter(earlier.chain([risk.into()])));
        self
    }
}

named_enum! {
    /// Each has a drill that runs its statement.
    pub enum ActionKind {
        Cancel,
        Terminate,
        RollbackPrepared,
        CommitPrepared,
        ListPrepared,
        DropSlot,
        /// Commits stop waiting for a replica.
        RelaxReplication,
        ResumeReplay,
        StartReplica,
        LimitConnections,
        SetTimeout,
        ReloadSettings,
        SetPooler,
        CreateIndex,
        HideIndex,
        DropIndex,
        Reindex,
        DropInvalidIndex,
        Vacuum,
        FixBlindSpot,
    }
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
