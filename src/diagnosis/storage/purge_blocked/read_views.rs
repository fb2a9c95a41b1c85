//! Who may hold a read view over this server's undo. InnoDB does not say, so it is inferred.

use std::collections::BTreeSet;

use crate::diagnosis::Context;
use crate::diagnosis::cluster::{Member, other_servers};
use crate::sample::{Collector, Flavor, Role, Session, Snapshot};

pub struct Holder<'a> {
    pub member: Member<'a>,
    pub session: &'a Session,
    pub seconds: f64,
    /// A transaction that writes has a read view only if it has also read.
    is_doubtful: bool,
}

/// Aurora's instances share their undo, and so may servers on other shared storage. Binary log replicas never do.
fn shares_undo(context: &Context<'_>, peer: Member<'_>) -> bool {
    let (own, other) = (context.sample, peer.sample);
    match (own.server.is_aurora(), other.server.is_aurora()) {
        (true, true) => other.server.role == Role::Replica,
        (true, _) | (_, true) => false,
        _ => {
            own.server.role == Role::Primary
                && !own.replicates_by_binlog
                && !other.replicates_by_binlog
        }
    }
}

/// Likeliest first: those older than `old_seconds` before the rest, then the sure before the doubtful, then by age.
pub fn holders<'a>(context: &Context<'a>, old_seconds: f64) -> Vec<Holder<'a>> {
    let peers = other_servers(context)
        .filter_map(Member::of)
        .filter(|peer| shares_undo(context, *peer));
    let mut holders: Vec<Holder<'a>> = std::iter::once(Member::own(context))
        .chain(peers)
        .flat_map(|member| {
            let clients = member.sample.logged_in();
            clients.filter_map(move |session| holder(member, session))
        })
        .collect();
    let rank = |holder: &Holder<'_>| (holder.seconds < old_seconds, holder.is_doubtful);
    holders.sort_by(|a, b| rank(a).cmp(&rank(b)).then(b.seconds.total_cmp(&a.seconds)));
    holders
}

fn holder<'a>(member: Member<'a>, session: &'a Session) -> Option<Holder<'a>> {
    let transaction = session.transaction.as_ref()?;
    let writes = transaction.holds_row_locks == Some(true);
    let (seconds, is_doubtful) = match transaction.snapshot {
        // MariaDB's purge also waits for a writer that has no view.
        _ if writes && member.sample.server.flavor == Flavor::MariaDb => (
            transaction.age_seconds?,
            transaction.snapshot != Snapshot::Likely,
        ),
        Snapshot::NotHeld => return None,
        Snapshot::Unknown => (transaction.age_seconds?, true),
        Snapshot::Held | Snapshot::Likely => {
            let views = &member.sample.slow.has_read_view;
            let has_view = views.get(&session.id.connection()?).filter(|_| writes);
            if has_view == Some(&false) {
                return None;
            }
            (transaction.snapshot_seconds?, writes && has_view.is_none())
        }
    };
    Some(Holder {
        member,
        session,
        seconds,
        is_doubtful,
    })
}

/// Where else the holder could be.
pub fn unseen_members(context: &Context<'_>, unwatched_readers: &[String]) -> BTreeSet<String> {
    let is_blind = |member: Member<'_>| !member.sample.coverage.sees(Collector::Transactions);
    other_servers(context)
        .filter(|peer| {
            Member::of(peer).is_none_or(|peer| shares_undo(context, peer) && is_blind(peer))
        })
        .map(|peer| peer.target.name.clone())
        .chain(is_blind(Member::own(context)).then(|| context.target.name.clone()))
        .chain(unwatched_readers.iter().cloned())
        .collect()
}
