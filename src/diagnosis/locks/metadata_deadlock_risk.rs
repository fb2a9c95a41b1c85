//! `metadata_deadlock_risk`: DDL holds one table exclusively and waits for another. If the holder of the
//! second now touches the first, it deadlocks.

use std::collections::BTreeSet;

use super::stuck;
use super::wait_graph::Waiter;
use crate::config::thresholds::LOCK_WAIT;
use crate::diagnosis::{Context, Output, diagnosis};
use crate::human;
use crate::report::{Blame, Evidence, Finding, Involvement, Kind, Level, Precedence};
use crate::sample::{Layer, LockMode, TableLock};

diagnosis! {
    kind: MetadataDeadlockRisk,
    thresholds: [LOCK_WAIT],
    collectors: [Sessions, Transactions, Locks, RowLocks],
    labels: Neither,
    prevention: "Drop foreign keys before their table, one to a statement, while no transaction is open on the \
        parents.",
    detector: observe,
}

fn observe(context: &Context<'_>, out: &mut Output) {
    for waiter in &context.graph.waiters {
        let wait = waiter.wait;
        if wait.layer != Layer::Metadata
            || !wait.mode.is_some_and(LockMode::is_exclusive)
            || waiter.seconds < context.lock_wait_seconds()
        {
            continue;
        }
        let locks = waiter.session.table_locks.iter().flatten();
        let held: Vec<&TableLock> = locks
            .filter(|lock| lock.mode.is_exclusive() && lock.table != wait.object)
            .collect();
        if !held.is_empty() {
            out.findings.push(finding(context, waiter, &held));
        }
    }
}

#[derive(serde::Serialize)]
struct RiskEvidence<'a> {
    layer: Layer,
    held_exclusively: BTreeSet<&'a str>,
    awaited: &'a str,
    #[serde(flatten)]
    blame: Blame,
}

fn finding(context: &Context<'_>, ddl: &Waiter<'_>, held: &[&TableLock]) -> Finding {
    let awaited = &ddl.wait.object;
    let tables: BTreeSet<&str> = held.iter().map(|lock| lock.table.as_str()).collect();
    let inferred = held.iter().all(|lock| lock.inferred);
    let holders = (ddl.wait.blocker_ids()).filter_map(|id| context.sample.sessions.get(id));

    Finding {
        summary: format!(
            "DDL in {} {}holds {} exclusively while it waits for {awaited}; any transaction that has used {awaited} and goes on to {} will deadlock.",
            context.shown(ddl.session).title(),
            if inferred { "probably " } else { "" },
            human::list(&tables, 3),
            if tables.len() == 1 {
                "that table"
            } else {
                "one of those"
            },
        ),
        object: Some(awaited.clone()),
        culprits: context.culprits(std::iter::once(ddl.session).chain(holders)),
        evidence: Evidence::of(RiskEvidence {
            layer: Layer::Metadata,
            held_exclusively: tables,
            awaited,
            blame: Blame::new(None, inferred),
        }),
        remedy: context.advisor().remedy_for(ddl.session, REMEDY),
        actions: context
            .advisor()
            .cancel(
                ddl.session,
                "the tables stay as they were, and the danger ends",
            )
            .into_iter()
            .collect(),
        involvement: Involvement::new(
            Precedence::Effect,
            vec![context.key(&ddl.session.id)],
            stuck::among(context, [ddl]),
        ),
        ..context.finding(
            Kind::MetadataDeadlockRisk,
            Level::Warning,
            &ddl.session.id.to_string(),
        )
    }
}

const REMEDY: &str = "Cancel the DDL. Before dropping a table, drop its foreign keys, one in each statement, at a time when no \
    transaction is open on the parents. Let a migration lock one table at a time.";
