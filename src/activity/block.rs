//! A target's counts over some minutes, as they are stored. A block holds its own names, so any can be deleted alone.
//!
//! It is laid out in columns of small numbers, which postcard writes as a byte each and deflate shrinks further.

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

use super::DIMENSIONS;

const DEFLATE_LEVEL: u8 = 4;
const MAX_INFLATED_BYTES: usize = 1 << 28;
const MAX_SLICES: usize = 1 << 18;
const MAX_SECOND: i64 = 1 << 40;

/// The field order is the stored format.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Block {
    pub names: Vec<CompactString>,
    /// Places in `names`, for each dimension but the statement.
    pub contexts: Vec<[u32; DIMENSIONS - 1]>,
    /// A combination is a statement, as a place in `names`, and a context. They are in the statements' order.
    pub statement_of_combination: Vec<u32>,
    pub context_of_combination: Vec<u32>,
    #[serde(skip)]
    pub slices: Vec<Slice>,
    /// Slice by slice, and within one in the combinations' order.
    pub combination_of_row: Vec<u32>,
    pub samples_of_row: Vec<u32>,
}

/// The polls of one second, minute or hour that had one `interval`. A time with no slice was not observed.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Slice {
    pub second: i64,
    pub interval_ms: u32,
    pub polls: u32,
    pub rows: u32,
}

impl Block {
    /// Each with its rows: a combination, and how often a poll found a session in it.
    pub fn slices(&self) -> impl Iterator<Item = (Slice, impl Iterator<Item = (usize, u32)>)> {
        let mut end = 0;
        self.slices.iter().map(move |slice| {
            let rows = end..end + slice.rows as usize;
            end = rows.end;
            let combinations = self.combination_of_row[rows.clone()].iter();
            let samples = self.samples_of_row[rows].iter().copied();
            (
                *slice,
                combinations.map(|place| *place as usize).zip(samples),
            )
        })
    }

    pub fn name(&self, combination: usize, dimension: usize) -> usize {
        let context = &self.contexts[self.context_of_combination[combination] as usize];
        match dimension.checked_sub(1) {
            None => self.statement_of_combination[combination] as usize,
            Some(place) => context[place] as usize,
        }
    }

    /// A rising column is written as the steps from one number to the next, and like slices, as of a server at rest, once.
    pub fn into_bytes(mut self) -> Vec<u8> {
        self.for_each_rising_run(|run| {
            let mut previous = 0;
            for number in run {
                *number -= std::mem::replace(&mut previous, *number);
            }
        });
        let start = self.slices.first().map_or(0, |first| first.second - 1);
        let mut previous = start;
        for slice in &mut self.slices {
            slice.second -= std::mem::replace(&mut previous, slice.second);
        }
        let slices = std::mem::take(&mut self.slices);
        let runs = Vec::from_iter(
            slices
                .chunk_by(Slice::eq)
                .map(|run| (run[0], run.len() as u32)),
        );
        // Writing to memory cannot fail.
        postcard::to_allocvec(&(start, runs, self)).unwrap_or_default()
    }

    /// `None` if the bytes are damaged. Every place in the result is within its list.
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let (mut second, runs, mut block): (i64, Vec<(Slice, u32)>, Self) =
            postcard::from_bytes(bytes).ok()?;
        let slices = (runs.into_iter())
            .flat_map(|(slice, count)| std::iter::repeat_n(slice, count as usize));
        block.slices = slices.take(MAX_SLICES + 1).collect();
        let rows: usize = block.slices.iter().map(|slice| slice.rows as usize).sum();
        let combinations = block.statement_of_combination.len();
        if [block.combination_of_row.len(), block.samples_of_row.len()] != [rows; 2]
            || block.slices.len() > MAX_SLICES
        {
            return None;
        }
        block.for_each_rising_run(|run| {
            let mut sum = 0_u32;
            for number in run {
                sum = sum.saturating_add(*number);
                *number = sum;
            }
        });

        for slice in &mut block.slices {
            second = second
                .checked_add(slice.second)
                .filter(|second| (0..MAX_SECOND).contains(second))?;
            slice.second = second;
        }
        let are_below =
            |places: &[u32], end: usize| places.iter().all(|place| (*place as usize) < end);
        let is_sound = block.context_of_combination.len() == combinations
            && are_below(block.contexts.as_flattened(), block.names.len())
            && are_below(&block.statement_of_combination, block.names.len())
            && are_below(&block.context_of_combination, block.contexts.len())
            && are_below(&block.combination_of_row, combinations);
        is_sound.then_some(block)
    }

    pub fn into_deflated(self) -> Vec<u8> {
        miniz_oxide::deflate::compress_to_vec_zlib(&self.into_bytes(), DEFLATE_LEVEL)
    }

    pub fn from_deflated(bytes: &[u8]) -> Option<Self> {
        let inflated =
            miniz_oxide::inflate::decompress_to_vec_zlib_with_limit(bytes, MAX_INFLATED_BYTES);
        Self::from_bytes(&inflated.ok()?)
    }

    fn for_each_rising_run(&mut self, change: impl Fn(&mut [u32])) {
        change(&mut self.statement_of_combination);
        let mut rest = self.combination_of_row.as_mut_slice();
        for slice in &self.slices {
            let run;
            (run, rest) = rest.split_at_mut(slice.rows as usize);
            change(run);
        }
    }
}
