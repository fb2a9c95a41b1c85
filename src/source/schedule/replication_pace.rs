//! When replication is read: each poll while a channel is behind or broken, and otherwise seldom.

use std::sync::Arc;

use crate::config::Target;
use crate::config::thresholds::REPLICATION_LAG;
use crate::sample::{Collector, Gap, Moment, Replication, Role, Sample};

const READINGS_PER_WINDOW: f64 = 6.0;
const READINGS_PER_THRESHOLD: f64 = 3.0;
const MAX_REST_SECONDS: f64 = 10.0;

#[derive(Default)]
pub struct LatestReplication(Option<Reading>);

struct Reading {
    taken: Moment,
    role: Role,
    outcome: Result<Arc<Replication>, Gap>,
}

impl LatestReplication {
    pub fn is_due(&self, target: &Target, sample: &Sample) -> bool {
        let is_fresh = |reading: &Reading| {
            let age = sample.taken.seconds_since(reading.taken)
                + target.settings.interval.as_secs_f64() / 2.0;
            reading.role == sample.server.role && age < reading.life_seconds(target, sample)
        };
        target.collects(Collector::Replication) && !self.0.as_ref().is_some_and(is_fresh)
    }

    pub fn keep(&mut self, sample: &Sample, outcome: Result<Replication, Gap>) {
        self.0 = Some(Reading {
            taken: sample.taken,
            role: sample.server.role,
            outcome: outcome.map(Arc::new),
        });
    }

    pub fn record(&self, sample: &mut Sample) {
        if let Some(reading) = &self.0 {
            sample.replication = sample
                .coverage
                .record(Collector::Replication, reading.outcome.clone());
        }
    }
}

impl Reading {
    fn life_seconds(&self, target: &Target, sample: &Sample) -> f64 {
        let slow_seconds = target.settings.slow_interval.as_secs_f64();
        let Ok(read) = &self.outcome else {
            return slow_seconds;
        };
        if !read.channels.iter().all(|channel| channel.is_at_rest()) {
            return 0.0;
        }
        if read.channels.is_empty()
            && read.senders.is_empty()
            && read.slots.is_empty()
            && !sample.replicates_by_binlog
        {
            return slow_seconds;
        }
        (target.settings.window.as_secs_f64() / READINGS_PER_WINDOW)
            .min(target.thresholds.get(REPLICATION_LAG) / READINGS_PER_THRESHOLD)
            .min(MAX_REST_SECONDS)
    }
}
