//! How dbtriage itself is doing.

use std::time::UNIX_EPOCH;

use super::exposition::Series;
use crate::report::{Reloads, Report, metrics};

metrics! {
    BUILD_INFO: Gauge "build_info" ["version"] "Always 1; the label is dbtriage's version.";
    WEB_INFO: Gauge "web_info" ["external_url"] "Always 1; the label is where people reach the pages.";
    RELOAD_SUCCESSFUL: Gauge "config_last_reload_successful" []
        "0 while a config file is refused and the earlier one stays in use.";
    RELOAD_TIMESTAMP: Gauge "config_last_reload_success_timestamp_seconds" []
        "When the config files were last loaded.";
    POLL_DURATION: Gauge "poll_duration_seconds" [] "How long the latest poll took, with its diagnosis.";
    POLLS: Counter "polls_total" [] "Polls, answered or not.";
    POLLS_MISSED: Counter "polls_missed_total" [] "Ticks skipped because an answered poll ran past them.";
    COLLECTOR_ERRORS: Counter "collector_errors_total" ["collector"] "Polls in which that collector could not see.";
}

pub(super) fn write_daemon(reloads: Reloads, series: &mut Series<'_>) {
    series.add(&BUILD_INFO, &[env!("CARGO_PKG_VERSION")], 1.0);
    series.add(&WEB_INFO, &[series.external_url], 1.0);
    series.add(&RELOAD_SUCCESSFUL, &[], u8::from(reloads.is_latest_good));
    let loaded = reloads.last_success.duration_since(UNIX_EPOCH).ok();
    series.add(
        &RELOAD_TIMESTAMP,
        &[],
        loaded.map(|time| time.as_millis() as f64 / 1e3),
    );
}

pub(super) fn write(report: &Report, series: &mut Series<'_>) {
    let polling = &report.polling;
    series.add(
        &POLL_DURATION,
        &[],
        polling.duration.as_micros() as f64 / 1e6,
    );
    series.add(&POLLS, &[], polling.polls_total);
    series.add(&POLLS_MISSED, &[], polling.missed_total);
    let Ok(sample) = &report.sample else { return };
    for (collector, _) in sample.coverage.iter() {
        let errors = polling.errors_total.get(&collector).copied().unwrap_or(0);
        series.add(&COLLECTOR_ERRORS, &[collector.into()], errors);
    }
}
