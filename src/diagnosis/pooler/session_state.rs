//! `pooled_session_state`: a backend that changes hands with each transaction keeps what one client left on it.

use std::collections::BTreeMap;

use crate::diagnosis::advice::MAX_ENDED;
use crate::diagnosis::{Context, Output, diagnosis};
use crate::human;
use crate::report::{Evidence, Finding, Kind, Level};
use crate::sample::{PoolMode, RetainedStateKind, Session};

diagnosis! {
    kind: PooledSessionState,
    causes: [AdvisoryLock, Set, Listen, TemporaryTable, HeldCursor, PreparedStatement],
    collectors: [Sessions, SessionState],
    labels: ObjectAndApplication,
    prevention: "Keep state inside its transaction, or give those clients a pool in session mode.",
    detector: observe,
}

/// Of one cause.
#[derive(Default)]
struct Remains<'a> {
    backends: Vec<&'a Session>,
    keys: Vec<&'a str>,
}

fn observe(context: &Context<'_>, out: &mut Output) {
    let mut by_kind: BTreeMap<RetainedStateKind, Remains<'_>> = BTreeMap::new();
    for retained in context.sample.slow.retained_state.iter() {
        let backend = context
            .sample
            .sessions
            .get(&retained.session)
            .filter(|one| {
                let mode = one.pooled.as_ref().map(|pooled| pooled.mode);
                one.started.as_deref() == Some(&retained.started)
                    && mode.is_some_and(|mode| mode != PoolMode::Session)
            });
        let Some(backend) = backend else { continue };
        let (kind, key) = match &retained.kind {
            RetainedStateKind::AdvisoryLock(key) => (
                RetainedStateKind::AdvisoryLock(String::new()),
                Some(key.as_str()),
            ),
            kind => (kind.clone(), None),
        };
        let remains = by_kind.entry(kind).or_default();
        remains.keys.extend(key);
        if !remains.backends.iter().any(|known| known.id == backend.id) {
            remains.backends.push(backend);
        }
    }
    for (kind, remains) in &by_kind {
        out.findings.extend(finding(context, kind, remains));
    }
}

#[derive(serde::Serialize)]
struct StateEvidence<'a> {
    pooler: &'a str,
    certain: bool,
    sessions: usize,
    advisory_keys: Vec<&'a str>,
}

fn finding(
    context: &Context<'_>,
    kind: &RetainedStateKind,
    remains: &Remains<'_>,
) -> Option<Finding> {
    let first = remains.backends.first()?;
    let pooler = &first.pooled.as_ref()?.pooler;
    let (cause, what, cure) = match kind {
        RetainedStateKind::AdvisoryLock(_) => (
            Cause::AdvisoryLock,
            "a session-level advisory lock",
            "Every client that gets this backend holds the lock too, and its owner may never get back to release it. \
             Use pg_advisory_xact_lock. The application shown is the backend's latest client, which need not be the one that took it",
        ),
        RetainedStateKind::Set => (
            Cause::Set,
            "a setting",
            "Use SET LOCAL, or ALTER ROLE ... SET",
        ),
        RetainedStateKind::Listen => (
            Cause::Listen,
            "a LISTEN",
            "Its notifications are lost or reach another client",
        ),
        RetainedStateKind::TemporaryTable => (
            Cause::TemporaryTable,
            "a temporary table",
            "Create it with ON COMMIT DROP",
        ),
        RetainedStateKind::HeldCursor => (
            Cause::HeldCursor,
            "a held cursor",
            "Keep the cursor inside one transaction",
        ),
        RetainedStateKind::PreparedStatement => (
            Cause::PreparedStatement,
            "a prepared statement",
            "Prepare through the driver, not with PREPARE, and set max_prepared_statements (PgBouncer 1.21 and later)",
        ),
    };
    let is_certain = cause == Cause::AdvisoryLock;
    let (level, claim) = if is_certain {
        (
            Level::Warning,
            format!("keeps {what} ({})", human::list(&remains.keys, 3)),
        )
    } else {
        (Level::Info, format!("probably keeps {what}"))
    };
    let certain = remains.backends.iter().copied().filter(|_| is_certain);
    let release = |backend| context.advisor().end_if_idle_with_advisory_lock(backend);
    Some(Finding {
        cause: Some(cause.name()),
        summary: format!(
            "Session {}, which {pooler} lends to another client for each transaction, {claim}{}.",
            first.id,
            match remains.backends.len() - 1 {
                0 => String::new(),
                more => format!("; {} like it", human::count(more, "more session")),
            }
        ),
        culprits: context.culprits(remains.backends.iter().copied()),
        evidence: Evidence::of(StateEvidence {
            pooler,
            certain: is_certain,
            sessions: remains.backends.len(),
            advisory_keys: remains.keys.iter().copied().take(20).collect(),
        }),
        remedy: format!("{cure}. Give clients that need session state a pool in session mode."),
        actions: certain.take(MAX_ENDED).filter_map(release).collect(),
        ..context.finding(Kind::PooledSessionState, level, &cause.to_string())
    })
}
