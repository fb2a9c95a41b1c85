//! What a poll could see, and what would fix the rest.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use strum::VariantArray;

/// A part of the poll that fails, and can be disabled, on its own.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    strum::IntoStaticStr,
    strum::EnumIter,
    VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Collector {
    Sessions,
    Transactions,
    /// Metadata and advisory locks.
    Locks,
    RowLocks,
    /// MySQL's program names, and the last statements of idle sessions.
    SessionDetails,
    /// Table names and foreign keys, read on the slow connection.
    Catalog,
    Deadlocks,
    MetadataDeadlocks,
    HistoryList,
    BufferPool,
    /// Which of InnoDB's writing transactions hold a read view.
    ReadViews,
    AuroraInstances,
    /// Replication slots and standbys, which PostgreSQL's sessions do not show.
    XminHorizon,
    DeadRows,
    ReadLatency,
    Indexes,
    RoleLimits,
    /// Time-outs, and databases' connection limits.
    Settings,
    /// What pooled PostgreSQL backends keep between transactions.
    SessionState,
    /// MySQL's digests, or `pg_stat_statements`.
    Statements,
    /// Whether MySQL's digests leave out much of the load.
    StatementCoverage,
    /// Not a read of the server: whether what is learnt about it can be kept.
    Store,
}

impl Collector {
    /// What is hidden when this collector is blind.
    pub fn subject(self) -> &'static str {
        match self {
            Self::Sessions => "other users' sessions",
            Self::Transactions => "open transactions",
            Self::Locks => "metadata and advisory locks",
            Self::RowLocks => "row locks",
            Self::SessionDetails => "the details of idle sessions",
            Self::Catalog => "the catalog",
            Self::Deadlocks => "deadlocks",
            Self::MetadataDeadlocks => "metadata deadlocks",
            Self::HistoryList => "the history list",
            Self::BufferPool => "the buffer pool",
            Self::ReadViews => "the read views of writers",
            Self::AuroraInstances => "the cluster's other instances",
            Self::XminHorizon => "what holds vacuum back",
            Self::DeadRows => "dead rows",
            Self::ReadLatency => "read latency",
            Self::Indexes => "the use of indexes",
            Self::RoleLimits => "users' connection limits",
            Self::Settings => "the server's time-outs and limits",
            Self::SessionState => "state left on pooled connections",
            Self::Statements => "statement statistics",
            Self::StatementCoverage => "some statements' statistics",
            Self::Store => "the history on disk",
        }
    }

    /// Whether an incident can pass unseen without it.
    pub fn is_essential(self) -> bool {
        matches!(
            self,
            Self::Sessions | Self::Transactions | Self::Locks | Self::RowLocks
        )
    }
}

/// Why a collector cannot see.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Gap {
    /// A clause in lower case, such as "the Performance Schema is off".
    pub reason: String,
    /// What fixes it, with any parameter and whether that needs a restart.
    pub remedy: String,
    /// Statements that fix it, for an administrator to run.
    pub statements: Vec<String>,
    /// Server options that fix it, as `name=value`. They take effect at the next start.
    pub start_options: Vec<String>,
    pub kind: GapKind,
}

/// The kind of thing that is missing, which decides the line of `dbtriage check` that shows a gap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum GapKind {
    /// The second connection.
    Login,
    Privilege,
    /// Something that the server does not record, or a read that fails.
    #[default]
    Instrument,
    Extension,
}

impl Gap {
    pub fn new(reason: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self {
            reason: reason.into(),
            remedy: remedy.into(),
            statements: Vec::new(),
            start_options: Vec::new(),
            kind: GapKind::default(),
        }
    }

    pub fn of_kind(self, kind: GapKind) -> Self {
        Self { kind, ..self }
    }

    pub fn fixed_at_start_by(mut self, option: impl Into<String>) -> Self {
        self.start_options.push(option.into());
        self
    }

    pub fn fixed_by(mut self, statement: impl Into<String>) -> Self {
        self.statements.push(statement.into());
        self
    }
}

/// The outcome of each collector that ran. Disabled ones, and those of other engines, are absent.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(from = "Outcomes", into = "Outcomes")]
pub struct Coverage([Option<Outcome>; Collector::VARIANTS.len()]);

type Outcome = Result<(), Arc<Gap>>;
type Outcomes = Vec<(Collector, Option<Gap>)>;

impl From<Coverage> for Outcomes {
    fn from(coverage: Coverage) -> Self {
        let owned = |(collector, gap): (_, Option<&Gap>)| (collector, gap.cloned());
        coverage.iter().map(owned).collect()
    }
}

impl From<Outcomes> for Coverage {
    fn from(outcomes: Outcomes) -> Self {
        let mut coverage = Self::default();
        for (collector, gap) in outcomes {
            coverage.record(collector, gap.map_or(Ok(()), Err));
        }
        coverage
    }
}

impl Coverage {
    /// Notes an outcome and hands its value on. Within one poll, the first gap stands.
    pub fn record<T>(
        &mut self,
        collector: Collector,
        outcome: Result<T, impl Into<Gap>>,
    ) -> Option<T> {
        let entry = self.0[collector as usize].get_or_insert(Ok(()));
        outcome
            .map_err(|gap| {
                if entry.is_ok() {
                    *entry = Err(Arc::new(gap.into()));
                }
            })
            .ok()
    }

    /// Gives `dependents` the gap that `collector` has, since they cannot work without it.
    pub fn share_gap(&mut self, collector: Collector, dependents: &[Collector]) {
        if let Some(gap @ Err(_)) = self.0[collector as usize].clone() {
            for dependent in dependents {
                self.0[*dependent as usize] = Some(gap.clone());
            }
        }
    }

    pub fn forget(&mut self, collector: Collector) {
        self.0[collector as usize] = None;
    }

    pub fn retain(&mut self, keep: impl Fn(Collector) -> bool) {
        for (collector, outcome) in Collector::VARIANTS.iter().zip(&mut self.0) {
            outcome.take_if(|_| !keep(*collector));
        }
    }

    pub fn merge(&mut self, other: &Self) {
        for (own, other) in self.0.iter_mut().zip(&other.0) {
            if other.is_some() && !matches!(own, Some(Err(_))) {
                own.clone_from(other);
            }
        }
    }

    pub fn sees(&self, collector: Collector) -> bool {
        matches!(self.0[collector as usize], Some(Ok(())))
    }

    pub fn iter(&self) -> impl Iterator<Item = (Collector, Option<&Gap>)> {
        let outcomes = Collector::VARIANTS.iter().zip(&self.0);
        outcomes.filter_map(|(collector, outcome)| {
            Some((
                *collector,
                outcome.as_ref()?.as_ref().err().map(Arc::as_ref),
            ))
        })
    }
}
