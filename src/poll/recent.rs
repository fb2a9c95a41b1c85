//! The last few minutes of every target, for the pages' charts. It keeps numbers only: under 8 kB a target.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use crate::report::{Report, StatementReport};
use crate::sample::Layer;

const STEP_SECONDS: u32 = 2;
const SPAN_SECONDS: u32 = 300;
const MAX_STEPS: usize = (SPAN_SECONDS / STEP_SECONDS) as usize;
const MAX_COSTS: usize = 10;

/// Oldest first. `None` is a time at which the value could not be told.
pub type Points = Vec<(SystemTime, Option<f64>)>;

#[derive(Clone, Copy, PartialEq)]
pub enum Gauge {
    Waiters(Layer),
    LongestWaitSeconds,
    Connections,
    PoolerQueue,
}

const GAUGES: [Gauge; 6] = [
    Gauge::Waiters(Layer::Metadata),
    Gauge::Waiters(Layer::Row),
    Gauge::Waiters(Layer::Advisory),
    Gauge::LongestWaitSeconds,
    Gauge::Connections,
    Gauge::PoolerQueue,
];

impl Gauge {
    fn read(self, report: &Report) -> Option<f32> {
        let (sample, layers) = (report.sample.as_ref().ok()?, &report.measures.layers);
        match self {
            Self::Waiters(layer) => Some(layers.get(&layer)?.waiters as f32),
            Self::LongestWaitSeconds => layers
                .values()
                .map(|layer| layer.wait_max_seconds as f32)
                .reduce(f32::max),
            Self::Connections => Some(sample.connections_used? as f32),
            Self::PoolerQueue => {
                let pools = report.measures.connections.pooler_pools.values();
                pools
                    .map(|pool| pool.clients_waiting as f32)
                    .reduce(|sum, waiting| sum + waiting)
            }
        }
    }
}

/// The highest value of each of [`GAUGES`] within [`STEP_SECONDS`], so that a brief spike stays.
#[derive(Clone)]
struct Step {
    unix_seconds: u32,
    /// NaN, which takes half the room of `None`, where the value could not be told.
    peaks: [f32; GAUGES.len()],
}

/// A statement's work per call at the latest readings, each with its time in Unix seconds.
type Costs = VecDeque<(u32, f32)>;

/// One target's.
#[derive(Clone, Default)]
pub struct Trends {
    steps: VecDeque<Step>,
    latest_reading: Weak<StatementReport>,
    /// Of the statements that lead now, by their ids.
    costs: Vec<(String, Costs)>,
}

impl Trends {
    pub fn points(&self, gauge: Gauge) -> Points {
        let of_step = |step: &Step| {
            let (_, peak) = GAUGES
                .iter()
                .zip(step.peaks)
                .find(|(each, _)| **each == gauge)?;
            Some(point(step.unix_seconds, peak))
        };
        self.steps.iter().filter_map(of_step).collect()
    }

    pub fn work_per_call(&self, statement_id: &str) -> Points {
        let own = self.costs.iter().filter(|(id, _)| id == statement_id);
        let costs = own.flat_map(|(_, costs)| costs);
        costs
            .map(|(unix_seconds, work)| point(*unix_seconds, *work))
            .collect()
    }

    fn add_step(&mut self, step: Step) {
        match self.steps.back_mut() {
            // The clock was set back.
            Some(last) if step.unix_seconds < last.unix_seconds => {
                self.steps = VecDeque::from([step])
            }
            Some(last) if step.unix_seconds - last.unix_seconds < STEP_SECONDS => {
                for (peak, value) in last.peaks.iter_mut().zip(step.peaks) {
                    *peak = peak.max(value);
                }
            }
            _ => {
                let is_old = |old: &mut Step| step.unix_seconds - old.unix_seconds >= SPAN_SECONDS;
                while self.steps.pop_front_if(is_old).is_some() {}
                self.steps
                    .reserve_exact(MAX_STEPS.saturating_sub(self.steps.len()));
                self.steps.push_back(step);
            }
        }
    }

    /// Many polls share one reading.
    fn add_costs(&mut self, unix_seconds: u32, reading: &Arc<StatementReport>) {
        if std::ptr::eq(self.latest_reading.as_ptr(), Arc::as_ptr(reading)) {
            return;
        }
        self.latest_reading = Arc::downgrade(reading);
        let mut earlier: HashMap<String, Costs> = self.costs.drain(..).collect();
        for statement in reading.recent.iter().flat_map(|recent| recent.leaders()) {
            let mut costs =
                (earlier.remove(&statement.id)).unwrap_or_else(|| Costs::with_capacity(MAX_COSTS));
            if costs.len() == MAX_COSTS {
                costs.pop_front();
            }
            costs.push_back((unix_seconds, statement.work_per_call as f32));
            self.costs.push((statement.id.clone(), costs));
        }
    }
}

fn point(unix_seconds: u32, value: f32) -> (SystemTime, Option<f64>) {
    let at = UNIX_EPOCH + Duration::from_secs(unix_seconds.into());
    (at, (!value.is_nan()).then_some(value.into()))
}

/// By the targets' names.
#[derive(Default)]
pub(super) struct Recent(Mutex<HashMap<String, Trends>>);

impl Recent {
    pub fn of(&self, target: &str) -> Trends {
        self.all().get(target).cloned().unwrap_or_default()
    }

    pub fn add(&self, report: &Report) {
        let unix_seconds = crate::store::unix_seconds(report.polled)
            .try_into()
            .unwrap_or(u32::MAX);
        let peaks = GAUGES.map(|gauge| gauge.read(report).unwrap_or(f32::NAN));
        let mut all = self.all();
        let trends = all.entry(report.target.name.clone()).or_default();
        trends.add_step(Step {
            unix_seconds,
            peaks,
        });
        if let Some(reading) = &report.measures.statements {
            trends.add_costs(unix_seconds, reading);
        }
    }

    pub fn forget(&self, target: &str) {
        self.all().remove(target);
    }

    fn all(&self) -> MutexGuard<'_, HashMap<String, Trends>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spike_is_kept_for_five_minutes_and_memory_is_bounded() {
        let mut trends = Trends::default();
        let mut peak_after = |seconds: std::ops::Range<u32>| {
            for unix_seconds in seconds {
                let value = match unix_seconds {
                    0 => f32::NAN,
                    1 => 21.0,
                    _ => 0.0,
                };
                trends.add_step(Step {
                    unix_seconds,
                    peaks: [value; GAUGES.len()],
                });
            }
            assert!(trends.steps.capacity() * size_of::<Step>() < 4500);
            let points = trends.points(Gauge::Connections);
            points
                .iter()
                .filter_map(|(_, value)| *value)
                .reduce(f64::max)
        };
        assert_eq!(peak_after(0..1), None);
        assert_eq!(peak_after(1..300), Some(21.0));
        assert_eq!(peak_after(300..1000), Some(0.0));
    }
}
