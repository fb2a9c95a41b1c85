//! Replicas and their sources.

pub mod aurora_readers;
pub mod broken;
pub mod commits_stalled;
pub mod lag;
pub mod links;
mod progress;
pub mod replayed_locks;
pub mod slots;
mod timeline;
pub mod wal_retained;

use super::Context;
use crate::report::{Link, LinkMeasures};
use crate::sample::{Channel, ChannelKind, Role, WalSlot};

/// `None` for a link that is seen from its source.
fn channel<'a>(context: &Context<'a>, measures: &LinkMeasures) -> Option<&'a Channel> {
    context
        .sample
        .replication
        .as_ref()?
        .channels
        .get(measures.channel_index?)
}

/// What opens a sentence about a link.
fn subject(link: &Link, channel: Option<&Channel>) -> String {
    match channel.map(|channel| channel.kind) {
        None => format!("The replica {}", link.replica),
        Some(ChannelKind::Wal) => "This standby".to_owned(),
        Some(ChannelKind::Binlog) if link.channel.is_empty() => "This replica".to_owned(),
        Some(ChannelKind::Binlog) => format!("Channel {}", link.channel),
        Some(ChannelKind::Subscription) => format!("Subscription {}", link.channel),
    }
}

/// A standby's logical slot may be the copy of its primary's, which it keeps for a failover.
fn may_drop(context: &Context<'_>, slot: &WalSlot) -> bool {
    slot.consumer.is_none()
        && (slot.database.is_none() || context.sample.server.role == Role::Primary)
}
