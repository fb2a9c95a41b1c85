//! Waits, roots and deadlocks.

use super::exposition::Series;
use crate::human::to_milliseconds;
use crate::report::{Report, metrics};

metrics! {
    WAITERS: Gauge "lock_waiters" ["layer"] "Sessions that wait for a lock.";
    WAIT_MAX: Gauge "lock_wait_max_seconds" ["layer"] "The longest of the current lock waits.";
    WAIT_TOTAL: Counter "lock_wait_seconds_total" ["layer"]
        "Time spent waiting for locks, summed over sessions and polls.";
    CHAIN_DEPTH: Gauge "lock_chain_depth" [] "Edges in the longest chain of waits.";
    CYCLES: Gauge "lock_cycles" [] "Rings of sessions that wait for each other.";
    ROOT_WAITERS: Gauge "root_blocker_waiters" ["layer", "object", "user", "application_name", "state"]
        "Sessions stuck behind such roots, directly or not. Layer and object are what they wait for; the rest describes the root.";
    DEADLOCKS: Counter "deadlocks_total" [] "Deadlocks, as the server counts them.";
}

pub(super) fn write(report: &Report, series: &mut Series<'_>) {
    let (Ok(sample), measures) = (&report.sample, &report.measures) else {
        return;
    };
    for (layer, waits) in &measures.layers {
        let layer = &[layer.into()];
        series.add(&WAITERS, layer, waits.waiters);
        series.add(&WAIT_MAX, layer, to_milliseconds(waits.wait_max_seconds));
        series.add(
            &WAIT_TOTAL,
            layer,
            to_milliseconds(waits.wait_seconds_total),
        );
    }
    series.add(&CHAIN_DEPTH, &[], measures.lock_chain_depth);
    series.add(&CYCLES, &[], measures.lock_cycles);
    for (root, waiters) in &measures.root_blockers {
        let (layer, state) = (root.layer.into(), root.state.into());
        let labels = [layer, &*root.object, &root.user, &root.application, state];
        series.add(&ROOT_WAITERS, &labels, *waiters);
    }

    series.add(&DEADLOCKS, &[], sample.deadlocks.total);
}
