//! Statement statistics: the totals of all, and the text and a closer look for the few that matter.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use tokio::time::Instant;

use super::schedule::slow_scheduler::{Scheduled, scheduled};
use super::{ReadError, ReadErrorKind, Row, Rows, SlowRead, SlowReader, now};
use crate::sample::{
    Collector, Gap, RankedBy, SlowSample, StatementAnalysis, StatementDetails, StatementId,
    Statements, StatementsToInspect, Tally, WorkUnit,
};
use crate::sql_text::{Dialect, StatementText};

/// Details that are no longer wanted are kept up to this many, since statements come back into the rankings.
const MAX_DETAILS: usize = 300;
/// With plans on, this many of those that take the most time get one too.
const PLANNED: usize = 3;
const ANALYSES_PER_READ: usize = 5;
/// An analysis is made again after this many slow intervals.
const ANALYSIS_LIFE: u32 = 20;

/// What differs between the engines. Rows of both kinds have the columns `db` and `digest`.
pub trait Statistics: Default + Send + 'static {
    const UNIT: WorkUnit;
    const DIALECT: Dialect;

    fn totals(
        &mut self,
        reader: SlowReader<'_>,
        earlier: &Tally,
    ) -> impl Future<Output = Result<Totals, Gap>> + Send;

    /// Rows with the column `text`.
    fn texts(
        &self,
        reader: SlowReader<'_>,
        digests: Vec<&str>,
    ) -> impl Future<Output = Result<Rows, ReadError>> + Send;

    fn analysis(
        reader: SlowReader<'_>,
        details: &StatementDetails,
    ) -> impl Future<Output = StatementAnalysis> + Send;
}

pub struct Totals {
    pub rows: Rows,
    pub tally: Tally,
    /// What the tally is known to leave out, on an engine that can tell.
    pub completeness: Option<Result<(), Gap>>,
}

#[derive(Default)]
pub struct StatementRead<S> {
    statistics: S,
    latest: Statements,
    analysed: BTreeMap<StatementId, Instant>,
}

impl<S: Statistics> SlowRead for StatementRead<S> {
    const FOLLOWS_WORK: bool = true;

    async fn read(&mut self, reader: SlowReader<'_>, slow: &mut SlowSample) -> Result<(), Gap> {
        slow.statements = None;
        slow.coverage.forget(Collector::StatementCoverage);
        let earlier = Arc::clone(&self.latest.totals);
        let totals = self.statistics.totals(reader, &earlier).await?;
        self.latest.taken = now();
        self.latest.unit = S::UNIT;
        self.latest.totals = Arc::new(totals.tally);

        let (to_inspect, tally) = (&slow.to_inspect, &self.latest.totals);
        let wanted: BTreeSet<StatementId> = (tally.ranked())
            .chain(tally.since(&earlier).ranked())
            .chain(
                to_inspect
                    .drifting
                    .iter()
                    .chain(&to_inspect.ranked)
                    .copied(),
            )
            .collect();
        self.describe(reader, totals.rows, &wanted).await;
        self.analysis(reader, to_inspect).await;

        slow.statements = Some(Arc::new(self.latest.clone()));
        if let Some(completeness) = totals.completeness
            && reader.target().collects(Collector::StatementCoverage)
        {
            (slow.coverage).record(Collector::StatementCoverage, completeness);
        }
        Ok(())
    }
}

impl<S: Statistics> StatementRead<S> {
    pub fn scheduled() -> Scheduled {
        scheduled(Collector::Statements, Self::default())
    }

    async fn describe(
        &mut self,
        reader: SlowReader<'_>,
        totals: Rows,
        wanted: &BTreeSet<StatementId>,
    ) {
        let details = &mut self.latest.details;
        if details.len() > MAX_DETAILS {
            details.retain(|id, _| wanted.contains(id));
            self.analysed.retain(|id, _| wanted.contains(id));
        }
        let lacks_text = |id| details.get(&id).is_none_or(|known| known.text.is_none());
        let mut missing: BTreeMap<StatementId, StatementDetails> = (totals.iter())
            .filter(|row| wanted.contains(&id_of(*row)) && lacks_text(id_of(*row)))
            .map(|row| (id_of(row), undescribed(row)))
            .collect();
        drop(totals);
        if missing.is_empty() {
            return;
        }
        let digests = missing.values().map(|known| &*known.digest).collect();
        // The numbers stand without their text, which the next read asks for again.
        let texts = self.statistics.texts(reader, digests).await;
        for row in texts.unwrap_or_default().iter() {
            if let Some(known) = missing.get_mut(&id_of(row)) {
                let text = row.optional_text("text");
                let has_failed = row.get_if_present("has_failed") == Some(1);
                known.text = text
                    .map(|text| StatementText::new(text, S::DIALECT).may_have_failed(has_failed));
            }
        }
        details.extend(missing.into_iter().map(|(id, known)| (id, Arc::new(known))));
    }

    async fn analysis(&mut self, reader: SlowReader<'_>, to_inspect: &StatementsToInspect) {
        let settings = &reader.target().settings;
        let planned = if settings.explain { PLANNED } else { 0 };
        let costliest = self.latest.totals.top(RankedBy::TotalTime, planned);
        let candidates =
            (to_inspect.drifting.iter().copied()).chain(costliest.into_iter().map(|(id, _)| id));
        let life = settings.slow_interval.saturating_mul(ANALYSIS_LIFE);
        let mut left = ANALYSES_PER_READ;
        for id in candidates.collect::<Vec<_>>() {
            let Some(details) = self.latest.details.get_mut(&id) else {
                continue;
            };
            let is_of_drift = to_inspect.drifting.contains(&id);
            let is_fresh = self.analysed.get(&id).is_some_and(|at| at.elapsed() < life)
                && (details.analysis.as_ref())
                    .is_some_and(|analysis| analysis.is_of_drift == is_of_drift);
            if is_fresh || left == 0 {
                continue;
            }
            left -= 1;
            let analysis = S::analysis(reader, details).await;
            Arc::make_mut(details).analysis = Some(StatementAnalysis {
                is_of_drift,
                ..analysis
            });
            self.analysed.insert(id, Instant::now());
        }
    }
}

pub fn id_of(row: Row<'_>) -> StatementId {
    StatementId::of(row.text("db"), row.text("digest"))
}

fn undescribed(row: Row<'_>) -> StatementDetails {
    StatementDetails {
        database: row.text("db").to_owned(),
        digest: row.text("digest").to_owned(),
        ..StatementDetails::default()
    }
}

pub const NEEDS_SELECT: &str = "the monitoring user lacks SELECT on its tables, which plans need";
pub const HIDES_CODE: &str =
    "it may read a view or the like, which can hide a function that EXPLAIN would run";

/// The server's own message is not passed on, since it can quote the statement's literals.
pub fn why_no_plan(error: ReadError) -> String {
    match error.kind {
        ReadErrorKind::Forbidden => NEEDS_SELECT.to_owned(),
        ReadErrorKind::TimedOut | ReadErrorKind::Locked => {
            "EXPLAIN met a lock or ran out of time".to_owned()
        }
        ReadErrorKind::NoConnection(_) | ReadErrorKind::OtherServer => error.message,
        ReadErrorKind::Missing | ReadErrorKind::Other => {
            "the server cannot plan the text that it recorded".to_owned()
        }
    }
}
