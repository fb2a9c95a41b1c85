//! What a poll could see, and what would fix the rest.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, PoisonError};

use serde::{Deserialize, Serialize};

use super::Fix;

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
    strum::EnumString,
)]
#[serde(rename_all = "snake_case", into = "&'static str")]
#[strum(serialize_all = "snake_case")]
pub enum Collector {
    Sessions,
    Transactions,
    /// Metadata and advisory locks.
    Locks,
    RowLocks,
    /// Whether the server tracks what every session does.
    SessionTracking,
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
    /// Channels, WAL senders, slots and subscriptions.
    Replication,
    Archiver,
    /// How near PostgreSQL's databases are to wraparound.
    FreezeAges,
    /// Sequences and `AUTO_INCREMENT` counters.
    IdCounters,
    TempFiles,
    RoleLimits,
    /// Time-outs, and databases' connection limits.
    Settings,
    /// What pooled PostgreSQL backends keep between transactions.
    SessionState,
    /// MySQL's digests, or `pg_stat_statements`.
    Statements,
    /// Whether MySQL's digests leave out much of the load.
    StatementCoverage,
    /// The statement of every session at work, for the history of sessions.
    Activity,
    /// Not a read of the server: whether what is learnt about it can be kept.
    Store,
    /// See [`Collector::named`].
    #[serde(skip_deserializing)]
    #[strum(transparent)]
    Named(CollectorName),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CollectorName(&'static str);

impl From<&CollectorName> for &'static str {
    fn from(name: &CollectorName) -> Self {
        name.0
    }
}

impl Collector {
    /// The built-in one of that name, or else a new one. Each name is kept once and for good, so it must come
    /// from the settings and not from a server.
    pub fn named(name: &str) -> Self {
        static NAMES: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
        if let Some(built_in) = name.parse().ok().filter(|_| name != "named") {
            return built_in;
        }
        let mut names = NAMES.lock().unwrap_or_else(PoisonError::into_inner);
        let kept = names
            .get(name)
            .copied()
            .unwrap_or_else(|| name.to_owned().leak());
        names.insert(kept);
        Self::Named(CollectorName(kept))
    }

    /// What is hidden when this collector is blind.
    pub fn subject(self) -> &'static str {
        match self {
            Self::Sessions => "other users' sessions",
            Self::Transactions => "open transactions",
            Self::Locks => "metadata and advisory locks",
            Self::RowLocks => "row locks",
            Self::SessionTracking => "what some sessions do",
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
            Self::Replication => "replication",
            Self::Archiver => "the WAL archiver",
            Self::FreezeAges => "how near wraparound is",
            Self::IdCounters => "how many ids are left",
            Self::TempFiles => "temporary files",
            Self::RoleLimits => "users' connection limits",
            Self::Settings => "the server's time-outs and limits",
            Self::SessionState => "state left on pooled connections",
            Self::Statements => "statement statistics",
            Self::StatementCoverage => "some statements' statistics",
            Self::Activity => "the history of sessions",
            Self::Store => "the history on disk",
            Self::Named(name) => name.0,
        }
    }

    /// An incident can pass unseen without one of these.
    pub const ESSENTIAL: &[Self] = &[
        Self::Sessions,
        Self::Transactions,
        Self::Locks,
        Self::RowLocks,
        Self::SessionTracking,
    ];
}

/// Why a collector cannot see.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Gap {
    /// A clause in lower case, such as "the Performance Schema is off".
    pub reason: String,
    /// What fixes it, with any parameter and whether that needs a restart.
    pub remedy: String,
    /// For an administrator to run.
    pub fixes: Vec<Fix>,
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
    /// A user's own query is at fault.
    CustomQuery,
}

impl Gap {
    pub fn new(reason: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self {
            reason: reason.into(),
            remedy: remedy.into(),
            fixes: Vec::new(),
            start_options: Vec::new(),
            kind: GapKind::default(),
        }
    }

    /// The remedy, and then the statements.
    pub fn advice(&self) -> String {
        (self.fixes.iter()).fold(self.remedy.clone(), |text, fix| format!("{text} {fix}"))
    }

    pub fn of_kind(self, kind: GapKind) -> Self {
        Self { kind, ..self }
    }

    pub fn fixed_at_start_by(mut self, option: impl Into<String>) -> Self {
        self.start_options.push(option.into());
        self
    }

    pub fn fixed_by(mut self, fix: Fix) -> Self {
        self.fixes.push(fix);
        self
    }
}

/// The outcome of each collector that ran. Disabled ones, and those of other engines, are absent.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(from = "Outcomes", into = "Outcomes")]
pub struct Coverage(BTreeMap<Collector, Result<(), Arc<Gap>>>);

type Outcomes = Vec<(String, Option<Gap>)>;

impl From<Coverage> for Outcomes {
    fn from(coverage: Coverage) -> Self {
        let name = |collector| <&str>::from(collector).to_owned();
        Vec::from_iter(coverage.iter().map(|(key, gap)| (name(key), gap.cloned())))
    }
}

impl From<Outcomes> for Coverage {
    fn from(outcomes: Outcomes) -> Self {
        let mut coverage = Self::default();
        for (name, gap) in outcomes {
            coverage.record(Collector::named(&name), gap.map_or(Ok(()), Err));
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
        let entry = self.0.entry(collector).or_insert(Ok(()));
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
        if let Some(gap @ Err(_)) = self.0.get(&collector).cloned() {
            for dependent in dependents {
                self.0.insert(*dependent, gap.clone());
            }
        }
    }

    pub fn forget(&mut self, collector: Collector) {
        self.0.remove(&collector);
    }

    pub fn retain(&mut self, keep: impl Fn(Collector) -> bool) {
        self.0.retain(|collector, _| keep(*collector));
    }

    pub fn merge(&mut self, other: &Self) {
        for (collector, outcome) in &other.0 {
            if !matches!(self.0.get(collector), Some(Err(_))) {
                self.0.insert(*collector, outcome.clone());
            }
        }
    }

    pub fn sees(&self, collector: Collector) -> bool {
        self.0.get(&collector) == Some(&Ok(()))
    }

    pub fn iter(&self) -> impl Iterator<Item = (Collector, Option<&Gap>)> {
        (self.0.iter()).map(|(key, outcome)| (*key, outcome.as_ref().err().map(Arc::as_ref)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_collector_made_at_run_time_fails_alone_and_is_no_setting() {
        let [orders, jobs] = ["orders", "named"].map(Collector::named);
        let mut coverage = Coverage::default();
        coverage.record::<()>(orders, Err(Gap::new("it failed", "")));
        coverage.record(jobs, Ok::<_, Gap>(()));
        let coverage: Coverage = serde_json::from_value(serde_json::json!(coverage)).unwrap();
        assert_eq!([orders, jobs].map(|one| coverage.sees(one)), [false, true]);
        assert_eq!(
            serde_json::json!([orders, jobs]),
            serde_json::json!(["orders", "named"])
        );
        assert_eq!(Collector::named("row_locks"), Collector::RowLocks);
        assert!(serde_json::from_str::<Collector>("\"orders\"").is_err());
    }
}
