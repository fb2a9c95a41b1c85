//! `wide_lock`: a root that has locked far more rows of a table than it has changed there.

use std::collections::BTreeSet;

use super::stuck;
use super::wait_graph::Root;
use crate::config::thresholds::LOCK_WAIT;
use crate::diagnosis::{Context, Output, diagnosis};
use crate::human;
use crate::report::{Blame, Evidence, Finding, Involvement, Kind, Precedence};
use crate::sample::{Layer, Session};
use crate::sql_text::Verb;

diagnosis! {
    kind: WideLock,
    causes: [UnindexedWrite, ForeignKey],
    thresholds: [LOCK_WAIT],
    collectors: [Sessions, Transactions, Locks, RowLocks],
    labels: Neither,
    prevention: "Index the columns that writes search by, and split bulk writes into small transactions.",
    detector: observe,
}

const MANY_ROWS_LOCKED: u64 = 1000;
/// An indexed write locks up to two entries for each row that it changes, and one for each page.
const LOCKED_PER_CHANGED: u64 = 10;
const MANY_CHILD_ROWS: u64 = 500;

fn observe(context: &Context<'_>, out: &mut Output) {
    for root in &context.graph.roots {
        let transaction = root.session.transaction.as_ref();
        let rows = transaction.and_then(|it| it.rows_locked.zip(it.rows_modified));
        let overdue = context.graph.direct_waiters(root).filter(|waiter| {
            waiter.wait.layer == Layer::Row && waiter.seconds >= context.lock_wait_seconds()
        });
        let tables: BTreeSet<&str> = overdue.map(|waiter| waiter.wait.object.as_str()).collect();
        for table in tables {
            (out.findings).extend(rows.and_then(|rows| finding(context, root, table, rows)));
        }
    }
}

#[derive(serde::Serialize)]
struct WideLockEvidence<'a> {
    layer: Layer,
    rows_locked: u64,
    rows_modified: u64,
    child_table: Option<&'a str>,
    #[serde(flatten)]
    blame: Blame,
}

fn finding<'a>(
    context: &Context<'a>,
    root: &'a Root<'a>,
    table: &str,
    (locked, modified): (u64, u64),
) -> Option<Finding> {
    let session = root.session;
    let writes_here = writes_to(session, table);
    let mut keys = context.sample.foreign_keys.iter();
    let child =
        keys.find(|key| key.parent == table && writes_to(session, &key.child) == Some(true));
    let has_written = modified > 0
        || statements(session).any(|text| matches!(text.verb(), Verb::Update | Verb::Delete));
    let culprit = context.shown(session);
    let who = human::capitalized(&culprit.introduced());
    let (cause, summary, remedy) = match child {
        Some(key) if modified >= MANY_CHILD_ROWS && writes_here == Some(false) => (
            Cause::ForeignKey,
            format!(
                "{who} has written {modified} rows, and the foreign key of {} keeps their parents in {table} locked.",
                key.child
            ),
            "Write children in batches of about 100 and commit each one. Every child row holds a shared lock on its parent until the commit.",
        ),
        _ if has_written
            && writes_here != Some(false)
            && locked >= MANY_ROWS_LOCKED.max(modified.saturating_mul(LOCKED_PER_CHANGED)) =>
        {
            (
                Cause::UnindexedWrite,
                format!(
                    "{who} has locked {locked} rows to change {modified}, so it probably wrote to {table} with no usable index."
                ),
                "Index the columns of the statement's WHERE clause: InnoDB locks every row that a write scans. READ COMMITTED releases the \
             rows that do not match. A large SELECT ... FOR UPDATE in the same transaction looks the same.",
            )
        }
        _ => return None,
    };
    let key = format!("{table}:{}", session.id);
    let stuck = stuck::behind(context, root);
    let level = stuck::level(context, &stuck);
    Some(Finding {
        cause: Some(cause.name()),
        summary,
        object: Some(table.to_owned()),
        culprits: vec![culprit],
        evidence: Evidence::of(WideLockEvidence {
            layer: Layer::Row,
            rows_locked: locked,
            rows_modified: modified,
            child_table: child
                .filter(|_| cause == Cause::ForeignKey)
                .map(|key| &*key.child),
            blame: Blame::new(root.waiters.len(), None),
        }),
        remedy: context.advisor().remedy_for(session, remedy),
        actions: context.advisor().end(session),
        involvement: Involvement::new(Precedence::Root, vec![context.key(&session.id)], stuck),
        ..context.finding(Kind::WideLock, level, &key)
    })
}

fn statements(session: &Session) -> impl Iterator<Item = &crate::sql_text::StatementText> {
    session.lock_statement.iter().chain(&session.statement)
}

/// By its table locks, or failing those by its last statement.
fn writes_to(session: &Session, table: &str) -> Option<bool> {
    match &session.table_locks {
        Some(locks) => Some(
            locks
                .iter()
                .any(|lock| lock.table == table && lock.mode.is_for_writing()),
        ),
        None => {
            let write = statements(session)
                .find(|text| matches!(text.verb(), Verb::Insert | Verb::Update | Verb::Delete))?;
            Some(write.mentions(table.split_once('.')?.1))
        }
    }
}
