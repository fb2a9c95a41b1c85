//! What one scraper has been shown. `rate()` cannot see the rise that a series is born with, so a counter that is
//! new to a scraper is shown to it as 0 once.

use std::collections::HashMap;
use std::hash::{BuildHasher, Hash};

use compact_str::CompactString;
use fnv::FnvBuildHasher;

use super::exposition::ValuesByLabels;

/// Hashes stand for the names, to keep it small.
#[derive(Default)]
pub struct Scraper {
    /// For each target and metric, its series in the latest scrape that had any.
    shown: HashMap<CompactString, HashMap<u64, Vec<u64>>>,
    has_newcomer: bool,
}

pub(super) struct Shown<'a> {
    series: &'a mut HashMap<u64, Vec<u64>>,
    /// To a first scrape everything is new, and whoever looks only once wants the true values.
    is_first: bool,
}

impl Scraper {
    pub(super) fn of_target(&mut self, name: &str) -> Shown<'_> {
        let is_first = !self.shown.contains_key(name);
        self.has_newcomer |= is_first;
        Shown {
            series: self.shown.entry(name.into()).or_default(),
            is_first,
        }
    }

    /// It can grow only when a target is new to it, so only then are the removed ones looked for.
    pub fn keep_targets(&mut self, is_watched: impl Fn(&str) -> bool) {
        if self.has_newcomer {
            self.has_newcomer = false;
            self.shown.retain(|name, _| is_watched(name));
        }
    }
}

impl Shown<'_> {
    pub fn zero_the_new(&mut self, metric: impl Hash, values: &mut ValuesByLabels) {
        let earlier = self
            .series
            .insert(hash(metric), values.keys().map(hash).collect());
        let earlier = earlier.unwrap_or_default();
        for (labels, value) in values {
            if !self.is_first && !earlier.contains(&hash(labels)) {
                *value = 0.0;
            }
        }
    }
}

fn hash(value: impl Hash) -> u64 {
    FnvBuildHasher::default().hash_one(value)
}
