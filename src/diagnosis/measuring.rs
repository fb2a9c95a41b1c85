//! The figures that several diagnoses or outputs need. They are computed before any diagnosis runs.

use super::activity::Sampler;
use super::connections::role_limits::Peaks;
use super::connections::{applications, budget::Budgeter, load::Load, session_counts};
use super::label_budget::Labels;
use super::locks::measures::LockMeasures;
use super::replication::aurora_readers::AuroraReaders;
use super::replication::links::Links;
use super::replication::slots::SlotUse;
use super::storage::hit_ratio::HitRatio;
use super::{Context, pooler};
use crate::report::Measures;

/// What the figures remember of one server.
#[derive(Default)]
pub struct Measuring {
    locks: LockMeasures,
    hit_ratio: HitRatio,
    aurora_readers: AuroraReaders,
    links: Links,
    slot_use: SlotUse,
    load: Load,
    sampler: Sampler,
    budgeter: Budgeter,
    peaks: Peaks,
}

impl Measuring {
    pub fn measure(&mut self, context: &Context<'_>, labels: &mut Labels) -> Measures {
        let mut measures = Measures::default();
        session_counts::measure(context, &mut measures, labels);
        pooler::queue::measure(context, &mut measures, labels);
        applications::measure(context, &mut measures);
        self.locks.measure(context, &mut measures, labels);
        self.hit_ratio.measure(context, &mut measures);
        self.aurora_readers.measure(context, &mut measures);
        measures.links = self.links.measure(context);
        measures.slots_in_use = self.slot_use.measure(context);
        self.load.measure(context, &mut measures);
        measures.active_sessions = self.sampler.measure(context);
        measures.peak_connections = self.peaks.measure(context.sample);
        // The budget's limits must stay above those peaks.
        measures.connections.budget = self.budgeter.budget(&Context {
            measures: &measures,
            ..*context
        });
        measures
    }
}
