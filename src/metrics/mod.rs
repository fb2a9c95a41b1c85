//! Reports as Prometheus series. A scrape reads only the latest reports, and so runs no SQL.

mod activity;
mod causes;
mod connections;
mod exported;
mod exposition;
mod locks;
mod overview;
mod own;
mod process;
mod scraper;
mod statements;
mod storage;

use std::sync::Arc;

use self::exposition::{Exposition, Series};
pub use self::process::render_process;
pub use self::scraper::Scraper;

use crate::report::{Metric, Reloads, Report};

pub const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

/// Each subject's metrics, and the function that writes them.
const SUBJECTS: &[(&[Metric], exposition::Write)] = &[
    (overview::METRICS, overview::write),
    (causes::METRICS, causes::write),
    (locks::METRICS, locks::write),
    (connections::METRICS, connections::write),
    (storage::METRICS, storage::write),
    (statements::METRICS, statements::write),
    (activity::METRICS, activity::write),
    (exported::METRICS, exported::write),
    (own::METRICS, own::write),
];

pub fn catalog() -> impl Iterator<Item = &'static Metric<'static>> {
    let declared = crate::diagnosis::all().flat_map(|diagnosis| diagnosis.metrics);
    let shared = SUBJECTS.iter().flat_map(|(metrics, _)| *metrics);
    shared.chain(declared)
}

/// The daemon's own series are in every scrape, since one through `/sd` asks for a single target.
pub fn render(
    reports: &[Arc<Report>],
    reloads: Reloads,
    external_url: &str,
    scraper: &mut Scraper,
) -> String {
    let mut exposition = Exposition::default();
    let mut series = Series::new(external_url);
    own::write_daemon(reloads, &mut series);
    exposition.add(None, series);
    for report in reports {
        let mut series = Series::new(external_url);
        for (_, write) in SUBJECTS {
            write(report, &mut series);
        }
        series.zero_the_new(scraper.of_target(&report.target.name));
        exposition.add(Some(&report.target), series);
        let families = report.exported.iter().flat_map(|read| &read.families);
        exposition.add_exported(&report.target, families);
    }
    exposition.into_text()
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_metric_is_documented_and_only_counters_end_in_total() {
        let manual = include_str!("../../docs/metrics.md");
        for metric in super::catalog() {
            let name = metric.name;
            assert!(
                manual.contains(&format!("`{name}`")),
                "{name} is not in docs/metrics.md"
            );
            let is_counter = metric.kind != crate::report::MetricType::Gauge;
            assert_eq!(is_counter, name.ends_with("_total"), "{name}");
        }
    }
}
