//! Which statements cost the most. This is the body of `/api/v1/targets/NAME/statements`.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::sample::{PlanStep, StatementsToInspect, Usage, WorkUnit};

const LEADERS_OF_A_RANKING: usize = 3;

#[derive(Debug, Serialize)]
pub struct StatementReport {
    pub work_unit: WorkUnit,
    /// Since the server's statistics were last reset.
    pub since_reset: Rankings,
    /// Over the last one or two `window`s; `None` until there have been two readings.
    pub recent: Option<Rankings>,
    /// What metrics show, counted since each statement came among them. The last is `other`.
    #[serde(skip)]
    pub counters: Vec<StatementCounter>,
    #[serde(skip)]
    pub to_inspect: StatementsToInspect,
}

impl StatementReport {
    pub fn leaders(&self) -> Leaders {
        Leaders {
            work_unit: self.work_unit,
            statements: self.since_reset.leaders().into_iter().cloned().collect(),
        }
    }
}

/// Since the last reset.
#[derive(Debug, Serialize, Deserialize)]
pub struct Leaders {
    pub work_unit: WorkUnit,
    pub statements: Vec<RankedStatement>,
}

#[derive(Debug, Serialize)]
pub struct Rankings {
    /// `None` where the server does not say.
    pub span_seconds: Option<f64>,
    /// How many different statements ran.
    pub statements: usize,
    pub by_total_time: Vec<RankedStatement>,
    pub by_calls: Vec<RankedStatement>,
    pub by_work_per_call: Vec<RankedStatement>,
}

impl Rankings {
    /// The first few in time, in calls and in work per call, by total time.
    pub fn leaders(&self) -> Vec<&RankedStatement> {
        let mut seen = BTreeSet::new();
        let mut leaders: Vec<_> = [&self.by_total_time, &self.by_calls, &self.by_work_per_call]
            .into_iter()
            .flat_map(|ranking| ranking.iter().take(LEADERS_OF_A_RANKING))
            .filter(|statement| seen.insert(&statement.id))
            .collect();
        leaders.sort_by(|left, right| right.total_seconds.total_cmp(&left.total_seconds));
        leaders
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RankedStatement {
    pub id: String,
    pub database: Option<String>,
    /// MySQL's digest, or PostgreSQL's `queryid`.
    pub digest: Option<String>,
    pub statement: Option<String>,
    pub calls: u64,
    pub total_seconds: f64,
    /// Its share of the time of all statements.
    pub time_ratio: f64,
    pub seconds_per_call: f64,
    pub work_per_call: f64,
    pub rows_per_call: f64,
    pub baseline_work_per_call: Option<f64>,
    pub is_drifting: bool,
    pub plan: Option<Vec<PlanStep>>,
    /// Why there is no plan, if one was sought.
    pub no_plan: Option<String>,
}

#[derive(Clone, Debug)]
pub struct StatementCounter {
    pub id: String,
    pub database: String,
    pub usage: Usage,
}
