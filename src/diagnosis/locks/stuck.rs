//! Who suffers from a lock, who waits by design, and the level that follows from that.

use std::collections::BTreeSet;

use super::wait_graph::{Root, Waiter, longest_seconds};
use crate::diagnosis::Context;
use crate::report::{Level, Queue, Stuck};
use crate::sample::{Layer, LockMode, PostgresMode, SLOT_CREATION, Session};

/// From this many stuck clients on, it is an outage and not one slow client.
pub const CRITICAL_CLIENTS: usize = 5;
/// More than this from one host are an application's requests, and not its instances.
const MAX_CANDIDATES_OF_A_HOST: usize = 10;

pub fn level<'a>(context: &Context<'_>, stuck: impl IntoIterator<Item = &'a Stuck>) -> Level {
    let clients = BTreeSet::from_iter(
        stuck
            .into_iter()
            .filter(|one| one.is_client)
            .map(|one| &one.id),
    );
    let stops = |sessions: &[&Session]| {
        sessions.len() > 1 && sessions.iter().all(|one| clients.contains(&one.id))
    };
    if clients.len() >= CRITICAL_CLIENTS
        || context
            .applications
            .all()
            .iter()
            .any(|holding| stops(&holding.sessions))
    {
        Level::Critical
    } else {
        Level::Warning
    }
}

pub fn among<'a>(
    context: &Context<'_>,
    waiters: impl IntoIterator<Item = &'a Waiter<'a>>,
) -> Vec<Stuck> {
    let stuck = |waiter: &Waiter<'_>| Stuck {
        id: waiter.session.id.clone(),
        is_client: waiter.session.is_client()
            && !is_maintenance(waiter)
            && !is_candidate(context, waiter),
        queue: Queue::Lock(waiter.wait.layer, waiter.wait.object.as_str().into()),
        seconds: waiter.seconds,
    };
    waiters.into_iter().map(stuck).collect()
}

pub fn behind<'a>(context: &Context<'a>, root: &'a Root<'a>) -> Vec<Stuck> {
    among(context, context.graph.waiters_at(&root.waiters))
}

/// It has its table's lock, and waits for older transactions to end.
pub fn is_concurrent_build(waiter: &Waiter<'_>) -> bool {
    let statement = waiter.session.statement.as_ref();
    waiter.wait.mode.is_none() && statement.is_some_and(|text| text.concurrent_index().is_some())
}

/// Only `VACUUM`, `ANALYZE` and their kin ask for that mode, which stops no query.
fn is_maintenance(waiter: &Waiter<'_>) -> bool {
    waiter.wait.mode == Some(LockMode::Postgres(PostgresMode::ShareUpdateExclusive))
        || waiter.wait.object == SLOT_CREATION
        || is_concurrent_build(waiter)
}

/// In a leader election, instances of one program ask for a session's advisory lock, and do nothing else until
/// they have it. The leader keeps it from one transaction to the next.
pub fn is_candidate(context: &Context<'_>, waiter: &Waiter<'_>) -> bool {
    let (graph, session) = (context.graph, waiter.session);
    let is_for_a_transaction = || {
        session
            .statement
            .as_ref()
            .is_some_and(|text| text.mentions("pg_advisory_xact_lock"))
    };
    let has_written = session
        .transaction
        .as_ref()
        .is_some_and(|it| it.holds_row_locks == Some(true));
    let is_leader = |root: &Root<'_>| {
        let outlasts = |seconds| seconds < longest_seconds(graph.waiters_at(&root.waiters));
        let mut neighbours = graph.waiters_at(&root.waiters).filter(|other| {
            other.session.host == session.host && program(other.session) == program(session)
        });
        waiter.wait.blocker_ids().any(|id| *id == root.session.id)
            && neighbours.nth(MAX_CANDIDATES_OF_A_HOST).is_none()
            && program(root.session) == program(session)
            && root.session.transaction_seconds().is_none_or(outlasts)
    };
    waiter.wait.layer == Layer::Advisory
        && !has_written
        && matches!(waiter.roots[..], [only] if graph.roots.get(only).is_some_and(is_leader))
        && !is_for_a_transaction()
}

/// Instances often add their number to the application's name.
fn program(session: &Session) -> (&str, Option<&str>) {
    (
        &session.user,
        session
            .application
            .split(|c: char| c.is_ascii_digit())
            .next(),
    )
}
