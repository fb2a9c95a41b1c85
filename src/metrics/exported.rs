//! What the usual exporters say of their own reads, and what ours have left out.

use super::exposition::Series;
use crate::report::{Metric, MetricType, Report, metrics};
use crate::sample::{Engine, Origin};

metrics! {
    ROWS_LEFT_OUT: Gauge "exporter_rows_left_out" ["collector"]
        "Tables or other rows that are beyond that read's cap, and have no series.";
}

const fn gauge(name: &'static str, labels: &'static [&str], help: &'static str) -> Metric<'static> {
    Metric {
        prefix: "",
        name,
        kind: MetricType::Gauge,
        labels,
        help,
    }
}

const UP_HELP: &str = "1 if the latest poll answered.";
const SUCCESS_HELP: &str = "1 if that collector's latest read succeeded.";
const DURATION_HELP: &str = "That collector's share of the time of its latest round trip.";

const PG_ERROR: Metric<'_> = gauge(
    "pg_exporter_last_scrape_error",
    &[],
    "1 if the server is down, or a read has failed.",
);
const PG_DURATION: Metric<'_> = gauge(
    "pg_exporter_last_scrape_duration_seconds",
    &[],
    "How long the latest reads took.",
);
const PG_ROUNDS: Metric<'_> = Metric {
    kind: MetricType::Counter,
    ..gauge("pg_exporter_scrapes_total", &[], "Rounds of reads.")
};

pub(super) fn write(report: &Report, series: &mut Series<'_>) {
    if !report.target.exporter_metrics {
        return;
    }
    let (engine, reads) = (report.target.url.engine, &report.exported);
    let [up, success, duration] = match engine {
        Engine::Postgres => [
            "pg_up",
            "pg_scrape_collector_success",
            "pg_scrape_collector_duration_seconds",
        ],
        Engine::MySql => [
            "mysql_up",
            "mysql_exporter_collector_success",
            "mysql_exporter_collector_duration_seconds",
        ],
        Engine::PgBouncer => ["pgbouncer_up", "", ""],
    };
    series.add(
        &gauge(up, &[], UP_HELP),
        &[],
        u8::from(report.sample.is_ok()),
    );
    for read in reads {
        if let Origin::Exporter(Some(name)) = read.origin {
            let success = gauge(success, &["collector"], SUCCESS_HELP);
            series.add(&success, &[name], u8::from(read.gap.is_none()));
            let duration = gauge(duration, &["collector"], DURATION_HELP);
            series.add(&duration, &[name], read.duration.as_micros() as f64 / 1e6);
        }
        if read.origin != Origin::Custom {
            series.add(&ROWS_LEFT_OUT, &[read.collector.into()], read.rows_left_out);
        }
    }
    if engine == Engine::Postgres {
        let has_failed = report.sample.is_err()
            || reads.iter().any(|read| {
                read.gap.is_some() && (read.origin != Origin::Custom || read.families.is_empty())
            });
        series.add(&PG_ERROR, &[], u8::from(has_failed));
        let microseconds: u128 = reads.iter().map(|read| read.duration.as_micros()).sum();
        series.add(&PG_DURATION, &[], microseconds as f64 / 1e6);
        series.add(&PG_ROUNDS, &[], reads.first().map(|read| read.runs_total));
    }
}
