//! `query_drift`: a statement does far more work per call than it used to.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde_json::{Value, json};

use super::baseline::Point;
use super::{Baseline, rounded};
use crate::diagnosis::Context;
use crate::human;
use crate::report::{Finding, Kind, Level};
use crate::sample::{StatementAnalysis, StatementId, Statements, Tally, WorkUnit};

/// An index is advised only if the statement keeps at most one in this many of the rows that it reads.
const MIN_WASTE: f32 = 10.0;
/// A modest guess; PostgreSQL does not count the rows that a statement reads.
const ROWS_PER_BLOCK: f32 = 50.0;

/// `None` until the statement has been analysed, so that the finding opens with its evidence.
pub fn finding(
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
        object
            .as_ref()
            .map(|object| format!(" on {object}"))
            .unwrap_or_default(),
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
        evidence: json!({
            "statement_id": id.to_string(),
            "statement": details.text.as_ref().and_then(|text| text.shown(settings.statement_text)),
            "database": details.database,
            "digest": details.digest,
            "work_unit": reading.unit,
            "growth": rounded(baseline.growth()),
            "baseline": shown(then),
            "current": shown(now),
            "rows_per_call": rounded(baseline.rows_per_call),
            "trend": baseline.trend.iter().copied().map(shown).collect::<Value>(),
            "rank_by_total_time": rank.or_else(|| reading.totals.rank_by_time(id)),
            "index_columns": columns,
            "plan": plan.as_ref().ok(),
            "no_plan": plan.as_ref().err(),
        }),
        remedy: format!(
            "{cure} The finding closes once the statement is cheap again or has stopped running. If this cost is \
             expected, make it the baseline with: dbtriage accept {} {id}",
            shlex::try_quote(&context.target.name).unwrap_or_default()
        ),
        actions: (columns.zip(analysis.table.as_ref()))
            .map(|(columns, table)| context.advisor().add_index(table, columns))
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

fn shown(point: Point) -> Value {
    json!({
        "at": humantime::format_rfc3339_seconds(time(point.at)).to_string(),
        "work_per_call": rounded(point.work),
        "seconds_per_call": rounded(point.seconds),
    })
}

fn time(unix_seconds: u32) -> SystemTime {
    UNIX_EPOCH + Duration::from_secs(unix_seconds.into())
}
