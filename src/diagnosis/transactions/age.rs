//! `idle_in_transaction` and `long_transaction`. A transaction that runs a statement each second is old, not idle.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::json;

use crate::diagnosis::advice::MAX_ENDED;
use crate::diagnosis::connections::session_counts::by_client;
use crate::diagnosis::{Context, Output};
use crate::human;
use crate::report::{Client, Finding, Kind, Level};
use crate::sample::{Collector, Engine, Session, SessionState, Snapshot};

pub fn observe(context: &Context<'_>, out: &mut Output<'_>) {
    if !context.sample.coverage.sees(Collector::Transactions) {
        return;
    }
    let thresholds = &context.target.thresholds;
    let idle = |session: &Session| {
        session
            .idle_seconds
            .filter(|_| session.state == SessionState::IdleInTransaction)
    };
    // Time spent stuck behind someone else is not this transaction's doing.
    let old = |session: &Session| {
        Some(
            session.transaction_seconds()?
                - context
                    .graph
                    .waiter(&session.id)
                    .map_or(0.0, |waiter| waiter.seconds),
        )
    };
    out.findings.extend(findings(
        context,
        Kind::IdleInTransaction,
        thresholds.idle_in_transaction,
        &idle,
    ));
    out.findings.extend(findings(
        context,
        Kind::LongTransaction,
        thresholds.long_transaction,
        &old,
    ));
}

/// One for each client, the oldest first.
fn findings(
    context: &Context<'_>,
    kind: Kind,
    threshold: Duration,
    seconds: &dyn Fn(&Session) -> Option<f64>,
) -> Vec<Finding> {
    let age = |session: &Session| seconds(session).unwrap_or(0.0);
    let overdue = context.sample.clients().filter(|session| {
        seconds(session).is_some_and(|seconds| seconds >= threshold.as_secs_f64())
            && !context
                .target
                .long_running_users
                .iter()
                .any(|user| *user == session.user)
    });
    let mut groups: Vec<(f64, Finding)> = by_client(overdue)
        .filter_map(|(client, mut sessions)| {
            sessions.sort_by(|a, b| age(b).total_cmp(&age(a)));
            Some((
                age(sessions.first()?),
                finding(context, kind, &client, &sessions)?,
            ))
        })
        .collect();
    groups.sort_by(|(a, _), (b, _)| b.total_cmp(a));
    groups.into_iter().map(|(_, finding)| finding).collect()
}

fn finding(
    context: &Context<'_>,
    kind: Kind,
    client: &Client,
    sessions: &[&Session],
) -> Option<Finding> {
    let (oldest, others) = sessions.split_first()?;
    let transaction = oldest.transaction.as_ref()?;
    let shown = context.shown(oldest);
    let tables: Option<BTreeSet<&str>> = oldest
        .table_locks
        .as_ref()
        .map(|locks| locks.iter().map(|lock| lock.table.as_str()).collect());
    let blocked_sessions = context
        .graph
        .roots
        .iter()
        .find(|root| root.session.id == oldest.id)
        .map_or(0, |root| root.waiters.len());
    let holdings: Vec<String> = [
        tables
            .as_ref()
            .filter(|tables| !tables.is_empty())
            .map(|tables| format!("locks on {}", human::list(tables, 3))),
        (transaction.holds_row_locks == Some(true)).then(|| "row locks".to_owned()),
        match transaction.snapshot {
            Snapshot::Held => Some("a snapshot".to_owned()),
            Snapshot::Likely => Some("probably a snapshot".to_owned()),
            Snapshot::NotHeld | Snapshot::Unknown => None,
        },
    ]
    .into_iter()
    .flatten()
    .collect();
    let holds_locks = match (&tables, transaction.holds_row_locks) {
        (_, Some(true)) => Some(true),
        (tables, _) => tables
            .as_ref()
            .map(|tables| !tables.is_empty())
            .or((blocked_sessions > 0).then_some(true)),
    };
    let (state, seconds) = match kind {
        Kind::IdleInTransaction => ("idle in a transaction", oldest.idle_seconds?),
        _ if oldest.state == SessionState::Prepared => {
            ("left unfinished", transaction.age_seconds?)
        }
        _ => ("in one transaction", transaction.age_seconds?),
    };
    Some(Finding {
        summary: format!(
            "{} ({}) has been {state} for {}{}{}.",
            human::capitalized(&shown.name()),
            shown.who(),
            human::duration(seconds),
            match (holdings.is_empty(), holds_locks, transaction.snapshot) {
                (false, ..) => format!(", holding {}", holdings.join(" and ")),
                (true, Some(false), Snapshot::NotHeld) =>
                    ", holding neither locks nor a snapshot".to_owned(),
                (true, ..) => String::new(),
            },
            if others.is_empty() {
                String::new()
            } else {
                format!("; {} like it", human::count(others.len(), "more session"))
            },
        ),
        culprits: context.culprits(sessions.iter().copied()),
        evidence: json!({
            "sessions": sessions.len(),
            "holds_locks": holds_locks,
            "locked_tables": tables,
            "rows_locked": transaction.rows_locked,
            "rows_modified": transaction.rows_modified,
            "snapshot": transaction.snapshot,
            "blocked_sessions": blocked_sessions,
        }),
        remedy: remedy(kind, context.engine()).to_owned(),
        actions: sessions
            .iter()
            .take(MAX_ENDED)
            .flat_map(|session| context.advisor().end(session))
            .collect(),
        ..context.finding(kind, Level::Warning, &client.key())
    })
}

fn remedy(kind: Kind, engine: Engine) -> &'static str {
    match (kind, engine) {
        (Kind::IdleInTransaction, Engine::Postgres) => {
            "End it. Its last statement points at the code that left it open: keep calls to other services out of transactions, and commit \
             on every path. Set idle_in_transaction_session_timeout as a net."
        }
        (Kind::IdleInTransaction, _) => {
            "End it. Its last statement points at the code that left it open: keep calls to other services out of transactions, and commit \
             on every path, after reads too when autocommit is off."
        }
        _ => {
            "Split the work into short transactions, or end it: until then it keeps its locks and holds back the removal of old rows. \
             If it is meant to run long, list its user in long_running_users."
        }
    }
}
