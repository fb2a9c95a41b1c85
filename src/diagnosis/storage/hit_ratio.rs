//! The share of page requests over `window` that needed no read.

use crate::diagnosis::Context;
use crate::diagnosis::window::Window;
use crate::report::Measures;
use crate::sample::BufferPool;

/// Below these the server is as good as idle, and the ratio would describe our own reads.
const MIN_REQUESTS_PER_SECOND: f64 = 1000.0;
const MIN_REQUESTS: f64 = 10_000.0;

#[derive(Default)]
pub struct HitRatio(Window<BufferPool>);

impl HitRatio {
    pub fn measure(&mut self, context: &Context<'_>, out: &mut Measures) {
        let Some(pool) = context.sample.buffer_pool else {
            return;
        };
        if self.0.latest().is_some_and(|earlier| {
            pool.requests_total < earlier.requests_total
                || pool.pages_read_total < earlier.pages_read_total
        }) {
            self.0.clear();
        }
        self.0.push(
            context.sample.counted(),
            pool,
            context.target.settings.window,
        );
        out.buffer_pool_hit_ratio = self.0.ends().and_then(|(oldest, latest, seconds)| {
            let requests = (latest.requests_total - oldest.requests_total) as f64;
            let reads = (latest.pages_read_total - oldest.pages_read_total) as f64;
            (requests >= MIN_REQUESTS.max(MIN_REQUESTS_PER_SECOND * seconds))
                .then(|| (1.0 - reads / requests).max(0.0))
        });
    }
}
