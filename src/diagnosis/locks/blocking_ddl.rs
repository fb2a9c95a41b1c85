//! `blocking_ddl`: the root is DDL that has its locks and is at work, so the queue lasts as long as the work does.

use std::collections::{BTreeSet, HashMap};

use serde_json::json;

use super::queue::level_for;
use super::wait_graph::{Root, longest_seconds};
use crate::diagnosis::{Context, Detector, Output};
use crate::human;
use crate::report::{Cause, Finding, Kind};
use crate::sample::{Flavor, Layer, Moment, SchemaChange, Server, SessionId};

#[derive(Default)]
pub struct BlockingDdl {
    /// When DDL that had waited for a lock was first seen at work. Its statement is older by that wait.
    at_work_since: HashMap<SessionId, Moment>,
}

impl BlockingDdl {
    fn note_ended_waits(&mut self, context: &Context<'_>) {
        let is_ddl = |id: &SessionId| {
            let session = context.sample.sessions.get(id);
            session.is_some_and(|session| session.schema_change.is_some())
        };
        self.at_work_since.retain(|id, _| is_ddl(id));
        let earlier_waits = context.previous.iter().flat_map(|previous| &previous.waits);
        self.at_work_since.extend(
            earlier_waits
                .filter(|wait| is_ddl(&wait.waiter))
                .map(|wait| (wait.waiter.clone(), context.sample.taken)),
        );
    }
}

impl Detector for BlockingDdl {
    fn observe(&mut self, context: &Context<'_>, out: &mut Output<'_>) {
        self.note_ended_waits(context);
        for root in &context.graph.roots {
            let Some(change) = &root.session.schema_change else {
                continue;
            };
            let direct = context.graph.direct_waiters(root);
            let since_wait_seconds = (self.at_work_since.get(&root.session.id))
                .map_or(f64::INFINITY, |since| {
                    context.sample.taken.seconds_since(*since)
                });
            // What its waiters waited before that is owed to whoever held the DDL up.
            if longest_seconds(direct.clone()).min(since_wait_seconds) < context.lock_wait_seconds()
            {
                continue;
            }
            let blocked: BTreeSet<&str> =
                direct.map(|waiter| waiter.wait.object.as_str()).collect();
            let Some(object) = altered_table(root).or(blocked.first().copied()) else {
                continue;
            };
            if let Some(ratio) = change.progress_ratio {
                out.measures
                    .ddl_progress_ratios
                    .insert(out.labels.lock_object(Layer::Metadata, object), ratio);
            }
            let working_seconds =
                (root.session.statement_seconds).map(|seconds| seconds.min(since_wait_seconds));
            out.findings.push(finding(
                context,
                root,
                change,
                working_seconds,
                object,
                &blocked,
            ));
        }
    }
}

/// The waiters may all be on another table: a foreign key's parent is locked as well.
fn altered_table<'a>(root: &Root<'a>) -> Option<&'a str> {
    let name = root.session.statement.as_ref()?.altered_table()?;
    let mut tables = root
        .session
        .table_locks
        .iter()
        .flatten()
        .map(|lock| lock.table.as_str());
    tables.find(|table| {
        table
            .split_once('.')
            .is_some_and(|(_, table)| table.eq_ignore_ascii_case(&name))
    })
}

fn finding(
    context: &Context<'_>,
    root: &Root<'_>,
    change: &SchemaChange,
    working_seconds: Option<f64>,
    object: &str,
    blocked: &BTreeSet<&str>,
) -> Finding {
    let ddl = context.shown(root.session);
    Finding {
        cause: change.copies_table.then_some(Cause::TableCopy),
        summary: format!(
            "DDL in {} ({}) has been {} {object}{}{}, and holds up {} on {}.",
            ddl.name(),
            ddl.who(),
            if change.copies_table {
                "copying"
            } else {
                "working on"
            },
            working_seconds
                .map(|seconds| format!(" for {}", human::duration(seconds)))
                .unwrap_or_default(),
            change
                .progress_ratio
                .map(|ratio| format!(" ({:.0}% done)", ratio * 100.0))
                .unwrap_or_default(),
            human::count(root.waiters.len(), "session"),
            human::list(blocked, 3),
        ),
        object: Some(object.to_owned()),
        culprits: vec![ddl],
        evidence: json!({
            "layer": Layer::Metadata,
            "stage": change.stage,
            "progress_ratio": change.progress_ratio,
            "running_seconds": root.session.statement_seconds.map(human::to_milliseconds),
            "working_seconds": working_seconds.map(human::to_milliseconds),
            "waiters": root.waiters.len(),
            "blocked_objects": blocked,
            "inferred": root.inferred,
        }),
        remedy: remedy(&context.sample.server).to_owned(),
        actions: context
            .advisor()
            .cancel(
                root.session,
                "its work so far is thrown away, and the table stays as it was",
            )
            .into_iter()
            .collect(),
        ..context.finding(
            Kind::BlockingDdl,
            level_for(root.waiters.len()),
            &root.session.id.to_string(),
        )
    }
}

fn remedy(server: &Server) -> &'static str {
    match server.flavor {
        Flavor::Postgres | Flavor::PgBouncer => {
            "Let it finish if it is nearly done, or cancel it. Build indexes CONCURRENTLY, add constraints NOT VALID and validate them \
             afterwards, and change a column's type through a new column."
        }
        _ if !server.is_aurora() => {
            "Let it finish if it is nearly done, or cancel it. Write ALGORITHM=INPLACE, LOCK=NONE in every ALTER, so that the server refuses \
             one that would block. A foreign key can be added that way only with foreign_key_checks = 0, so check for orphans first."
        }
        _ => {
            "Let it finish if it is nearly done, or cancel it. Write ALGORITHM=INPLACE, LOCK=NONE in every ALTER, so that the server refuses \
             one that would block. For the rest use an online schema-change tool; AWS advises against DDL with foreign_key_checks = 0."
        }
    }
}
