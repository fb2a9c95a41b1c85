//! The wait graph in numbers, whatever the thresholds.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use strum::IntoEnumIterator;

use super::wait_graph::Root;
use crate::diagnosis::Context;
use crate::diagnosis::label_budget::Labels;
use crate::report::{LayerMeasures, Measures, RootBlocker};
use crate::sample::{Collector, Layer};

const MAX_ROOT_SERIES: usize = 10;

#[derive(Default)]
pub struct LockMeasures {
    wait_seconds_total: BTreeMap<Layer, f64>,
}

impl LockMeasures {
    pub fn measure(&mut self, context: &Context<'_>, out: &mut Measures, labels: &mut Labels) {
        let (graph, coverage) = (context.graph, &context.sample.coverage);
        let elapsed_seconds = context.elapsed_seconds().unwrap_or(0.0);
        for layer in Layer::iter() {
            let in_graph = graph.waiters.iter().map(|one| (one.wait, one.seconds));
            let brief =
                (context.sample.brief_waits.iter()).map(|one| (one, one.age.at_most_seconds()));
            let of_layer = in_graph
                .chain(brief)
                .filter(|(wait, _)| wait.layer == layer);
            let seconds = of_layer.map(|(_, seconds)| seconds);
            let total = self.wait_seconds_total.entry(layer).or_default();
            *total += (seconds.clone())
                .map(|seconds| seconds.min(elapsed_seconds))
                .sum::<f64>();
            // Blind to a layer, we may still know of waiters, but never that there are none.
            let waiters = seconds.clone().count();
            if waiters > 0 || coverage.sees(layer.collector()) {
                let measures = LayerMeasures {
                    waiters,
                    wait_max_seconds: seconds.fold(0.0, f64::max),
                    wait_seconds_total: *total,
                };
                out.layers.insert(layer, measures);
            }
        }
        if coverage.sees(Collector::Locks) {
            out.lock_chain_depth = Some(graph.depth);
            out.lock_cycles = Some(graph.cycles.len());
        }
        out.root_blockers = root_blockers(context, labels);
    }
}

fn root_blockers(context: &Context<'_>, labels: &mut Labels) -> Vec<(RootBlocker, usize)> {
    let mut stuck_behind: BTreeMap<_, BTreeSet<usize>> = BTreeMap::new();
    for Root {
        session, waiters, ..
    } in &context.graph.roots
    {
        let key = (&*session.user, &*session.application, session.state);
        stuck_behind.entry(key).or_default().extend(waiters);
    }
    let mut counts: BTreeMap<_, usize> = BTreeMap::new();
    for (root, waiters) in stuck_behind {
        for waiter in waiters
            .iter()
            .filter_map(|at| context.graph.waiters.get(*at))
        {
            let key = (root, waiter.wait.layer, &waiter.wait.object);
            *counts.entry(key).or_default() += 1;
        }
    }
    let mut largest = Vec::from_iter(counts);
    largest.sort_by_key(|(_, waiters)| Reverse(*waiters));
    largest.truncate(MAX_ROOT_SERIES);
    let mut labelled = Vec::new();
    for (((user, application, state), layer, object), waiters) in largest {
        let root = RootBlocker {
            layer,
            object: labels.lock_object(layer, object),
            user: user.to_owned(),
            application: application.to_owned(),
            state,
        };
        labelled.push((root, waiters));
    }
    labelled
}
