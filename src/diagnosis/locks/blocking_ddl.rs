//! `blocking_ddl`: the root is DDL that has its locks and is at work, so the queue lasts as long as the work does.

use std::collections::{BTreeSet, HashMap};

use super::stuck;
use super::wait_graph::{Root, longest_seconds};
use crate::config::thresholds::LOCK_WAIT;
use crate::diagnosis::{Context, Detector, Output, diagnosis};
use crate::human;
use crate::report::{Blame, Evidence, Finding, Involvement, Kind, Precedence};
use crate::sample::{Layer, Moment, SchemaChange, SessionId};

diagnosis! {
    kind: BlockingDdl,
    causes: [TableCopy],
    thresholds: [LOCK_WAIT],
    collectors: [Sessions, Transactions, Locks, RowLocks],
    metrics: {
        DDL_PROGRESS: Gauge "blocking_ddl_progress_ratio" ["object"]
            "How far DDL that blocks others has come in its current stage.";
    },
    labels: Neither,
    prevention: "Check migrations with dbtriage preflight, which names the form of each statement that lets writes go \
        on.",
    detector: BlockingDdl::default(),
}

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
    fn observe(&mut self, context: &Context<'_>, out: &mut Output) {
        self.note_ended_waits(context);
        let mut progress_ratios = HashMap::new();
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
            progress_ratios.extend(change.progress_ratio.map(|ratio| (object, ratio)));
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
        for (object, ratio) in progress_ratios {
            out.add(&DDL_PROGRESS, &[object], ratio);
        }
    }
}

/// The waiters may all be on another table: a foreign key's parent is locked as well.
fn altered_table<'a>(root: &Root<'a>) -> Option<&'a str> {
    let name = root.session.statement.as_ref()?.altered_table()?;
    let locks = root.session.table_locks.iter().flatten();
    let is_it = |(_, table): (&str, &str)| table.eq_ignore_ascii_case(&name);
    (locks.map(|lock| &*lock.table)).find(|table| table.split_once('.').is_some_and(is_it))
}

#[derive(serde::Serialize)]
struct DdlEvidence<'a> {
    layer: Layer,
    stage: Option<&'a str>,
    progress_ratio: Option<f64>,
    running_seconds: Option<f64>,
    working_seconds: Option<f64>,
    #[serde(flatten)]
    blame: Blame,
    blocked_objects: &'a BTreeSet<&'a str>,
}

fn finding<'a>(
    context: &Context<'a>,
    root: &'a Root<'a>,
    change: &SchemaChange,
    working_seconds: Option<f64>,
    object: &str,
    blocked: &BTreeSet<&str>,
) -> Finding {
    let (ddl, stuck) = (context.shown(root.session), stuck::behind(context, root));
    let level = stuck::level(context, &stuck);
    let gain = "the table stays as it was, and those behind it go on";
    let online = context.advisor().online_ddl();
    let remedy = format!("Let it finish if it is nearly done, or cancel it. {online}");
    Finding {
        cause: change.copies_table.then_some(Cause::TableCopy.name()),
        summary: format!(
            "DDL in {} has been {} {object}{}{}, and holds up {} on {}.",
            ddl.title(),
            if change.copies_table {
                "copying"
            } else {
                "working on"
            },
            human::optional(working_seconds, |seconds| format!(
                " for {}",
                human::duration(seconds)
            )),
            human::optional(change.progress_ratio, |ratio| format!(
                " ({:.0}% done)",
                ratio * 100.0
            )),
            human::count(root.waiters.len(), "session"),
            human::list(blocked, 3),
        ),
        object: Some(object.to_owned()),
        culprits: vec![ddl],
        evidence: Evidence::of(DdlEvidence {
            layer: Layer::Metadata,
            stage: change.stage.as_deref(),
            progress_ratio: change.progress_ratio,
            running_seconds: root.session.statement_seconds.map(human::to_milliseconds),
            working_seconds: working_seconds.map(human::to_milliseconds),
            blame: Blame::new(root.waiters.len(), root.inferred),
            blocked_objects: blocked,
        }),
        remedy: context.advisor().remedy_for(root.session, remedy),
        actions: Vec::from_iter(context.advisor().cancel(root.session, gain)),
        involvement: Involvement::new(Precedence::Root, vec![context.key(&root.session.id)], stuck),
        ..context.finding(Kind::BlockingDdl, level, &root.session.id.to_string())
    }
}
