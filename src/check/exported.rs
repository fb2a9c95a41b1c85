//! The lines of `dbtriage check` on the exporters' series and a user's own queries.

use super::lines::line;
use super::{Check, Status, Subject};
use crate::human;
use crate::report::Report;
use crate::sample::{ExportedRead, Gap, Origin};

/// A query that its owner wrote and that does not work is worth a warning.
pub fn of_custom_gap(gap: &Gap) -> Check {
    Check {
        remedy: Some(gap.remedy.clone()),
        ..line(
            Subject::Queries,
            Status::Warning,
            format!("{}.", human::capitalized(gap.reason.trim_end_matches('.'))),
        )
    }
}

/// What has failed is among the blind spots.
pub(super) fn lines(report: &Report) -> Vec<Check> {
    let count = |read: &ExportedRead| -> usize {
        read.families.iter().map(|family| family.series.len()).sum()
    };
    let (mut checks, mut built_in) = (Vec::new(), 0);
    for read in &report.exported {
        let name: &str = read.collector.into();
        match read.origin {
            Origin::Custom if read.gap.is_none() => {
                let name = name.strip_prefix("custom_").unwrap_or(name);
                let summary = format!("The query {name} gives {} series.", count(read));
                checks.push(line(Subject::Queries, Status::Ok, summary));
            }
            Origin::Custom => {}
            Origin::Exporter(_) => built_in += count(read),
        }
        if read.rows_left_out > 0 {
            let rows = human::count(read.rows_left_out as usize, "row");
            let summary = format!("{name} is at its cap, and leaves out {rows}.");
            checks.push(line(Subject::Exporter, Status::Info, summary));
        }
    }
    if built_in > 0 {
        let summary = format!("{built_in} of the usual exporter's series are read.");
        checks.insert(0, line(Subject::Exporter, Status::Ok, summary));
    }
    checks
}
