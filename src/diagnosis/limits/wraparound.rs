//! `wraparound`: a database is running out of transaction ids or multixacts, and who keeps vacuum from helping.

use serde::Serialize;

use crate::config::thresholds::WRAPAROUND_AGE;
use crate::diagnosis::advice::MAX_ENDED;
use crate::diagnosis::context::MAX_CULPRITS;
use crate::diagnosis::storage::vacuum_blocked::xmin_holders::{Holder, holders};
use crate::diagnosis::{Context, Output, diagnosis};
use crate::human;
use crate::report::{Evidence, Finding, Involvement, Kind, Level, Precedence};
use crate::sample::{Collector, FreezeAge, OldTable, Role};

diagnosis! {
    kind: Wraparound,
    causes: [TransactionId, Multixact],
    thresholds: [WRAPAROUND_AGE],
    collectors: [FreezeAges],
    metrics: {
        AGE: Gauge "wraparound_age_transactions" ["counter"] "The age of the oldest database, in transaction ids or multixacts.";
    },
    labels: ObjectAndApplication,
    prevention: "Act on vacuum_blocked when it opens, and give autovacuum the workers and the cost limit to finish the largest tables.",
    detector: observe,
}

fn observe(context: &Context<'_>, out: &mut Output) {
    for age in &context.sample.slow.freeze_ages {
        let cause = if age.is_multixact {
            Cause::Multixact
        } else {
            Cause::TransactionId
        };
        out.add(&AGE, &[cause.into()], age.age);
        let threshold = age.alarming_age(context.target.thresholds.get(WRAPAROUND_AGE));
        if age.age >= threshold && !super::is_left_to_primary(context, Collector::FreezeAges) {
            out.findings.push(finding(context, age, cause, threshold));
        }
    }
}

#[derive(Serialize)]
struct AgeEvidence<'a> {
    database: &'a str,
    age: u64,
    threshold: u64,
    tables: &'a [OldTable],
}

/// Those whose age is much of the database's. No view tells who holds a multixact back.
fn holders_of<'a>(context: &Context<'a>, age: &FreezeAge, threshold: u64) -> Vec<Holder<'a>> {
    let horizon = context
        .sample
        .horizon
        .as_ref()
        .filter(|_| !age.is_multixact);
    let mut holders = horizon
        .map(|horizon| holders(context, horizon))
        .unwrap_or_default();
    // A snapshot in any database holds the age of every one back.
    holders.retain(|holder| holder.xid.age >= threshold / 2);
    holders
}

fn finding(context: &Context<'_>, age: &FreezeAge, cause: Cause, threshold: u64) -> Finding {
    let is_primary = context.sample.server.role == Role::Primary;
    let holders = if is_primary {
        holders_of(context, age, threshold)
    } else {
        Vec::new()
    };
    let culprits = Vec::from_iter(
        holders
            .iter()
            .flat_map(|holder| holder.culprits(context))
            .take(MAX_CULPRITS),
    );
    let object = age
        .tables
        .first()
        .map(|table| format!("{}.{}", table.schema, table.table));
    let first_step = match age.tables.first() {
        _ if !is_primary => "Act on the primary: a standby runs no vacuum.",
        _ if !holders.is_empty() => {
            "First release what holds vacuum back: until then no VACUUM can help. Then vacuum the oldest tables."
        }
        _ if !age.allows_connections => {
            "The database takes no connections, so only autovacuum can reach it. Look in the log for why that fails."
        }
        Some(table) if table.is_temporary => {
            "The oldest table is a temporary one, which only its own session can vacuum. End that session."
        }
        Some(table) if table.is_being_vacuumed => {
            "The oldest table is being vacuumed. Let that finish: cancelled, it begins again."
        }
        _ if age.is_multixact => {
            "End long transactions and finish prepared ones, which can hold a multixact. Then vacuum the oldest tables."
        }
        _ => "Vacuum the oldest tables, and look in the log for why autovacuum has not.",
    };
    let mut actions = Vec::from_iter(
        holders
            .iter()
            .take(MAX_ENDED)
            .flat_map(|holder| holder.actions(context)),
    );
    if is_primary && holders.is_empty() {
        let tables = age
            .tables
            .iter()
            .filter(|table| !table.is_temporary && !table.is_being_vacuumed);
        actions.extend(tables.map(|table| context.advisor().vacuum(&age.database, table)));
    }
    let level = if age.age >= threshold.midpoint(FreezeAge::LIMIT) {
        Level::Critical
    } else {
        Level::Warning
    };
    Finding {
        cause: Some(cause.name()),
        summary: format!(
            "The database {} is {} old, {:.0}% of the way to where writes stop{}{}.",
            age.database,
            human::count(
                age.age,
                if age.is_multixact {
                    "multixact"
                } else {
                    "transaction"
                }
            ),
            age.age as f64 * 100.0 / FreezeAge::LIMIT as f64,
            human::optional(object.as_ref(), |table| format!(
                "; its oldest table is {table}"
            )),
            human::optional(culprits.first(), |culprit| format!(
                "; {} holds vacuum back",
                culprit.introduced()
            )),
        ),
        object: object.or_else(|| Some(age.database.clone())),
        involvement: Involvement::of_first(Precedence::Wraparound, &culprits),
        culprits,
        evidence: Evidence::of(AgeEvidence {
            database: &age.database,
            age: age.age,
            threshold,
            tables: &age.tables,
        }),
        remedy: format!(
            "{first_step} Use plain VACUUM, with no table named if many are as old: neither FULL nor single-user mode."
        ),
        actions,
        ..context.finding(Kind::Wraparound, level, cause.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_forced_vacuum_is_routine_however_late_it_is_set() {
        for forced_age in [200_000_000, 1_200_000_000, 2_000_000_000] {
            let alarming_age = FreezeAge {
                forced_age,
                ..FreezeAge::default()
            }
            .alarming_age(0.0);
            assert!(
                (forced_age + 30_000_000..FreezeAge::LIMIT - 100_000_000).contains(&alarming_age),
                "{alarming_age}"
            );
        }
    }
}
