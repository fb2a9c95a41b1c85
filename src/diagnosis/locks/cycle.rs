//! `lock_cycle`: sessions that wait for each other in a ring that the server does not break.

use std::collections::BTreeSet;

use super::stuck;
use super::wait_graph::Waiter;
use crate::config::thresholds::LOCK_WAIT;
use crate::diagnosis::advice::MAX_ENDED;
use crate::diagnosis::{Context, Output, diagnosis};
use crate::human;
use crate::report::{Evidence, Finding, Involvement, Kind, Level, Precedence};
use crate::sample::Layer;

diagnosis! {
    kind: LockCycle,
    thresholds: [LOCK_WAIT],
    collectors: [Sessions, Transactions, Locks, RowLocks],
    labels: Neither,
    prevention: "Give migrations a short lock time-out, so that a cycle which the server cannot detect ends by \
        itself. Leave deadlock detection on.",
    detector: observe,
}

fn observe(context: &Context<'_>, out: &mut Output) {
    for (cycle, members) in context.graph.cycles.iter().enumerate() {
        let members: Vec<&Waiter<'_>> = context.graph.waiters_at(members).collect();
        // The ring closed with its youngest wait. Before the threshold, the server may yet break it.
        let seconds = (members.iter()).fold(f64::INFINITY, |min, one| one.seconds.min(min));
        if seconds >= context.lock_wait_seconds() {
            let behind = (context.graph.waiters.iter()).filter(|one| one.cycles.contains(&cycle));
            let stuck = stuck::among(context, behind);
            out.findings.push(Finding {
                involvement: Involvement::new(Precedence::Cycle, Vec::new(), stuck),
                ..finding(context, members, seconds)
            });
        }
    }
}

#[derive(serde::Serialize)]
struct WaitEvidence<'a> {
    waiter: String,
    layer: Layer,
    object: &'a str,
    blockers: Vec<String>,
}

#[derive(serde::Serialize)]
struct CycleEvidence<'a> {
    layers: BTreeSet<Layer>,
    waits: Vec<WaitEvidence<'a>>,
}

fn finding<'a>(context: &Context<'_>, mut members: Vec<&'a Waiter<'a>>, seconds: f64) -> Finding {
    let key = human::list(members.iter().map(|member| &member.session.id), 5);
    // Cheapest to lose first: waiting DDL, then whoever has changed the fewest rows.
    members.sort_by_key(|member| {
        let is_ddl = member.wait.mode.is_some_and(|mode| mode.is_exclusive());
        let transaction = member.session.transaction.as_ref();
        (!is_ddl, transaction.and_then(|it| it.rows_modified))
    });
    let layers: BTreeSet<Layer> = members.iter().map(|member| member.wait.layer).collect();
    let objects = BTreeSet::from_iter(members.iter().map(|member| &*member.wait.object));
    let culprits = context.culprits(members.iter().map(|member| member.session));
    let wait = |member: &&'a Waiter<'a>| WaitEvidence {
        waiter: member.session.id.to_string(),
        layer: member.wait.layer,
        object: &member.wait.object,
        blockers: member.wait.blocker_ids().map(ToString::to_string).collect(),
    };
    let cancel = |member: &&Waiter<'_>| {
        context.advisor().cancel(
            member.session,
            "it stops waiting, which breaks every cycle that it is part of",
        )
    };
    Finding {
        summary: format!(
            "Sessions {} have waited for each other for {}, through {} locks on {}, and the server has not broken the cycle.",
            human::list(culprits.iter().map(|member| format!("{} ({})", member.id, member.who())), 4),
            human::duration(seconds),
            layers.iter().map(Layer::to_string).collect::<Vec<_>>().join(" and "),
            human::list(&objects, 3),
        ),
        object: objects.first().map(|object| (*object).to_owned()),
        culprits,
        evidence: Evidence::of(CycleEvidence { layers, waits: members.iter().map(wait).collect() }),
        remedy: "Cancel one member. Each layer of locks detects only its own deadlocks, so this lasts until a time-out. \
                 Give migrations a short lock time-out."
            .to_owned(),
        actions: members.iter().filter_map(cancel).take(MAX_ENDED).collect(),
        ..context.finding(Kind::LockCycle, Level::Critical, &key)
    }
}
