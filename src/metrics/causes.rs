//! What the alert rules go by.

use super::exposition::Series;
use crate::human::to_milliseconds;
use crate::report::{Report, metrics};

metrics! {
    OPEN: Gauge "cause_open_seconds" ["kind", "level", "object", "db_cluster", "external_url"]
        "How long a finding that is no symptom of another has been at that level or worse.";
    STUCK: Gauge "cause_stuck_sessions" ["kind", "object"] "Sessions that wait because of it, on any target.";
    CULPRIT: Gauge "cause_session_id" ["kind", "object", "application_name", "user", "state", "culprit_target"]
        "The id of its first culprit, or 0 if that is no connection.";
    ENDED: Gauge "cause_ended_critical_seconds" ["kind", "object", "db_cluster", "external_url"]
        "How long it was critical, for five minutes after that has ended.";
    INCIDENTS: Counter "incidents_total" [] "Incidents that have opened.";
}

pub(super) fn write(report: &Report, series: &mut Series<'_>) {
    let (causes, url) = (&report.measures.causes, series.external_url);
    let cluster = report.target.cluster.as_deref().unwrap_or_default();
    for ((kind, object), cause) in &causes.open {
        let kind = kind.into();
        for (level, seconds) in &cause.seconds {
            series.add(
                &OPEN,
                &[kind, level.into(), object, cluster, url],
                to_milliseconds(*seconds),
            );
        }
        series.add(
            &STUCK,
            &[kind, object],
            Some(cause.stuck_sessions).filter(|count| *count > 0),
        );
        if let Some(culprit) = &cause.culprit {
            let labels = [
                kind,
                object,
                &culprit.application,
                &culprit.user,
                culprit.state.into(),
                &culprit.target,
            ];
            series.add(&CULPRIT, &labels, culprit.connection_id.unwrap_or(0));
        }
    }
    for ((kind, object), seconds) in &causes.ended_critical_seconds {
        series.add(
            &ENDED,
            &[kind.into(), object, cluster, url],
            to_milliseconds(*seconds),
        );
    }
    series.add(&INCIDENTS, &[], report.polling.incidents_total);
}
