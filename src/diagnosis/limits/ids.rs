//! `ids_running_out`: a sequence or counter nears the largest value of a column that it feeds.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Serialize;

use crate::config::Threshold;
use crate::diagnosis::window::Window;
use crate::diagnosis::{Context, Detector, Output, diagnosis};
use crate::human;
use crate::report::{Evidence, Finding, Kind, Level};
use crate::sample::{Collector, Engine, IdCounter};

const ID_USED_RATIO: Threshold = Threshold::ratio("id_used_ratio", 0.75);

diagnosis! {
    kind: IdsRunningOut,
    thresholds: [ID_USED_RATIO],
    collectors: [IdCounters],
    metrics: {
        USED: Gauge "id_used_ratio" ["database", "object"] "The share of a column's ids that is used, for the fullest twenty.";
    },
    labels: ObjectAndApplication,
    prevention: "Make ids, and the foreign keys that refer to them, bigint from the start.",
    detector: IdsRunningOut::default(),
}

const DAY_SECONDS: f64 = 86_400.0;
/// A whole week, so that a weekend does not flatter the pace.
const PACE_SPAN: Duration = Duration::from_secs(7 * 86_400);
const CRITICAL_RATIO: f64 = 0.95;
const CRITICAL_DAYS: f64 = 7.0;

/// The ids left, by database and object.
#[derive(Default)]
struct IdsRunningOut(BTreeMap<(String, String), Window<u64>>);

impl Detector for IdsRunningOut {
    fn observe(&mut self, context: &Context<'_>, out: &mut Output) {
        let counters = &context.sample.slow.id_counters;
        // A failed read must not erase the pace.
        if counters.is_empty() {
            return;
        }
        let mut earlier = std::mem::take(&mut self.0);
        for counter in counters {
            let key = (counter.database.clone(), counter.object.clone());
            // Where two sequences feed one column, the fuller stands.
            if self.0.contains_key(&key) {
                continue;
            }
            let mut left = earlier.remove(&key).unwrap_or_default();
            if left
                .latest()
                .is_some_and(|latest| *latest < counter.ids_left)
            {
                left.clear();
            }
            left.push(counter.taken, counter.ids_left, PACE_SPAN);
            out.add(
                &USED,
                &[&counter.database, &counter.object],
                counter.used_ratio,
            );
            if counter.used_ratio >= context.target.thresholds.get(ID_USED_RATIO)
                && !super::is_left_to_primary(context, Collector::IdCounters)
            {
                let ids_per_day = left.ends().map(|(first, last, seconds)| {
                    first.saturating_sub(*last) as f64 / seconds * DAY_SECONDS
                });
                out.findings.push(finding(context, counter, ids_per_day));
            }
            self.0.insert(key, left);
        }
    }
}

#[derive(Serialize)]
struct IdEvidence<'a> {
    database: Option<&'a str>,
    sequence: Option<&'a str>,
    column_type: Option<&'a str>,
    used_ratio: f64,
    ids_left: u64,
    /// Null until two readings differ.
    days_left: Option<f64>,
}

fn finding(context: &Context<'_>, counter: &IdCounter, ids_per_day: Option<f64>) -> Finding {
    let days_left = ids_per_day
        .filter(|pace| *pace > 0.0)
        .map(|pace| counter.ids_left as f64 / pace);
    let is_critical =
        counter.used_ratio >= CRITICAL_RATIO || days_left.is_some_and(|days| days < CRITICAL_DAYS);
    let level = if is_critical {
        Level::Critical
    } else {
        Level::Warning
    };
    let database = Some(counter.database.as_str()).filter(|name| !name.is_empty());
    let remedy = match context.engine() {
        _ if counter.is_bound_by_sequence => {
            "The sequence's own type or bound ends before any column's. Raise it with ALTER SEQUENCE, which rewrites no table, if nothing else relies on that bound."
        }
        Engine::Postgres => {
            "Widen the column to bigint, with every foreign key that refers to it and the sequence itself. ALTER COLUMN TYPE \
            blocks the table while it rewrites it, so on a large one fill a new column in batches and swap the two."
        }
        _ => {
            "Widen the column to BIGINT, with every foreign key that refers to it. That copies the table and blocks writes, so on a \
            large one use an online schema change tool."
        }
    };
    Finding {
        summary: format!(
            "{}{} has used {}% of its ids and has {} left{}.",
            counter.object,
            human::optional(database, |name| format!(" in {name}")),
            (counter.used_ratio * 100.0).floor(),
            counter.ids_left,
            human::optional(days_left, |days| format!(
                ", about {} at the pace so far",
                human::duration(days * DAY_SECONDS)
            )),
        ),
        object: Some(counter.object.clone()),
        evidence: Evidence::of(IdEvidence {
            database,
            sequence: counter.sequence.as_deref(),
            column_type: counter.column_type.as_deref(),
            used_ratio: counter.used_ratio,
            ids_left: counter.ids_left,
            days_left,
        }),
        remedy: format!("{remedy} Once none is left, every insert fails."),
        ..context.finding(
            Kind::IdsRunningOut,
            level,
            &(human::optional(database, |name| format!("{name}:")) + &counter.object),
        )
    }
}
