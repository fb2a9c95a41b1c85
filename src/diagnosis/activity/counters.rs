//! Clients' active seconds by a label, for Prometheus.

use std::collections::BTreeMap;

use crate::diagnosis::Context;
use crate::report::OTHER;
use crate::sample::Moment;

const MAX_SERIES: usize = 50;
/// An unused series is kept this long, which is what limits churn.
const KEPT_SECONDS: f64 = 3600.0;

#[derive(Default)]
pub struct Counters(BTreeMap<String, Counter>);

struct Counter {
    last_seen: Moment,
    seconds: f64,
}

impl Counters {
    /// `labels` has one for each session. Returns every series.
    pub fn count<'a>(
        &mut self,
        context: &Context<'_>,
        labels: impl Iterator<Item = &'a str>,
    ) -> Vec<(String, f64)> {
        let (now, settings) = (context.sample.taken, &context.target.settings);
        // A slow poll skips ticks, which were not idle.
        let poll_seconds = (context.elapsed_seconds()).unwrap_or(settings.interval.as_secs_f64());
        self.0
            .retain(|_, counter| now.seconds_since(counter.last_seen) < KEPT_SECONDS);
        for label in labels {
            let has_room = self.0.len() < MAX_SERIES || self.0.contains_key(label);
            let entry = self
                .0
                .entry((if has_room { label } else { OTHER }).to_owned());
            let counter = entry.or_insert(Counter {
                last_seen: now,
                seconds: 0.0,
            });
            counter.last_seen = now;
            counter.seconds += poll_seconds;
        }
        self.0
            .iter()
            .map(|(label, counter)| (label.clone(), counter.seconds))
            .collect()
    }
}
