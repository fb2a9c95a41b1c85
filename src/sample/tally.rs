//! What statements have cost, and sums, differences and rankings of that.

use serde::{Deserialize, Serialize};

use super::StatementId;

/// How many statements each ranking holds.
pub const RANKED: usize = 10;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    pub calls: u64,
    pub seconds: f64,
    /// The part of `seconds` spent waiting for locks, as far as the server tells it apart.
    pub lock_seconds: f64,
    pub work: u64,
    /// Returned or changed.
    pub rows: u64,
    /// MySQL: the calls that read a table without an index.
    pub scans: u64,
}

impl Usage {
    /// If the counters were reset in between, all that they hold is new.
    pub fn since(self, earlier: Self) -> Self {
        let calls = self.calls.checked_sub(earlier.calls);
        let Some((calls, work)) = calls.zip(self.work.checked_sub(earlier.work)) else {
            return self;
        };
        Self {
            calls,
            work,
            seconds: (self.seconds - earlier.seconds).max(0.0),
            lock_seconds: (self.lock_seconds - earlier.lock_seconds).max(0.0),
            rows: self.rows.saturating_sub(earlier.rows),
            scans: self.scans.saturating_sub(earlier.scans),
        }
    }

    pub fn add(&mut self, more: Self) {
        self.calls = self.calls.saturating_add(more.calls);
        self.seconds += more.seconds;
        self.lock_seconds += more.lock_seconds;
        self.work = self.work.saturating_add(more.work);
        self.rows = self.rows.saturating_add(more.rows);
        self.scans = self.scans.saturating_add(more.scans);
    }

    pub fn per_call(self, amount: f64) -> f64 {
        amount / self.calls.max(1) as f64
    }

    pub fn work_per_call(self) -> f64 {
        self.per_call(self.work as f64)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RankedBy {
    TotalTime,
    Calls,
    WorkPerCall,
}

impl RankedBy {
    pub const ALL: [Self; 3] = [Self::TotalTime, Self::Calls, Self::WorkPerCall];

    fn measure(self, usage: Usage) -> f64 {
        match self {
            Self::TotalTime => usage.seconds,
            Self::Calls => usage.calls as f64,
            Self::WorkPerCall => usage.work_per_call(),
        }
    }
}

/// The usage of every statement that ran in some span, sorted by id.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Tally(Vec<(StatementId, Usage)>);

impl FromIterator<(StatementId, Usage)> for Tally {
    /// Entries with one id are summed.
    fn from_iter<I: IntoIterator<Item = (StatementId, Usage)>>(entries: I) -> Self {
        let mut entries: Vec<_> = entries.into_iter().collect();
        entries.retain(|(_, usage)| usage.calls > 0);
        entries.sort_unstable_by_key(|(id, _)| *id);
        entries.dedup_by(|(id, usage), (kept_id, kept)| {
            (id == kept_id).then(|| kept.add(*usage)).is_some()
        });
        entries.shrink_to_fit();
        Self(entries)
    }
}

impl Tally {
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (StatementId, Usage)> {
        self.0.iter().copied()
    }

    pub fn get(&self, id: StatementId) -> Option<Usage> {
        let position = self.0.binary_search_by_key(&id, |(id, _)| *id).ok()?;
        self.0.get(position).map(|(_, usage)| *usage)
    }

    pub fn since(&self, earlier: &Self) -> Self {
        self.iter()
            .map(|(id, usage)| (id, usage.since(earlier.get(id).unwrap_or_default())))
            .collect()
    }

    pub fn sum(&self) -> Usage {
        let mut sum = Usage::default();
        self.iter().for_each(|(_, usage)| sum.add(usage));
        sum
    }

    /// Highest first.
    pub fn top(&self, by: RankedBy, max: usize) -> Vec<(StatementId, Usage)> {
        let mut top: Vec<(StatementId, Usage)> = Vec::new();
        for (id, usage) in self.iter() {
            let place = top.partition_point(|(_, other)| by.measure(*other) >= by.measure(usage));
            if place < max {
                top.insert(place, (id, usage));
                top.truncate(max);
            }
        }
        top
    }

    /// Whatever is in one of the rankings; an id may come more than once.
    pub fn ranked(&self) -> impl Iterator<Item = StatementId> {
        let tops = RankedBy::ALL
            .into_iter()
            .flat_map(|by| self.top(by, RANKED));
        tops.map(|(id, _)| id)
    }

    /// Counted from 1.
    pub fn rank_by_time(&self, id: StatementId) -> Option<usize> {
        let seconds = self.get(id)?.seconds;
        let ahead = self.iter().filter(|(_, other)| other.seconds > seconds);
        Some(ahead.count() + 1)
    }
}
