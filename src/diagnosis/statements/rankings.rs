//! The statements that lead by total time, by calls and by work per call.

use std::collections::BTreeMap;

use super::{Baselines, rounded};
use crate::report::{RankedStatement, Rankings};
use crate::sample::{RANKED, RankedBy, StatementId, Statements, Tally, Usage};
use crate::sql_text::TextPolicy;

pub struct Ranker<'a> {
    pub reading: &'a Statements,
    pub baselines: &'a Baselines,
    pub drifting: &'a [StatementId],
    pub policy: TextPolicy,
    /// One statement is in several rankings, and masking it is most of their cost.
    pub shown: BTreeMap<StatementId, Option<String>>,
}

impl Ranker<'_> {
    pub fn rankings(&mut self, tally: &Tally, span_seconds: Option<f64>) -> Rankings {
        let all_seconds = tally.sum().seconds;
        let mut top = |by| {
            let top = tally.top(by, RANKED).into_iter();
            top.map(|(id, usage)| self.ranked(id, usage, all_seconds))
                .collect()
        };
        Rankings {
            span_seconds: span_seconds.map(rounded),
            statements: tally.iter().len(),
            by_total_time: top(RankedBy::TotalTime),
            by_calls: top(RankedBy::Calls),
            by_work_per_call: top(RankedBy::WorkPerCall),
        }
    }

    fn ranked(&mut self, id: StatementId, usage: Usage, all_seconds: f64) -> RankedStatement {
        let details = self.reading.details.get(&id);
        let plan = details.and_then(|details| details.analysis.as_ref()?.plan.clone());
        RankedStatement {
            id: id.to_string(),
            database: details.map(|details| details.database.clone()),
            digest: details.map(|details| details.digest.clone()),
            statement: (self.shown.entry(id))
                .or_insert_with(|| details?.text.as_ref()?.shown(self.policy))
                .clone(),
            calls: usage.calls,
            total_seconds: rounded(usage.seconds),
            time_ratio: rounded(usage.seconds / all_seconds.max(f64::MIN_POSITIVE)),
            seconds_per_call: rounded(usage.per_call(usage.seconds)),
            work_per_call: rounded(usage.work_per_call()),
            rows_per_call: rounded(usage.per_call(usage.rows as f64)),
            baseline_work_per_call: self
                .baselines
                .get(id)
                .map(|baseline| rounded(baseline.level.work)),
            is_drifting: self.drifting.contains(&id),
            no_plan: plan.clone().and_then(Result::err),
            plan: plan.and_then(Result::ok),
        }
    }
}
