//! Limits that stop a server, or a table, dead.

pub mod ids;
pub mod wraparound;

use super::Context;
use super::cluster::{Member, other_servers};
use crate::sample::{Collector, Role};

/// Whether this is a replica whose primary reports the same thing.
fn is_left_to_primary(context: &Context<'_>, collector: Collector) -> bool {
    let reports_it = |peer: Member<'_>| {
        peer.sample.server.role == Role::Primary && peer.sample.coverage.sees(collector)
    };
    context.sample.server.role == Role::Replica
        && other_servers(context)
            .filter_map(Member::of)
            .any(reports_it)
}
