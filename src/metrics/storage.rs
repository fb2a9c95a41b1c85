//! Purge, vacuum and the buffer pool.

use super::exposition::{Metric, Series};
use crate::report::Report;

const HISTORY_LIST: Metric = Metric::new(
    "innodb_history_list_length",
    &[],
    "Committed transactions whose undo is not yet purged.",
);
const REQUESTS: Metric = Metric::new(
    "buffer_pool_requests_total",
    &[],
    "Pages asked of the buffer pool.",
);
const PAGES_READ: Metric = Metric::new(
    "buffer_pool_pages_read_total",
    &[],
    "Pages read into the buffer pool, read-ahead included.",
);
const HIT_RATIO: Metric = Metric::new(
    "buffer_pool_hit_ratio",
    &[],
    "Share of page requests over the window that needed no read. Absent while the server is nearly idle.",
);
const READ_RATE: Metric = Metric::new(
    "buffer_pool_reads_per_second",
    &[],
    "Pages read into the buffer pool, over the window.",
);
const READ_LATENCY: Metric = Metric::new(
    "buffer_pool_read_latency_seconds",
    &[],
    "Mean time of a read from InnoDB's data files, between the last two slow readings. Absent if there was none.",
);
const SIZE: Metric = Metric::new("buffer_pool_size_bytes", &[], "Size of the buffer pool.");
const USED: Metric = Metric::new(
    "buffer_pool_used_ratio",
    &[],
    "Share of InnoDB's buffer pool that is not free.",
);
const XMIN_AGE: Metric = Metric::new(
    "xmin_horizon_age_transactions",
    &["holder"],
    "How far each kind of holder keeps vacuum back.",
);
const AURORA_LAG: Metric = Metric::new(
    "aurora_replica_lag_seconds",
    &[],
    "How far this Aurora reader is behind its writer.",
);

pub(super) const METRICS: &[Metric] = &[
    HISTORY_LIST,
    REQUESTS,
    PAGES_READ,
    HIT_RATIO,
    READ_RATE,
    READ_LATENCY,
    SIZE,
    USED,
    XMIN_AGE,
    AURORA_LAG,
];

pub(super) fn write(report: &Report, series: &mut Series<'_>) {
    let Ok(sample) = &report.sample else { return };
    series.add(
        &HISTORY_LIST,
        &[],
        sample.history_list_length.map(|length| length as f64),
    );
    series.add(
        &REQUESTS,
        &[],
        sample.buffer_pool.map(|pool| pool.requests_total as f64),
    );
    series.add(
        &PAGES_READ,
        &[],
        sample.buffer_pool.map(|pool| pool.pages_read_total as f64),
    );
    let (pool, measures) = (sample.buffer_pool, &report.measures);
    series.add(&HIT_RATIO, &[], measures.buffer_pool_hit_ratio);
    series.add(&READ_RATE, &[], measures.buffer_pool_reads_per_second);
    series.add(&READ_LATENCY, &[], sample.slow.read_latency_seconds);
    series.add(
        &SIZE,
        &[],
        pool.and_then(|pool| Some(pool.size_bytes()? as f64)),
    );
    series.add(&USED, &[], pool.and_then(|pool| pool.used_ratio()));
    series.add(&AURORA_LAG, &[], measures.aurora_replica_lag_seconds);
    for (holder, age) in &measures.xmin_horizon_ages {
        series.add(&XMIN_AGE, &[&holder.to_string()], *age as f64);
    }
}
