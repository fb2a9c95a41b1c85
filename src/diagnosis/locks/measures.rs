//! The wait graph in numbers, whatever the thresholds.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use strum::IntoEnumIterator;

use super::wait_graph::longest_seconds;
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
            let of_layer = || {
                graph
                    .waiters
                    .iter()
                    .filter(move |waiter| waiter.wait.layer == layer)
            };
            let total = self.wait_seconds_total.entry(layer).or_default();
            *total += of_layer()
                .map(|waiter| waiter.seconds.min(elapsed_seconds))
                .sum::<f64>();
            // Blind to a layer, we may still know of waiters, but never that there are none.
            let waiters = of_layer().count();
            if waiters > 0 || coverage.sees(layer.collector()) {
                out.layers.insert(
                    layer,
                    LayerMeasures {
                        waiters,
                        wait_max_seconds: longest_seconds(of_layer()),
                        wait_seconds_total: *total,
                    },
                );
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
    for root in &context.graph.roots {
        let session = root.session;
        stuck_behind
            .entry((&*session.user, &*session.application, session.state))
            .or_default()
            .extend(&root.waiters);
    }
    let mut counts: BTreeMap<_, usize> = BTreeMap::new();
    for (root, waiters) in stuck_behind {
        for waiter in waiters
            .into_iter()
            .filter_map(|index| context.graph.waiters.get(index))
        {
            *counts
                .entry((root, waiter.wait.layer, &waiter.wait.object))
                .or_default() += 1;
        }
    }
    let mut largest: Vec<_> = counts.into_iter().collect();
    largest.sort_by_key(|(_, waiters)| Reverse(*waiters));
    let labelled = |(((user, application, state), layer, object), waiters): (
        ((&str, &str, _), _, &String),
        _,
    )| {
        (
            RootBlocker {
                layer,
                object: labels.lock_object(layer, object),
                user: user.to_owned(),
                application: application.to_owned(),
                state,
            },
            waiters,
        )
    };
    largest
        .into_iter()
        .take(MAX_ROOT_SERIES)
        .map(labelled)
        .collect()
}
