//! Logs what changed between two reports, so that nothing is repeated each second.

use crate::human::printable;
use crate::report::{Finding, Kind, Level, Report};

pub(super) fn log_changes(previous: Option<&Report>, report: &Report) {
    let target = printable(&report.target.name);
    let earlier = previous.map_or(&[][..], |previous| &previous.findings);
    let is_among =
        |finding: &Finding, others: &[Finding]| others.iter().any(|other| other.id == finding.id);
    let outage_reason = |report: &Report| report.sample.as_ref().err().map(|outage| outage.reason);
    let has_new_reason = previous.and_then(outage_reason) != outage_reason(report);

    let was_down = previous.is_none_or(|previous| previous.sample.is_err());
    if let Some(sample) = report.sample.as_ref().ok().filter(|_| was_down) {
        let flavor: &str = sample.server.flavor_name();
        tracing::info!(db = target, flavor, version = %sample.server.version, "watching");
    }
    for finding in report.findings.iter().filter(|finding| {
        !is_among(finding, earlier) || (finding.kind == Kind::TargetDown && has_new_reason)
    }) {
        let summary = printable(&finding.summary);
        let is_blind_spot = finding.kind == Kind::BlindSpot;
        let fix = (finding.actions.first().filter(|_| is_blind_spot))
            .map(|action| printable(&action.sql));
        match finding.level {
            Level::Info => tracing::info!(db = target, kind = %finding.kind, fix, "{summary}"),
            Level::Warning | Level::Critical => {
                tracing::warn!(db = target, kind = %finding.kind, fix, "{summary}")
            }
        }
    }
    // Losing contact is not recovery.
    for finding in earlier
        .iter()
        .filter(|finding| report.sample.is_ok() && !is_among(finding, &report.findings))
    {
        tracing::info!(db = target, kind = %finding.kind, object = finding.object.as_deref().map(printable), "finding closed");
    }
}

pub(super) fn log_absence(report: &Report) {
    let db = printable(&report.target.name);
    let why = report
        .sample
        .as_ref()
        .err()
        .map(|outage| printable(&outage.to_string()));
    tracing::info!(
        db,
        why,
        "the instance does not answer, and may be leaving its cluster"
    );
}
