//! Purge, vacuum and the buffer pool.

use super::exposition::Series;
use crate::report::{Report, metrics};

metrics! {
    HISTORY_LIST: Gauge "innodb_history_list_length" [] "Committed transactions whose undo is not yet purged.";
    REQUESTS: Counter "buffer_pool_requests_total" [] "Pages asked of the buffer pool.";
    PAGES_READ: Counter "buffer_pool_pages_read_total" [] "Pages read into the buffer pool, read-ahead included.";
    HIT_RATIO: Gauge "buffer_pool_hit_ratio" []
        "Share of page requests over the window that needed no read. Absent while the server is nearly idle.";
    READ_LATENCY: Gauge "buffer_pool_read_latency_seconds" []
        "Mean time of a read from InnoDB's data files, between the last two slow readings. Absent if there was none.";
    SIZE: Gauge "buffer_pool_size_bytes" [] "Size of the buffer pool.";
    USED: Gauge "buffer_pool_used_ratio" [] "Share of InnoDB's buffer pool that is not free.";
    AURORA_LAG: Gauge "aurora_replica_lag_seconds" [] "How far this Aurora reader is behind its writer.";
}

pub(super) fn write(report: &Report, series: &mut Series<'_>) {
    let Ok(sample) = &report.sample else { return };
    let (pool, measures) = (sample.buffer_pool, &report.measures);
    series.add(&HISTORY_LIST, &[], sample.history_list_length);
    series.add(&REQUESTS, &[], pool.map(|pool| pool.requests_total));
    series.add(&PAGES_READ, &[], pool.map(|pool| pool.pages_read_total));
    series.add(&HIT_RATIO, &[], measures.buffer_pool_hit_ratio);
    series.add(&READ_LATENCY, &[], sample.slow.read_latency_seconds);
    series.add(&SIZE, &[], pool.and_then(|pool| pool.size_bytes()));
    series.add(&USED, &[], pool.and_then(|pool| pool.used_ratio()));
    series.add(&AURORA_LAG, &[], measures.aurora_replica_lag_seconds);
}
