//! `lock_cycle`: sessions that wait for each other in a ring that the server does not break.

use std::collections::BTreeSet;

use serde_json::json;

use super::wait_graph::Waiter;
use crate::diagnosis::advice::MAX_ENDED;
use crate::diagnosis::{Context, Output};
use crate::human;
use crate::report::{Finding, Kind, Level};
use crate::sample::Layer;

pub fn observe(context: &Context<'_>, out: &mut Output<'_>) {
    for members in &context.graph.cycles {
        let members: Vec<&Waiter<'_>> = context.graph.waiters_at(members).collect();
        // The ring closed with its youngest wait. Before the threshold, the server may yet break it.
        let seconds = members
            .iter()
            .map(|member| member.seconds)
            .fold(f64::INFINITY, f64::min);
        if seconds >= context.lock_wait_seconds() {
            out.findings.push(finding(context, members, seconds));
        }
    }
}

fn finding(context: &Context<'_>, mut members: Vec<&Waiter<'_>>, seconds: f64) -> Finding {
    let key = human::list(members.iter().map(|member| &member.session.id), 5);
    // Cheapest to lose first: waiting DDL, then whoever has changed the fewest rows.
    members.sort_by_key(|member| {
        let rows_modified = member
            .session
            .transaction
            .as_ref()
            .and_then(|transaction| transaction.rows_modified);
        (
            !member.wait.mode.is_some_and(|mode| mode.is_exclusive()),
            rows_modified,
        )
    });
    let layers: BTreeSet<Layer> = members.iter().map(|member| member.wait.layer).collect();
    let objects: BTreeSet<&str> = members
        .iter()
        .map(|member| member.wait.object.as_str())
        .collect();
    let culprits = context.culprits(members.iter().map(|member| member.session));
    let link = |member: &&Waiter<'_>| {
        let blockers: Vec<String> = member
            .wait
            .blockers
            .iter()
            .map(|blocker| blocker.id.to_string())
            .collect();
        json!({ "waiter": member.session.id.to_string(), "layer": member.wait.layer, "object": member.wait.object, "blockers": blockers })
    };
    let cancel = |member: &&Waiter<'_>| {
        context
            .advisor()
            .cancel(member.session, "one such cancel breaks the cycle")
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
        evidence: json!({ "layers": layers, "waits": members.iter().map(link).collect::<Vec<_>>() }),
        remedy: "Cancel one member. Each layer of locks detects only its own deadlocks, so this lasts until a time-out. \
                 Give migrations a short lock time-out."
            .to_owned(),
        actions: members.iter().filter_map(cancel).take(MAX_ENDED).collect(),
        ..context.finding(Kind::LockCycle, Level::Critical, &key)
    }
}
