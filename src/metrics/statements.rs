//! The statements that take the most time.

use super::exposition::Series;
use crate::report::{Report, metrics};
use crate::sample::WorkUnit;

metrics! {
    CALLS: LateCounter "statement_calls_total" ["database", "statement_id"]
        "Calls of the statements that take the most time; the rest are summed as other.";
    SECONDS: LateCounter "statement_seconds_total" ["database", "statement_id"]
        "Time that those calls took, lock waits included.";
    ROWS_EXAMINED: LateCounter "statement_rows_examined_total" ["database", "statement_id"]
        "MySQL: rows that those calls examined.";
    BLOCKS: LateCounter "statement_blocks_total" ["database", "statement_id"]
        "PostgreSQL: blocks that those calls read, from shared buffers or not.";
}

pub(super) fn write(report: &Report, series: &mut Series<'_>) {
    let Some(statements) = &report.measures.statements else {
        return;
    };
    let work = match statements.work_unit {
        WorkUnit::RowsExamined => &ROWS_EXAMINED,
        WorkUnit::Blocks => &BLOCKS,
    };
    for counter in &statements.counters {
        let labels = [counter.database.as_str(), counter.id.as_str()];
        series.add(&CALLS, &labels, counter.usage.calls);
        series.add(&SECONDS, &labels, counter.usage.seconds);
        series.add(work, &labels, counter.usage.work);
    }
}
