//! The time that clients' sessions spend at work or waiting.

use super::exposition::Series;
use crate::report::{OTHER, Report, metrics};

metrics! {
    BY_WAIT: LateCounter "wait_active_seconds_total" ["wait_event"]
        "Time that clients' sessions worked or waited, by wait event; past 50 events, the rest are summed as other.";
    BY_APPLICATION: LateCounter "application_active_seconds_total" ["application_name"]
        "The same time by application; past 50 applications, the rest are summed as other.";
}

pub(super) fn write(report: &Report, series: &mut Series<'_>) {
    let Some(active) = &report.measures.active_sessions else {
        return;
    };
    for (metric, totals) in [
        (&BY_WAIT, &active.seconds_by_wait),
        (&BY_APPLICATION, &active.seconds_by_application),
    ] {
        // It keeps the family on show, so that a label that comes back is new again.
        series.add(metric, &[OTHER], 0.0);
        for (label, seconds) in totals {
            series.add(metric, &[label], *seconds);
        }
    }
}
