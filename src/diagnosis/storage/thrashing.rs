//! `buffer_pool_thrashing`: through a whole `window`, pages are read in only to push others out.

use crate::diagnosis::window::Window;
use crate::diagnosis::{Context, Detector, Output, diagnosis};
use crate::human;
use crate::report::{Evidence, Finding, Kind, Level};
use crate::sample::{BufferPool, Moment};

diagnosis! {
    kind: BufferPoolThrashing,
    collectors: [BufferPool],
    metrics: {
        READ_RATE: Gauge "buffer_pool_reads_per_second" [] "Pages read into the buffer pool, over the window.";
    },
    labels: ObjectAndApplication,
    prevention: "Review the statements that read the most, and let memory grow with the working set.",
    detector: Thrashing::default(),
}

const MIN_READS_PER_SECOND: f64 = 100.0;
const HEALTHY_RATIO: f64 = 0.99;
const HEALTHY_RATIO_WITH_OS_CACHE: f64 = 0.95;

type Reading = (Moment, BufferPool);

#[derive(Default)]
pub struct Thrashing {
    readings: Window<BufferPool>,
    first_pages_read: Option<u64>,
    is_open: bool,
}

struct Traffic {
    hit_ratio: f64,
    reads_per_second: f64,
    evictions_per_second: Option<f64>,
}

impl Traffic {
    fn between((began, from): &Reading, (ended, to): &Reading) -> Option<Self> {
        let seconds = Some(ended.seconds_since(*began)).filter(|seconds| *seconds > 0.0)?;
        let requests = to.requests_total.checked_sub(from.requests_total)? as f64;
        let reads = to.pages_read_total.checked_sub(from.pages_read_total)? as f64;
        // Whatever came in and did not add to the pool's contents has pushed a page out.
        let evictions = from.innodb.zip(to.innodb).map(|(from, to)| {
            let created = to.pages_created_total as f64 - from.pages_created_total as f64;
            (reads + created - (to.data_pages as f64 - from.data_pages as f64)).max(0.0)
        });
        Some(Self {
            hit_ratio: (1.0 - reads / requests.max(1.0)).max(0.0),
            reads_per_second: reads / seconds,
            evictions_per_second: evictions.map(|pages| pages / seconds),
        })
    }
}

impl Detector for Thrashing {
    fn observe(&mut self, context: &Context<'_>, out: &mut Output) {
        let Some(pool) = context.sample.buffer_pool else {
            return;
        };
        let has_fallen = |earlier: &BufferPool| pool.pages_read_total < earlier.pages_read_total;
        if self.readings.latest().is_some_and(has_fallen) {
            *self = Self::default();
        }
        self.first_pages_read.get_or_insert(pool.pages_read_total);
        let window = context.target.settings.window;
        self.readings.push(context.sample.counted(), pool, window);

        let Some([oldest, middle, latest]) = self.readings.first_middle_last() else {
            return;
        };
        let whole = Traffic::between(oldest, latest);
        let reads_per_second = whole.as_ref().map(|whole| whole.reads_per_second);
        out.add(&READ_RATE, &[], reads_per_second);
        // It takes both halves to open, so that one burst does not; then the whole window decides.
        self.is_open = self.readings.covers(window)
            && self.thrashes(oldest, latest)
            && (self.is_open || self.thrashes(oldest, middle) && self.thrashes(middle, latest));
        if let Some(whole) = whole.filter(|_| self.is_open) {
            out.findings.push(finding(context, pool, &whole));
        }
    }
}

impl Thrashing {
    fn thrashes(&self, from: &Reading, to: &Reading) -> bool {
        let (_, pool) = from;
        let healthy_ratio = if pool.leans_on_os_cache {
            HEALTHY_RATIO_WITH_OS_CACHE
        } else {
            HEALTHY_RATIO
        };
        Traffic::between(from, to).is_some_and(|traffic| {
            let is_past_warm_up = match traffic.evictions_per_second {
                Some(evictions) => evictions >= traffic.reads_per_second / 2.0,
                // With no count of evictions, they are certain once more has been read than fits.
                None => {
                    let pages_read = pool
                        .pages_read_total
                        .saturating_sub(self.first_pages_read.unwrap_or(0));
                    pool.size_pages.is_some_and(|size| pages_read >= size)
                }
            };
            is_past_warm_up
                && traffic.hit_ratio < healthy_ratio
                && traffic.reads_per_second >= MIN_READS_PER_SECOND
        })
    }
}

#[derive(serde::Serialize)]
struct TrafficEvidence {
    hit_ratio: f64,
    reads_per_second: f64,
    evictions_per_second: Option<f64>,
    read_latency_seconds: Option<f64>,
    size_bytes: Option<u64>,
    used_ratio: Option<f64>,
}

fn finding(context: &Context<'_>, pool: BufferPool, traffic: &Traffic) -> Finding {
    let latency_seconds = context.sample.slow.read_latency_seconds;
    let size = pool
        .size_bytes()
        .map(|bytes| format!(" of {}", human::bytes(bytes)));
    let latency = latency_seconds.map(|seconds| format!(", at {:.3} ms a read", seconds * 1000.0));
    let enlarge = context.advisor().enlarge_buffer_pool();
    Finding {
        summary: format!(
            "The working set does not fit the buffer pool{}: {:.1}% of requests hit, and {:.0} pages a second are read in{}.",
            size.unwrap_or_default(),
            traffic.hit_ratio * 100.0,
            traffic.reads_per_second,
            latency.unwrap_or_default()
        ),
        evidence: Evidence::of(TrafficEvidence {
            hit_ratio: traffic.hit_ratio,
            reads_per_second: traffic.reads_per_second.round(),
            evictions_per_second: traffic.evictions_per_second.map(f64::round),
            read_latency_seconds: latency_seconds,
            size_bytes: pool.size_bytes(),
            used_ratio: pool.used_ratio(),
        }),
        remedy: format!(
            "Read less: index the statements that scan, and drop the indexes that nothing uses. If the working set is simply \
             that large, {enlarge}."
        ),
        ..context.finding(Kind::BufferPoolThrashing, Level::Warning, "")
    }
}
