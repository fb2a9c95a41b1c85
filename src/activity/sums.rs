//! Adds up the rows of blocks by one dimension, in all and step by step.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use compact_str::CompactString;
use indexmap::IndexSet;

use super::block::Block;
use super::resolution::step_of_at_least;
use super::{Dimension, Group, NOT_BLOCKED, Point, floor, time_of};
use crate::report::OTHER;

/// The rest are summed as `other`.
const MAX_GROUPS: usize = 1000;
const MAX_GROUPS_IN_SERIES: usize = 8;

#[derive(Clone, Copy, Default)]
struct Total {
    session_ms: u64,
    samples: u64,
}

impl Total {
    fn add(&mut self, other: Self) {
        self.session_ms = self.session_ms.saturating_add(other.session_ms);
        self.samples = self.samples.saturating_add(other.samples);
    }
}

pub struct Sums {
    by: Dimension,
    conditions: Vec<(Dimension, String)>,
    /// A statement that was first counted under a key from its text is shown under its id.
    ranked_as: HashMap<String, String>,
    step_seconds: i64,
    keys: IndexSet<CompactString>,
    /// A step's first second, a place among the keys, and a part of what they add up to.
    cells: Vec<(i64, usize, Total)>,
    observed_ms: BTreeMap<i64, u64>,
    longest_interval_ms: u32,
}

fn seconds(milliseconds: u64) -> f64 {
    milliseconds as f64 / 1000.0
}

/// To six places, so that one sample in a week is not 0.
pub fn mean(session_seconds: f64, observed_seconds: f64) -> Option<f64> {
    (observed_seconds > 0.0).then(|| (session_seconds / observed_seconds * 1e6).round() / 1e6)
}

impl Sums {
    pub fn new(
        by: Dimension,
        mut conditions: Vec<(Dimension, String)>,
        ranked_as: HashMap<String, String>,
        step_seconds: i64,
    ) -> Self {
        for (_, key) in conditions
            .iter_mut()
            .filter(|(of, _)| *of == Dimension::Statement)
        {
            *key = ranked_as.get(key).unwrap_or(key).clone();
        }
        Self {
            by,
            conditions,
            ranked_as,
            step_seconds,
            keys: IndexSet::from_iter([OTHER.into()]),
            cells: Vec::new(),
            observed_ms: BTreeMap::new(),
            longest_interval_ms: 0,
        }
    }

    pub fn add(&mut self, block: &Block, span: &Range<i64>) {
        if !block
            .slices
            .iter()
            .any(|slice| span.contains(&slice.second))
        {
            return;
        }
        let counted_under = self.counted_under(block);
        // By the block's own names, and for one step at a time: most rows then cost two array look-ups.
        let mut totals = vec![Total::default(); block.names.len()];
        let mut step = None;
        for (slice, rows) in block
            .slices()
            .filter(|(slice, _)| span.contains(&slice.second))
        {
            let start = floor(slice.second, self.step_seconds);
            if let Some(ended) = step.replace(start).filter(|earlier| *earlier != start) {
                self.take(ended, block, &mut totals);
            }
            let interval_ms = u64::from(slice.interval_ms);
            let observed_ms = self.observed_ms.entry(start).or_default();
            *observed_ms = observed_ms.saturating_add(u64::from(slice.polls) * interval_ms);
            self.longest_interval_ms = self.longest_interval_ms.max(slice.interval_ms);
            for (combination, samples) in rows {
                if let Some(name) = counted_under[combination] {
                    let samples = u64::from(samples);
                    totals[name as usize].add(Total {
                        session_ms: samples * interval_ms,
                        samples,
                    });
                }
            }
        }
        if let Some(ended) = step {
            self.take(ended, block, &mut totals);
        }
    }

    fn shown<'a>(&'a self, dimension: Dimension, name: &'a str) -> &'a str {
        let id = (dimension == Dimension::Statement).then(|| self.ranked_as.get(name));
        id.flatten().map_or(name, String::as_str)
    }

    /// For each combination that meets the conditions, its name in the dimension that is grouped by.
    fn counted_under(&self, block: &Block) -> Vec<Option<u32>> {
        let passes = |dimension: Dimension, name: &CompactString| {
            let mut conditions = self.conditions.iter().filter(|(of, _)| *of == dimension);
            conditions.all(|(_, wanted)| self.shown(dimension, name) == wanted)
                && (dimension != self.by || name != NOT_BLOCKED)
        };
        let statements: Vec<bool> = (block.names.iter())
            .map(|name| passes(Dimension::Statement, name))
            .collect();
        let context_passes = |context: &[u32]| {
            let dimensions = <Dimension as strum::IntoEnumIterator>::iter().skip(1);
            (dimensions.zip(context))
                .all(|(dimension, name)| passes(dimension, &block.names[*name as usize]))
        };
        let contexts: Vec<bool> = block
            .contexts
            .iter()
            .map(|context| context_passes(context))
            .collect();
        let combinations =
            (block.statement_of_combination.iter()).zip(&block.context_of_combination);
        (combinations.enumerate())
            .map(|(place, (statement, context))| {
                (statements[*statement as usize] && contexts[*context as usize])
                    .then(|| block.name(place, self.by as usize) as u32)
            })
            .collect()
    }

    fn take(&mut self, step: i64, block: &Block, totals: &mut [Total]) {
        for (name, total) in block
            .names
            .iter()
            .zip(totals)
            .filter(|(_, total)| total.samples > 0)
        {
            let key = self.keys.insert_full(self.shown(self.by, name).into()).0;
            self.cells.push((step, key, std::mem::take(total)));
        }
    }

    pub fn observed_seconds(&self) -> f64 {
        self.observed_ms.values().map(|ms| *ms as f64).sum::<f64>() / 1000.0
    }

    /// The key that the statement in the conditions is shown under.
    pub fn statement(&self) -> Option<&String> {
        let condition = self
            .conditions
            .iter()
            .find(|(of, _)| *of == Dimension::Statement);
        condition.map(|(_, key)| key)
    }

    pub fn groups(&self) -> Vec<Group> {
        let mut totals: Vec<_> = self
            .keys
            .iter()
            .map(|key| (key, Total::default()))
            .collect();
        for (_, key, total) in &self.cells {
            totals[*key].1.add(*total);
        }
        let largest_first =
            |(key, total): &(&CompactString, Total)| (Reverse(total.session_ms), (*key).clone());
        // The first is `other`.
        totals[1..].sort_by_cached_key(largest_first);
        for (_, total) in totals.split_off(totals.len().min(MAX_GROUPS)) {
            totals[0].1.add(total);
        }
        totals.retain(|(_, total)| total.samples > 0);
        totals.sort_by_cached_key(largest_first);
        let observed_seconds = self.observed_seconds();
        let group = |(key, total): (&CompactString, Total)| Group {
            key: key.to_string(),
            statement: None,
            session_seconds: seconds(total.session_ms),
            mean_active_sessions: mean(seconds(total.session_ms), observed_seconds).unwrap_or(0.0),
            samples: total.samples,
        };
        totals.into_iter().map(group).collect()
    }

    /// With its step, which is no shorter than an `interval`, or the time between two polls would look like a gap.
    pub fn series(&self, span: &Range<i64>, groups: &[Group]) -> (i64, Vec<Point>) {
        let interval_seconds = i64::from(self.longest_interval_ms.div_ceil(1000));
        let step = step_of_at_least(interval_seconds.max(self.step_seconds), self.step_seconds);
        let named: Vec<&str> = (groups.iter().map(|group| group.key.as_str()))
            .filter(|key| *key != OTHER)
            .take(MAX_GROUPS_IN_SERIES)
            .collect();
        let layer =
            |key: &CompactString| *named.iter().find(|name| key == **name).unwrap_or(&OTHER);
        let layers: Vec<&str> = self.keys.iter().map(layer).collect();
        let starts = (floor(span.start, step)..span.end)
            .step_by(step as usize)
            .filter(|_| !span.is_empty());
        let mut steps: BTreeMap<i64, (f64, BTreeMap<&str, f64>)> =
            starts.map(|start| (start, Default::default())).collect();
        for (start, observed_ms) in &self.observed_ms {
            steps.entry(floor(*start, step)).or_default().0 += *observed_ms as f64;
        }
        for (start, key, total) in &self.cells {
            let (_, session_ms) = steps.entry(floor(*start, step)).or_default();
            *session_ms.entry(layers[*key]).or_default() += total.session_ms as f64;
        }
        // A step at either end may hold too little of the span for a poll to fall in it.
        steps.retain(|start, (observed_ms, _)| {
            let is_at_an_end = *start <= span.start || start + step >= span.end;
            let seconds = span.end.min(start + step) - span.start.max(*start);
            *observed_ms > 0.0 || !is_at_an_end || seconds > interval_seconds
        });
        let point = |(start, (observed_ms, session_ms)): (i64, (f64, BTreeMap<&str, f64>))| Point {
            at: time_of(start),
            observed_seconds: observed_ms / 1000.0,
            mean_active_sessions: mean(
                session_ms.values().fold(0.0, |sum, ms| sum + ms),
                observed_ms,
            ),
            groups: (session_ms.into_iter())
                .filter_map(|(key, ms)| Some((key.to_owned(), mean(ms, observed_ms)?)))
                .collect(),
        };
        (step, steps.into_iter().map(point).collect())
    }
}
