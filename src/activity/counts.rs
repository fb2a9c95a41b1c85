//! Counts of sessions as they are being added up, from polls or from finer blocks.

use std::collections::BTreeMap;

use compact_str::CompactString;
use fnv::{FnvBuildHasher, FnvHashMap};
use indexmap::IndexSet;

use super::Dimension::{self, Application, Database, Host, RootBlocker, Statement, User, Wait};
use super::block::{Block, Slice};
use super::{DIMENSIONS, NOT_BLOCKED, floor};
use crate::report::OTHER;

/// What a rare combination gives up, in turn, until there are few enough. The wait and the statement stay
/// joined for as long as either is told.
const FOLDS: [&[Dimension]; 4] = [
    &[Host],
    &[Application, User, Database],
    &[Statement],
    &[Wait, RootBlocker],
];

/// For each dimension, a place among the names.
type Combination = [u32; DIMENSIONS];

#[derive(Default)]
pub struct Counts {
    names: IndexSet<CompactString>,
    combinations: IndexSet<Combination, FnvBuildHasher>,
    /// By first second and `interval` in milliseconds.
    slices: BTreeMap<(i64, u32), Polls>,
    rows: usize,
}

#[derive(Default)]
struct Polls {
    count: u32,
    /// A place among the combinations, and its samples. One may occur several times.
    rows: Vec<(u32, u32)>,
}

impl Counts {
    /// A measure of the memory that it takes; 0 if it is empty.
    pub fn size(&self) -> usize {
        self.rows + self.slices.len()
    }

    pub fn add_poll<'a>(
        &mut self,
        second: i64,
        interval_ms: u32,
        sessions: impl Iterator<Item = [&'a str; DIMENSIONS]>,
    ) {
        let rows: Vec<_> = sessions.map(|names| (self.place(names), 1)).collect();
        self.add((second, interval_ms), 1, rows);
    }

    /// Adds the slices whose second is `wanted`, merged into slices of `unit_seconds`.
    pub fn add_block(&mut self, block: &Block, unit_seconds: i64, wanted: impl Fn(i64) -> bool) {
        let mut places = vec![None; block.statement_of_combination.len()];
        for (slice, rows) in block.slices().filter(|(slice, _)| wanted(slice.second)) {
            let rows = rows.map(|(combination, samples)| {
                let name = |dimension| block.names[block.name(combination, dimension)].as_str();
                let place = places[combination]
                    .get_or_insert_with(|| self.place(std::array::from_fn(name)));
                (*place, samples)
            });
            let rows = rows.collect();
            self.add(
                (floor(slice.second, unit_seconds), slice.interval_ms),
                slice.polls,
                rows,
            );
        }
    }

    fn add(&mut self, slice: (i64, u32), polls: u32, rows: Vec<(u32, u32)>) {
        self.rows += rows.len();
        let known = self.slices.entry(slice).or_default();
        known.count = known.count.saturating_add(polls);
        known.rows.extend(rows);
    }

    fn place(&mut self, names: [&str; DIMENSIONS]) -> u32 {
        let combination = names.map(|name| self.place_of_name(name));
        self.combinations.insert_full(combination).0 as u32
    }

    fn place_of_name(&mut self, name: &str) -> u32 {
        let known = self.names.get_index_of(name);
        known.unwrap_or_else(|| self.names.insert_full(name.into()).0) as u32
    }

    /// Renames the rarest values `other`, until no more combinations are left than `max` allows for so many samples.
    pub fn fold(&mut self, max: impl Fn(u64) -> usize) {
        let mut samples = vec![0_u64; self.combinations.len()];
        for (place, count) in self.slices.values().flat_map(|polls| &polls.rows) {
            samples[*place as usize] += u64::from(*count);
        }
        let max = max(samples.iter().sum());
        if samples.len() <= max {
            return;
        }
        let folded = self.folded(&samples, max);
        self.combinations.clear();
        let places: Vec<u32> = (folded.into_iter())
            .map(|one| self.combinations.insert_full(one).0 as u32)
            .collect();
        for (place, _) in self.slices.values_mut().flat_map(|polls| &mut polls.rows) {
            *place = places[*place as usize];
        }
    }

    /// What each combination becomes. A value that is rare by itself, such as a name with a process id in it, goes
    /// first, and takes no other with it.
    fn folded(&mut self, samples: &[u64], max: usize) -> Vec<Combination> {
        let [other, not_blocked] = [OTHER, NOT_BLOCKED].map(|name| self.place_of_name(name));
        let give_up = |name: &mut u32| *name = if *name == not_blocked { *name } else { other };
        let mut samples_of_name = vec![[0_u64; DIMENSIONS]; self.names.len()];
        for (combination, samples) in self.combinations.iter().zip(samples) {
            for (dimension, name) in combination.iter().enumerate() {
                samples_of_name[*name as usize][dimension] += samples;
            }
        }
        let mut rare = 1;
        loop {
            let mut folded: Vec<Combination> = self.combinations.iter().copied().collect();
            for combination in &mut folded {
                for dimension in FOLDS.iter().copied().flatten().map(|one| *one as usize) {
                    if samples_of_name[combination[dimension] as usize][dimension] <= rare {
                        give_up(&mut combination[dimension]);
                    }
                }
            }
            for dimensions in FOLDS.into_iter().chain([&[][..]]) {
                let mut merged: FnvHashMap<Combination, u64> = FnvHashMap::default();
                for (combination, samples) in folded.iter().zip(samples) {
                    *merged.entry(*combination).or_default() += samples;
                }
                if merged.len() <= max {
                    return folded;
                }
                for combination in folded.iter_mut().filter(|one| merged[&**one] <= rare) {
                    dimensions
                        .iter()
                        .for_each(|one| give_up(&mut combination[*one as usize]));
                }
            }
            rare += 1 + rare / 2;
        }
    }

    pub fn into_block(self) -> Block {
        let mut order: Vec<(usize, &Combination)> = self.combinations.iter().enumerate().collect();
        order.sort_unstable_by_key(|(_, combination)| **combination);
        // Statements are named first, so that their places rise. Names that folding has left unused are dropped.
        let mut names: IndexSet<u32, FnvBuildHasher> =
            order.iter().map(|(_, one)| one[0]).collect();
        let mut contexts: IndexSet<_, FnvBuildHasher> = IndexSet::default();
        let (mut block, mut places) = (Block::default(), vec![0; order.len()]);
        for (place, (earlier_place, combination)) in (0..).zip(order) {
            places[earlier_place] = place;
            let [statement, context @ ..] =
                combination.map(|name| names.insert_full(name).0 as u32);
            block.statement_of_combination.push(statement);
            block
                .context_of_combination
                .push(contexts.insert_full(context).0 as u32);
        }
        block.names = names
            .iter()
            .map(|name| self.names[*name as usize].clone())
            .collect();
        block.contexts = contexts.into_iter().collect();
        for ((second, interval_ms), Polls { count, mut rows }) in self.slices {
            rows.iter_mut()
                .for_each(|(place, _)| *place = places[*place as usize]);
            rows.sort_unstable();
            let earlier_rows = block.samples_of_row.len();
            for same in rows.chunk_by(|(one, _), (next, _)| one == next) {
                block.combination_of_row.push(same[0].0);
                block.samples_of_row.push(
                    same.iter()
                        .fold(0_u32, |sum, (_, samples)| sum.saturating_add(*samples)),
                );
            }
            let rows = (block.samples_of_row.len() - earlier_rows) as u32;
            block.slices.push(Slice {
                second,
                interval_ms,
                polls: count,
                rows,
            });
        }
        block
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn samples_by(block: &Block, dimension: Dimension) -> BTreeMap<&str, u32> {
        let mut sums = BTreeMap::new();
        for (combination, samples) in block.slices().flat_map(|(_, rows)| rows) {
            let name = block.names[block.name(combination, dimension as usize)].as_str();
            *sums.entry(name).or_default() += samples;
        }
        sums
    }

    fn counts() -> Counts {
        let mut counts = Counts::default();
        for second in 0..600 {
            let unique = format!("job-{second}");
            let sessions = [
                [
                    "a",
                    "running",
                    &unique,
                    "u",
                    "d",
                    "h",
                    NOT_BLOCKED,
                    "client",
                ],
                [&unique, "tuple", "web", "u", "d", "h", "checkout", "client"],
            ];
            counts.add_poll(second, 1000, sessions.into_iter());
        }
        counts
    }

    #[test]
    fn folding_gives_up_only_the_rare_and_keeps_the_totals() {
        let mut counts = counts();
        counts.fold(|_| 50);
        let block = Block::from_deflated(&counts.into_block().into_deflated()).unwrap();
        for (dimension, names) in [
            (Statement, ["a", OTHER]),
            (Application, ["web", OTHER]),
            (Wait, ["running", "tuple"]),
            (RootBlocker, [NOT_BLOCKED, "checkout"]),
        ] {
            assert_eq!(
                samples_by(&block, dimension),
                names.map(|name| (name, 600)).into()
            );
        }
        assert!(!block.names.iter().any(|name| name.starts_with("job")));
    }

    #[test]
    fn damaged_bytes_give_no_block_or_a_sound_one() {
        let block = counts().into_block();
        let bytes = block.clone().into_bytes();
        assert_eq!(Block::from_bytes(&bytes), Some(block));
        let mut random = fastrand::Rng::with_seed(1);
        let mut refused = 0;
        for _ in 0..200 {
            let mut damaged = bytes.clone();
            damaged[random.usize(..bytes.len())] = random.u8(..);
            match Block::from_bytes(&damaged) {
                Some(block) => Counts::default().add_block(&block, 60, |_| true),
                None => refused += 1,
            }
        }
        assert!(refused > 0);
    }
}
