//! `vacuum_blocked`: who holds PostgreSQL's xmin horizon, by kind of holder.

pub mod xmin_holders;

use std::cmp::Reverse;

use strum::IntoEnumIterator;

use self::xmin_holders::{Holder, holders};
use crate::config::thresholds::XMIN_AGE;
use crate::diagnosis::advice::MAX_ENDED;
use crate::diagnosis::advice::backups::excusing_a_backup;
use crate::diagnosis::context::MAX_CULPRITS;
use crate::diagnosis::{Context, Output, diagnosis};
use crate::human;
use crate::report::{Evidence, Finding, Involvement, Kind, Level, Precedence};
use crate::sample::{DeadRows, Role};

diagnosis! {
    kind: VacuumBlocked,
    causes: [Session, PreparedTransaction, ReplicationSlot, Standby],
    thresholds: [XMIN_AGE],
    collectors: [Sessions, XminHorizon],
    metrics: {
        HORIZON_AGE: Gauge "xmin_horizon_age_transactions" ["holder"] "How far each kind of holder keeps vacuum back.";
    },
    labels: ObjectAndApplication,
    prevention: "Limit how long a transaction may stay open, and drop a slot when its consumer is retired.",
    detector: observe,
}

/// About half-way to where the server stops handing out transaction ids.
const CRITICAL_AGE: u64 = 1_000_000_000;
const MAX_TABLES: usize = 5;
const AURORA_REMEDY: &str = "An Aurora reader's oldest snapshot always holds back the writer. End the long query or \
    transaction there; dbtriage names it if the reader is watched, as with follow_aurora_instances. Run long reports on a clone.";

fn observe(context: &Context<'_>, out: &mut Output) {
    let Some(horizon) = &context.sample.horizon else {
        return;
    };
    let holders = holders(context, horizon);
    let mut findings = Vec::new();
    for cause in Cause::iter() {
        let of_cause = holders.iter().filter(|holder| holder.cause == cause);
        let age = of_cause.clone().next().map_or(0, |oldest| oldest.xid.age);
        out.add(&HORIZON_AGE, &[cause.into()], age);
        let overdue: Vec<_> = of_cause
            .filter(|holder| holder.xid.age >= context.target.thresholds.get(XMIN_AGE) as u64)
            .take(MAX_CULPRITS)
            .collect();
        // A standby runs no vacuum; its sessions are named in the primary's finding.
        if context.sample.server.role == Role::Primary {
            findings.extend(finding(context, &overdue).map(|finding| (Reverse(age), finding)));
        }
    }
    findings.sort_by_key(|(age, _)| *age);
    out.findings
        .extend(findings.into_iter().map(|(_, finding)| finding));
}

#[derive(serde::Serialize)]
struct HorizonEvidence<'a> {
    xmin_age_transactions: u64,
    threshold: u64,
    slot: Option<&'a str>,
    only_catalogs: bool,
    only_database: Option<&'a str>,
    tables: Vec<&'a DeadRows>,
}

fn finding(context: &Context<'_>, holders: &[&Holder<'_>]) -> Option<Finding> {
    let oldest = holders.first()?;
    let (cause, age) = (oldest.cause, oldest.xid.age);
    let culprits = holders.iter().flat_map(|holder| holder.culprits(context));
    let culprits = Vec::from_iter(culprits.take(MAX_CULPRITS));
    let first = culprits.first()?;
    let who = match (cause, oldest.slot) {
        (Cause::Standby, _) if first.target != context.target.name => {
            format!("{} on the standby {}", first.introduced(), first.target)
        }
        (Cause::Standby, _) if oldest.aurora_reader.is_some() => {
            format!("the feedback of the {}", first.name())
        }
        (Cause::Standby, _) => format!(
            "the feedback of the standby at {} ({}, {})",
            first.host.as_deref().unwrap_or("an unknown address"),
            first.who(),
            first.name()
        ),
        (_, Some(slot)) if slot.consumer.is_none() => {
            format!("{}, which nothing reads,", first.name())
        }
        _ => first.introduced(),
    };
    let is_kept = |table: &&DeadRows| {
        (oldest.only_database()).is_none_or(|database| database == table.database)
            && (!oldest.keeps_only_catalogs() || table.table.starts_with("pg_catalog."))
    };
    let tables = context.sample.slow.dead_rows.iter().filter(is_kept);
    let tables = Vec::from_iter(tables.take(MAX_TABLES));
    let reach = if oldest.keeps_only_catalogs() {
        "vacuum of the system catalogs"
    } else {
        "vacuum"
    };
    let harm = tables.first().map(|worst| {
        let rows = human::count(worst.dead_rows, "dead row");
        format!("; {} has {rows}", worst.table)
    });
    let level = if age >= CRITICAL_AGE {
        Level::Critical
    } else {
        Level::Warning
    };
    Some(excusing_a_backup(Finding {
        cause: Some(cause.name()),
        summary: format!(
            "{} keeps {reach} {} behind{}.",
            human::capitalized(&who),
            human::count(age, "transaction"),
            harm.unwrap_or_default()
        ),
        evidence: Evidence::of(HorizonEvidence {
            xmin_age_transactions: age,
            threshold: context.target.thresholds.get(XMIN_AGE) as u64,
            slot: oldest.slot.map(|slot| &*slot.name),
            only_catalogs: oldest.keeps_only_catalogs(),
            only_database: oldest.only_database(),
            tables,
        }),
        remedy: match oldest.session.filter(|_| cause == Cause::Session) {
            Some(session) => context.advisor().remedy_for(session, remedy(cause)),
            None if oldest.aurora_reader.is_some() => AURORA_REMEDY.to_owned(),
            None => remedy(cause).to_owned(),
        },
        actions: holders
            .iter()
            .take(MAX_ENDED)
            .flat_map(|holder| holder.actions(context))
            .collect(),
        involvement: Involvement::of_first(Precedence::HeldBackVacuum, &culprits),
        culprits,
        ..context.finding(Kind::VacuumBlocked, level, &cause.to_string())
    }))
}

fn remedy(cause: Cause) -> &'static str {
    match cause {
        Cause::PreparedTransaction => {
            "Ask its coordinator how it ended, and commit it or roll it back to match. It outlives its session and any restart."
        }
        Cause::ReplicationSlot => {
            "Bring the slot's consumer back and let it catch up, or drop the slot if that consumer is gone for good. \
             max_slot_wal_keep_size gives up on a slot that falls too far behind."
        }
        Cause::Standby => {
            "With hot_standby_feedback on, a standby's oldest snapshot holds back the primary. End the long query or transaction \
             there; dbtriage names it if the standby is a target of the same `cluster`. On a standby meant for reports, turn \
             the feedback off and raise max_standby_streaming_delay."
        }
        Cause::Session => {
            "End it: until then no VACUUM can remove rows that died after it began. Keep transactions short, and set \
             idle_in_transaction_session_timeout, or transaction_timeout on PostgreSQL 17 and later."
        }
    }
}
