//! Counters for the statements that take the most time, and one for all the rest.

use std::collections::BTreeMap;

use crate::diagnosis::label_budget::LabelBudget;
use crate::report::{OTHER, StatementCounter};
use crate::sample::{RANKED, RankedBy, StatementId, Statements, Tally, Usage};

const MAX_COUNTED: usize = 2 * RANKED;

#[derive(Default)]
pub struct Counters {
    counted: BTreeMap<StatementId, StatementCounter>,
    other: Usage,
    budget: LabelBudget<StatementId>,
}

impl Counters {
    /// A statement keeps its series until one that takes more time needs the place.
    pub fn add(&mut self, ran: &Tally, reading: &Statements) {
        self.budget.advance(reading.taken);
        let costliest = |tally: &Tally| {
            tally
                .top(RankedBy::TotalTime, RANKED)
                .into_iter()
                .map(|(id, _)| id)
        };
        let mut earlier = std::mem::take(&mut self.counted);
        let mut incumbents: Vec<_> = (earlier.iter())
            .map(|(id, counter)| (counter.usage.seconds, *id))
            .collect();
        incumbents.sort_by(|(left, _), (right, _)| right.total_cmp(left));
        let candidates = costliest(ran)
            .chain(incumbents.into_iter().map(|(_, id)| id))
            .chain(costliest(&reading.totals));
        for id in candidates {
            let newcomer = || {
                Some(StatementCounter {
                    id: id.to_string(),
                    database: reading.details.get(&id)?.database.clone(),
                    usage: Usage::default(),
                })
            };
            if self.counted.len() < MAX_COUNTED
                && !self.counted.contains_key(&id)
                && self.budget.admits(&id)
            {
                self.counted.extend(
                    earlier
                        .remove(&id)
                        .or_else(newcomer)
                        .map(|counter| (id, counter)),
                );
            }
        }
        for (id, usage) in ran.iter() {
            let counter = self.counted.get_mut(&id);
            counter
                .map_or(&mut self.other, |counter| &mut counter.usage)
                .add(usage);
        }
    }

    pub fn shown(&self) -> Vec<StatementCounter> {
        let other = StatementCounter {
            id: OTHER.to_owned(),
            database: OTHER.to_owned(),
            usage: self.other,
        };
        self.counted.values().cloned().chain([other]).collect()
    }
}
