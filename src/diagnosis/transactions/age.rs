//! `idle_in_transaction` and `long_transaction`. A transaction that runs a statement each second is old, not idle.

use std::collections::BTreeSet;

use crate::config::Threshold;
use crate::config::thresholds::{IDLE_IN_TRANSACTION, LONG_TRANSACTION};
use crate::diagnosis::advice::backups::BACKUP_REMEDY;
use crate::diagnosis::connections::session_counts::by_client;
use crate::diagnosis::locks::stuck;
use crate::diagnosis::{Context, Diagnosis, LabelBounds, Output};
use crate::human;
use crate::report::{Client, Evidence, Finding, Involvement, Kind, Level, Precedence};
use crate::sample::{Collector, Purpose, Session, SessionState, Snapshot};

pub const IDLE: Diagnosis = Diagnosis {
    kind: Kind::IdleInTransaction,
    causes: &[],
    thresholds: &[IDLE_IN_TRANSACTION],
    collectors: Collector::ESSENTIAL,
    metrics: &[],
    labels: LabelBounds::ObjectAndApplication,
    prevention: "Fix the code that leaves its transaction open; the last statement points to it. Have the server end \
        such sessions after a time limit.",
    detector: || Box::new(idle),
};

pub const LONG: Diagnosis = Diagnosis {
    kind: Kind::LongTransaction,
    thresholds: &[LONG_TRANSACTION],
    prevention: "Split the work into short transactions, and limit how long a statement may run.",
    detector: || Box::new(long),
    ..IDLE
};

fn idle(context: &Context<'_>, out: &mut Output) {
    let seconds = |session: &Session| {
        let is_idle = session.state == SessionState::IdleInTransaction;
        session.idle_seconds.filter(|_| is_idle)
    };
    out.findings = findings(context, IDLE.kind, IDLE_IN_TRANSACTION, &seconds);
}

fn long(context: &Context<'_>, out: &mut Output) {
    // Time spent stuck behind someone else is not this transaction's doing.
    let seconds = |session: &Session| {
        let waiter = context.graph.waiter(&session.id);
        Some(session.transaction_seconds()? - waiter.map_or(0.0, |waiter| waiter.seconds))
    };
    out.findings = findings(context, LONG.kind, LONG_TRANSACTION, &seconds);
}

/// One for each client, the oldest first.
fn findings(
    context: &Context<'_>,
    kind: Kind,
    threshold: Threshold,
    seconds: &dyn Fn(&Session) -> Option<f64>,
) -> Vec<Finding> {
    if !context.sample.coverage.sees(Collector::Transactions) {
        return Vec::new();
    }
    let age = |session: &Session| seconds(session).unwrap_or(0.0);
    let overdue = context.sample.logged_in().filter(|session| {
        let mut exempt = context.target.long_running_users.iter();
        seconds(session) >= Some(context.target.thresholds.get(threshold))
            && session.state != SessionState::Committing
            && !exempt.any(|user| *user == session.user)
    });
    let mut groups = Vec::from_iter(by_client(overdue));
    for (_, sessions) in &mut groups {
        sessions.sort_by(|a, b| age(b).total_cmp(&age(a)));
    }
    let oldest = |sessions: &[&Session]| sessions.first().map_or(0.0, |first| age(first));
    groups.sort_by(|(_, a), (_, b)| oldest(b).total_cmp(&oldest(a)));
    let findings = groups
        .iter()
        .map(|(who, all)| finding(context, kind, who, all));
    findings.flatten().collect()
}

#[derive(serde::Serialize)]
struct TransactionEvidence<'a> {
    sessions: usize,
    holds_locks: Option<bool>,
    locked_tables: Option<BTreeSet<&'a str>>,
    rows_locked: Option<u64>,
    rows_modified: Option<u64>,
    snapshot: Snapshot,
    blocked_sessions: usize,
}

fn finding(
    context: &Context<'_>,
    kind: Kind,
    client: &Client,
    sessions: &[&Session],
) -> Option<Finding> {
    let (oldest, others) = sessions.split_first()?;
    let transaction = oldest.transaction.as_ref()?;

    let locks = oldest.table_locks.as_ref();
    let tables = locks.map(|all| BTreeSet::from_iter(all.iter().map(|lock| &*lock.table)));
    let root = (context.graph.roots.iter()).find(|root| root.session.id == oldest.id);
    let blocked_sessions = root.map_or(0, |root| root.waiters.len());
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
    // Backups and maintenance take long by design. Whoever suffers from one has a finding of their own.
    let level = if sessions.iter().any(|one| one.is_client()) {
        Level::Warning
    } else {
        Level::Info
    };
    let precedence = match kind {
        Kind::IdleInTransaction => Precedence::IdleTransaction,
        _ => Precedence::Effect,
    };
    let keys = sessions.iter().map(|one| context.key(&one.id)).collect();
    let stuck = root.map_or(Vec::new(), |root| stuck::behind(context, root));
    Some(Finding {
        involvement: Involvement::new(precedence, keys, stuck),
        summary: format!(
            "{} has been {state} for {}{}{}.",
            human::capitalized(&context.shown(oldest).title()),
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
        evidence: Evidence::of(TransactionEvidence {
            sessions: sessions.len(),
            holds_locks,
            locked_tables: tables,
            rows_locked: transaction.rows_locked,
            rows_modified: transaction.rows_modified,
            snapshot: transaction.snapshot,
            blocked_sessions,
        }),
        remedy: match oldest.purpose {
            Purpose::Backup => BACKUP_REMEDY.to_owned(),
            _ => context.advisor().remedy_for(oldest, remedy(kind, context)),
        },
        actions: context
            .advisor()
            .end_all(sessions.iter().copied().filter(|one| one.is_client())),
        ..context.finding(kind, level, &client.key())
    })
}

fn remedy(kind: Kind, context: &Context<'_>) -> String {
    if kind == IDLE.kind {
        return format!(
            "End it. Its last statement points at the code that left it open: keep calls to other services out of transactions, and commit \
             on every path{}.",
            context.advisor().forgotten_transactions()
        );
    }
    "Split the work into short transactions, or end it: until then it keeps its locks and holds back the removal of old rows. \
     If it is meant to run long, list its user in long_running_users.".to_owned()
}
