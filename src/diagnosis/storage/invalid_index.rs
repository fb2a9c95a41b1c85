//! `invalid_index`: a concurrent build or drop has failed, and left an index that no query can use.

use crate::diagnosis::{Context, Output, diagnosis};
use crate::report::{Evidence, Finding, Kind, Level};
use crate::sample::{Collector, Engine, InvalidIndex, Role};

diagnosis! {
    kind: InvalidIndex,
    collectors: [Indexes],
    metrics: {
        INVALID: Gauge "invalid_indexes" [] "Indexes that a concurrent build or drop has left invalid.";
    },
    labels: ObjectAndApplication,
    prevention: "Have migrations check pg_index.indisvalid after CREATE INDEX CONCURRENTLY: IF NOT EXISTS takes an invalid index for done.",
    detector: observe,
}

#[derive(serde::Serialize)]
struct IndexEvidence<'a> {
    database: &'a str,
    table: &'a str,
    is_unique: bool,
    slows_writes: bool,
}

fn observe(context: &Context<'_>, out: &mut Output) {
    let (sample, indexes) = (context.sample, &context.sample.slow.invalid_indexes);
    let can_tell = context.engine() == Engine::Postgres
        && sample.server.role == Role::Primary
        && sample.coverage.sees(Collector::Indexes);
    out.add(&INVALID, &[], can_tell.then_some(indexes.len()));
    let own = indexes
        .iter()
        .filter(|_| sample.server.role == Role::Primary);
    out.findings
        .extend(own.map(|index| finding(context, index)));
}

fn finding(context: &Context<'_>, index: &InvalidIndex) -> Finding {
    let (table, object) = (
        &index.table,
        format!("{}.{}", index.table.schema, index.name),
    );
    let cost = if index.is_maintained {
        ", yet writes keep it up to date"
    } else {
        ""
    };
    let remedy = match index.is_reindex_leftover {
        true => "Drop it: a REINDEX CONCURRENTLY failed and left it beside the original.",
        false if index.may_have_met_duplicates() => {
            "Its build has most likely met duplicates, and nothing keeps more out. Drop it, remove them, and create it again."
        }
        false => {
            "Rebuild it once whatever made its build fail is gone. If it is not wanted, or was being dropped, use DROP INDEX CONCURRENTLY instead."
        }
    };
    Finding {
        summary: format!(
            "The index {object} on {} in {} is invalid: no query can use it{cost}.",
            table.table, table.database
        ),
        evidence: Evidence::of(IndexEvidence {
            database: &table.database,
            table: &table.table,
            is_unique: index.is_unique,
            slows_writes: index.is_maintained,
        }),
        remedy: remedy.to_owned(),
        actions: vec![context.advisor().repair_index(index)],
        object: Some(object.clone()),
        ..context.finding(
            Kind::InvalidIndex,
            Level::Warning,
            &format!("{}:{object}", table.database),
        )
    }
}
