//! The baselines of one target. They are loaded from outside, and their changes are taken from outside.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::Baseline;
use crate::sample::{Moment, StatementId, Statements, Tally, Usage};

/// Beyond this, those that have not run for the longest are forgotten.
pub const MAX_BASELINES: usize = 20_000;
/// A window lasts until it holds this many calls, so that a rare statement is judged too.
const MIN_CALLS: u64 = 20;
/// A baseline whose verdict stands is stored this often.
const SAVE_SECONDS: u32 = 3600;

#[derive(Default)]
pub struct Baselines {
    known: BTreeMap<StatementId, Baseline>,
    /// Each statement's calls since its last window closed, and the monotonic seconds of the first reading.
    open_windows: HashMap<StatementId, (f64, Usage)>,
    changed: BTreeSet<StatementId>,
    /// Counts changes that come between two readings.
    pub revision: u64,
}

impl Baselines {
    /// What was stored stands over what has been learnt while waiting for it.
    pub fn load(&mut self, stored: Vec<(StatementId, Baseline)>) {
        for (id, baseline) in stored {
            self.changed.remove(&id);
            self.known.insert(id, baseline);
        }
        self.revision += 1;
    }

    pub fn accept(&mut self, id: StatementId) {
        if let Some(baseline) = self.known.get_mut(&id) {
            if baseline.drifting_since.is_some() {
                baseline.accept();
            }
            self.changed.insert(id);
            self.revision += 1;
        }
    }

    /// Up to `max` of those that should be stored.
    pub fn take_changes(&mut self, max: usize) -> Vec<(StatementId, Baseline)> {
        let ids = std::iter::from_fn(|| self.changed.pop_first());
        ids.filter_map(|id| Some((id, self.known.get(&id)?.clone())))
            .take(max)
            .collect()
    }

    /// For changes that could not be stored.
    pub fn return_changes(&mut self, ids: impl IntoIterator<Item = StatementId>) {
        self.changed.extend(ids);
    }

    pub fn get(&self, id: StatementId) -> Option<&Baseline> {
        self.known.get(&id)
    }

    /// Worst first.
    pub fn drifting(&self) -> Vec<(StatementId, &Baseline)> {
        let all = self.known.iter().map(|(id, baseline)| (*id, baseline));
        let mut drifting: Vec<_> = all
            .filter(|(_, baseline)| baseline.drifting_since.is_some())
            .collect();
        drifting.sort_by_key(|(_, baseline)| {
            Reverse((baseline.latest.work - baseline.level.work) as u64)
        });
        drifting
    }

    /// `ran` is what happened between the readings at `began` and `now`.
    pub fn observe(&mut self, ran: &Tally, began: Moment, of: &Statements, window_seconds: f64) {
        let (now, unit) = (of.taken, of.unit);
        let at = super::unix_seconds(now);
        for (id, usage) in ran.iter() {
            let (_, window) = (self.open_windows.entry(id))
                .or_insert((began.monotonic_seconds, Usage::default()));
            window.add(usage);
            if let Some(baseline) = self.known.get_mut(&id) {
                let period = |time: u32| time / SAVE_SECONDS;
                if period(baseline.last_run) != period(at) || baseline.drifting_since.is_some() {
                    self.changed.insert(id);
                }
                baseline.last_run = at;
            }
        }
        self.open_windows.retain(|id, (opened, window)| {
            let has_lasted = now.monotonic_seconds - *opened >= window_seconds;
            match self.known.get_mut(id) {
                _ if window.calls < MIN_CALLS => return true,
                Some(_) if !has_lasted => return true,
                Some(baseline) => {
                    let before = (baseline.level, baseline.drifting_since);
                    baseline.observe(*window, at, unit);
                    if before != (baseline.level, baseline.drifting_since) {
                        self.changed.insert(*id);
                    }
                }
                None => {
                    self.known.insert(*id, Baseline::first(*window, at));
                    self.changed.insert(*id);
                }
            }
            false
        });
        self.forget_overflow();
    }

    fn forget_overflow(&mut self) {
        if let Some(excess @ 1..) = self.known.len().checked_sub(MAX_BASELINES) {
            let mut by_age: Vec<_> = (self.known.iter())
                .map(|(id, baseline)| (baseline.last_run, *id))
                .collect();
            by_age.sort_unstable();
            for (_, id) in by_age.into_iter().take(excess) {
                self.known.remove(&id);
                self.changed.remove(&id);
            }
        }
        // Statements that are each run once, as with generated table names, would pile up here.
        if self.open_windows.len() > MAX_BASELINES {
            self.open_windows
                .retain(|id, (_, window)| window.calls >= MIN_CALLS || self.known.contains_key(id));
        }
    }
}
