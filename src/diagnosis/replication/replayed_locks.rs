//! A standby holds the exclusive locks of its primary's open transactions. This finds whose they are.

use crate::diagnosis::Context;
use crate::diagnosis::cluster::{Member, other_servers};
use crate::diagnosis::locks::wait_graph::Root;
use crate::sample::{Engine, Purpose, Role, Session};

pub fn is_replay(context: &Context<'_>, root: &Root<'_>) -> bool {
    context.engine() == Engine::Postgres
        && context.sample.server.role == Role::Replica
        && root.session.purpose == Purpose::Replication
}

/// The sessions on the cluster's primary that hold what `root`'s waiters wait for.
pub fn holders<'a>(context: &Context<'a>, root: &'a Root<'a>) -> Vec<(Member<'a>, &'a Session)> {
    let awaited = context.graph.direct_waiters(root);
    let holds_one = |holder: &Session| {
        let mut exclusive = holder
            .table_locks
            .iter()
            .flatten()
            .filter(|lock| lock.mode.is_exclusive());
        exclusive.any(|lock| {
            awaited
                .clone()
                .any(|one| one.wait.object == lock.table && one.session.database == holder.database)
        })
    };
    let primaries = other_servers(context)
        .filter_map(Member::of)
        .filter(|peer| is_replay(context, root) && peer.sample.server.role == Role::Primary);
    let sessions =
        primaries.flat_map(|peer| peer.sample.sessions.iter().map(move |one| (peer, one)));
    sessions.filter(|(_, session)| holds_one(session)).collect()
}
