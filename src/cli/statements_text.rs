//! The costliest statements, and the evidence of drift, for a terminal.

use crate::diagnosis::statements::query_drift::DriftEvidence;
use crate::human::{latency, printable, shortened};
use crate::report::Leaders;
use crate::sample::WorkUnit;
use crate::terminal::{FAINT, STRONG};

const STATEMENT_WIDTH: usize = 96;

pub fn ranking(leaders: &Leaders) -> Vec<String> {
    if leaders.statements.is_empty() {
        return Vec::new();
    }
    let work = match leaders.work_unit {
        WorkUnit::RowsExamined => "rows/call",
        WorkUnit::Blocks => "blocks/call",
    };
    let row = |[time, share, calls, each, work]: [&str; 5], text: &str| {
        format!("    {time:>10} {share:>5} {calls:>11} {each:>9} {work:>11}  {text}")
    };
    let header = row(
        ["total time", "share", "calls", "time/call", work],
        "statement",
    );
    let mut lines = vec![
        String::new(),
        format!(
            "  {STRONG}Top statements{STRONG:#} {FAINT}by time, calls and work per call, since the server's last reset{FAINT:#}"
        ),
        format!("{FAINT}{header}{FAINT:#}"),
    ];
    lines.extend(leaders.statements.iter().map(|statement| {
        let numbers = [
            latency(statement.total_seconds),
            format!("{:.0}%", 100.0 * statement.time_ratio),
            statement.calls.to_string(),
            latency(statement.seconds_per_call),
            format!("{:.0}", statement.work_per_call),
        ];
        let text = printable(statement.statement.as_ref().unwrap_or(&statement.id));
        row(
            numbers.each_ref().map(String::as_str),
            &shortened(&text, STATEMENT_WIDTH - 36),
        )
    }));
    lines
}

/// The statement of a `query_drift` finding, and the full scans in its plan.
pub fn drift_evidence(drift: DriftEvidence) -> Vec<String> {
    let steps = drift.plan.into_iter().flatten();
    let scans = steps.filter_map(|step| step.table.filter(|_| step.full_scan));
    (drift.statement.into_iter())
        .chain(scans.map(|table| format!("Its plan scans all of {table}.")))
        .map(|line| {
            format!(
                "    {FAINT}{}{FAINT:#}",
                shortened(&printable(&line), STATEMENT_WIDTH)
            )
        })
        .collect()
}
