//! `query_drift`: a statement does far more work per call than it used to.

use std::sync::{Arc, Weak};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use super::baseline::Point;
use super::{Baseline, rounded};
use crate::diagnosis::{Context, Detector, Output, diagnosis};
use crate::human;
use crate::report::{Evidence, Finding, Kind, Level, StatementReport};
use crate::sample::{PlanStep, StatementAnalysis, StatementId, Statements, Tally, WorkUnit};

diagnosis! {
    kind: QueryDrift,
    collectors: [Statements],
    labels: ObjectAndApplication,
    prevention: "Keep the tables' statistics fresh, and check the plans of frequent statements when an index or the \
        data changes.",
    detector: QueryDrift::default(),
}

/// Polls between two readings repeat the findings of the rankings that they share.
#[derive(Default)]
struct QueryDrift(Weak<StatementReport>, Vec<Finding>);

impl Detector for QueryDrift {
    fn observe(&mut self, context: &Context<'_>, out: &mut Output) {
        let (watch, reading) = (context.statements, &context.sample.slow.statements);
        let (Some(report), Some(reading)) = (&context.measures.statements, reading) else {
            return;
        };
        if !self.0.ptr_eq(&Arc::downgrade(report)) {
            let recent = watch.recent(reading).map(|(tally, _)| tally);
            let drifting = report.to_inspect.drifting.iter();
            let findings = drifting.filter_map(|id| {
                finding(
                    context,
                    reading,
                    recent.as_ref(),
                    *id,
                    watch.baselines.get(*id)?,
                )
            });
            *self = Self(Arc::downgrade(report), findings.collect());
        }
        out.findings.clone_from(&self.1);
    }
}

/// An index is advised only if the statement keeps at most one in this many of the rows that it reads.
const MIN_WASTE: f32 = 10.0;
/// A modest guess; PostgreSQL does not count the rows that a statement reads.
const ROWS_PER_BLOCK: f32 = 50.0;

#[derive(Serialize, Deserialize)]
pub struct DriftEvidence {
    pub statement_id: String,
    pub statement: Option<String>,
    pub database: String,
    pub digest: String,
    pub work_unit: WorkUnit,
    pub growth: f64,
    pub baseline: Cost,
    pub current: Cost,
    pub rows_per_call: f64,
    pub trend: Vec<Cost>,
    pub rank_by_total_time: Option<usize>,
    pub index_columns: Option<Vec<String>>,
    pub plan: Option<Vec<PlanStep>>,
    pub no_plan: Option<String>,
}

/// `None` until the statement has been analysed, so that the finding opens with its evidence.
fn finding(
    context: &Context<'_>,
    reading: &Statements,
    recent: Option<&Tally>,
    id: StatementId,
    baseline: &Baseline,
) -> Option<Finding> {
    let details = reading.details.get(&id)?;
    let analysis = details
        .analysis
        .as_ref()
        .filter(|analysis| analysis.is_of_drift)?;
    let settings = &context.target.settings;
    let object = (analysis.table.as_ref()).map(|name| format!("{}.{}", name.schema, name.table));
    let columns = columns_to_index(analysis, baseline, reading.unit);
    let (then, now) = (baseline.level, baseline.latest);
    let does = match reading.unit {
        WorkUnit::RowsExamined => format!("examines {:.0} rows", now.work),
        WorkUnit::Blocks => format!("reads {:.0} blocks", now.work),
    };
    let summary = format!(
        "Statement {id}{} now {does} a call, {:.1} times the {:.0} of {} ago, and takes {} where it took {}.",
        human::optional(object.as_ref(), |object| format!(" on {object}")),
        baseline.growth(),
        then.work,
        human::duration(now.at.saturating_sub(then.at).into()),
        human::latency(now.seconds.into()),
        human::latency(then.seconds.into()),
    );
    let cure = match columns {
        Some(columns) => format!("It picks its rows by {} and uses no index for that: add one.", columns.join(", ")),
        None => "Look at its plan for a scan that has grown with its table or an index that is no longer used, \
                 and check whether it is asked for more rows than before."
            .to_owned(),
    };
    let rank = recent.and_then(|recent| recent.rank_by_time(id));
    let plan = analysis.plan.clone().unwrap_or_else(|| {
        Err("explain is off; plans also need SELECT on the statement's tables".to_owned())
    });
    Some(Finding {
        since: time(baseline.drifting_since?),
        summary,
        object,
        evidence: Evidence::of(DriftEvidence {
            statement_id: id.to_string(),
            statement: details
                .text
                .as_ref()
                .and_then(|text| text.shown(settings.statement_text)),
            database: details.database.clone(),
            digest: details.digest.clone(),
            work_unit: reading.unit,
            growth: rounded(baseline.growth()),
            baseline: shown(then),
            current: shown(now),
            rows_per_call: rounded(baseline.rows_per_call),
            trend: baseline.trend.iter().copied().map(shown).collect(),
            rank_by_total_time: rank.or_else(|| reading.totals.rank_by_time(id)),
            index_columns: columns.map(Vec::from),
            plan: plan.clone().ok(),
            no_plan: plan.err(),
        }),
        remedy: format!(
            "{cure} The finding closes once the statement is cheap again or has stopped running. If this cost is \
             expected, make it the baseline with: dbtriage accept {} {id}",
            shlex::try_quote(&context.target.name).unwrap_or_default()
        ),
        actions: (columns.zip(analysis.table.as_ref()))
            .and_then(|(columns, table)| context.advisor().add_index(table, columns))
            .into_iter()
            .collect(),
        ..context.finding(Kind::QueryDrift, Level::Warning, &id.to_string())
    })
}

fn columns_to_index<'a>(
    analysis: &'a StatementAnalysis,
    baseline: &Baseline,
    unit: WorkUnit,
) -> Option<&'a [String]> {
    let candidate = analysis.index.as_ref()?;
    let rows_read = match unit {
        WorkUnit::RowsExamined => baseline.latest.work,
        WorkUnit::Blocks => baseline.latest.work * ROWS_PER_BLOCK,
    };
    let is_wasteful = rows_read >= MIN_WASTE * baseline.rows_per_call;
    let is_unindexed = !candidate.needs_scans || baseline.scan_ratio >= 0.5;
    (is_wasteful && is_unindexed).then_some(&candidate.columns)
}

#[derive(Serialize, Deserialize)]
pub struct Cost {
    #[serde(with = "humantime_serde")]
    pub at: SystemTime,
    pub work_per_call: f64,
    pub seconds_per_call: f64,
}

fn shown(point: Point) -> Cost {
    Cost {
        at: time(point.at),
        work_per_call: rounded(point.work),
        seconds_per_call: rounded(point.seconds),
    }
}

fn time(unix_seconds: u32) -> SystemTime {
    UNIX_EPOCH + Duration::from_secs(unix_seconds.into())
}
