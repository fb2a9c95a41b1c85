//! Joins the two ends of each link within a `cluster`. A link is measured at its replica if that is a target, and
//! otherwise at its source, so that it is reported once.

use std::collections::BTreeMap;

use super::progress::{Progress, Upstream};
use super::timeline::Timeline;
use crate::diagnosis::Context;
use crate::diagnosis::cluster::{Member, other_servers};
use crate::human;
use crate::report::{Link, LinkMeasures, LinkState};
use crate::sample::{Channel, ChannelKind, Moment, Receiver, Replication, Sender};

/// Of a server's channels, and of its WAL senders.
const MAX_LINKS: usize = 50;
/// A WAL receiver and its sender begin within this of each other.
const LOGIN_SECONDS: f64 = 5.0;
/// By then the other targets of a `cluster` have been polled too.
const START_SECONDS: f64 = 5.0;
/// By then a replica at rest has been read again, and shows its new connection.
const UNCLAIMED_SECONDS: f64 = 15.0;

#[derive(Default)]
pub struct Links {
    channels: BTreeMap<String, Progress>,
    own_log: Timeline,
    started: Option<Moment>,
    /// By pid, the target that a WAL sender serves.
    served: BTreeMap<u64, String>,
}

impl Links {
    pub fn measure(&mut self, context: &Context<'_>) -> Vec<LinkMeasures> {
        let Some(own) = context.sample.replication.as_deref() else {
            return Vec::new();
        };
        self.channels
            .retain(|name, _| own.channels.iter().any(|channel| channel.name == *name));
        let mut links = Vec::new();
        for (index, channel) in own.channels.iter().enumerate().take(MAX_LINKS) {
            let progress = self.channels.entry(channel.name.clone()).or_default();
            let upstream = upstream(context, own, channel, progress.known_source(channel));
            links.push(LinkMeasures {
                channel_index: Some(index),
                ..progress.measure(context, own, channel, upstream)
            });
        }
        links.extend(self.of_senders(context, own));
        links
    }

    fn of_senders(&mut self, context: &Context<'_>, own: &Replication) -> Vec<LinkMeasures> {
        let Some(end) = own.position else {
            return Vec::new();
        };
        self.own_log.note(end, own.taken);
        self.own_log.forget_up_to(
            own.senders
                .iter()
                .map(|sender| sender.applied)
                .min()
                .unwrap_or(end),
        );
        self.served.retain(|pid, name| {
            own.senders.iter().any(|sender| sender.pid == *pid)
                && peers(context).any(|(peer, _)| peer.target.name == *name)
        });
        for (peer, theirs) in peers(context) {
            let senders = theirs
                .channels
                .iter()
                .filter_map(|channel| sender_of(theirs, channel, own));
            self.served
                .extend(senders.map(|sender| (sender.pid, peer.target.name.clone())));
        }
        let now = context.sample.taken;
        let is_starting = now.seconds_since(*self.started.get_or_insert(now)) < START_SECONDS;
        if is_starting && context.target.cluster.is_some() && !context.sample.is_only_look {
            return Vec::new();
        }
        let mut links: BTreeMap<String, LinkMeasures> = BTreeMap::new();
        for sender in own
            .senders
            .iter()
            .filter(|sender| !self.served.contains_key(&sender.pid))
            .filter(|sender| {
                context.sample.is_only_look
                    || !peers(context).any(|(_, theirs)| may_yet_claim(theirs, sender, own))
            })
            .take(MAX_LINKS)
        {
            let reported = sender
                .lag_seconds
                .filter(|_| sender.applied < end)
                .unwrap_or(0.0);
            let name = sender.slot.as_ref().unwrap_or(&sender.name);
            let measures = LinkMeasures {
                link: Link {
                    source: Some(context.target.name.clone()),
                    replica: format!("{name}@{}", sender.host),
                    channel: String::new(),
                    state: LinkState::Streaming,
                    lag_seconds: Some(human::to_milliseconds(
                        self.own_log
                            .seconds_past(sender.applied, own.taken)
                            .max(reported),
                    )),
                    lag_bytes: sender.applied.bytes_behind(end),
                    delay_seconds: 0.0,
                },
                channel_index: None,
                is_upper_bound: false,
                receive_lag_seconds: sender.received.map_or(0.0, |received| {
                    self.own_log.seconds_past(received, own.taken)
                }),
                down_seconds: 0.0,
                stalled_seconds: 0.0,
            };
            // Of several with one name, the slowest stands.
            if links
                .get(&measures.link.replica)
                .is_none_or(|other| other.link.lag_seconds < measures.link.lag_seconds)
            {
                links.insert(measures.link.replica.clone(), measures);
            }
        }
        links.into_values().collect()
    }
}

/// The other servers whose replication can be seen.
fn peers<'a>(
    context: &Context<'a>,
) -> impl Iterator<Item = (Member<'a>, &'a Replication)> + use<'a> {
    other_servers(context)
        .filter_map(Member::of)
        .filter_map(|peer| Some((peer, peer.sample.replication.as_deref()?)))
}

/// A link's source, if that is a target which answers.
pub fn source_of<'a>(context: &Context<'a>, link: &Link) -> Option<&'a Replication> {
    let mut peers = peers(context);
    peers
        .find(|(peer, _)| link.source.as_ref() == Some(&peer.target.name))
        .map(|(_, theirs)| theirs)
}

fn upstream<'a>(
    context: &Context<'a>,
    own: &Replication,
    channel: &Channel,
    known: Option<&str>,
) -> Option<Upstream<'a>> {
    let has_one_primary = peers(context)
        .filter(|(_, theirs)| !theirs.is_read_only)
        .count()
        == 1;
    let of_peer = |(peer, theirs): (Member<'a>, &'a Replication)| {
        let sender = sender_of(own, channel, theirs);
        let is_cut_off = channel.receiver == Receiver::Connecting && known.is_none();
        let has_its_slot =
            (theirs.slots.iter()).any(|slot| channel.slot.as_ref() == Some(&slot.name));
        // The surest sign first.
        let signs = match channel.kind {
            ChannelKind::Binlog => [
                channel.source_id.is_some() && channel.source_id == theirs.server_id,
                false,
                false,
                false,
            ],
            ChannelKind::Wal | ChannelKind::Subscription => [
                sender.is_some(),
                known == Some(&peer.target.name),
                has_its_slot && channel.receiver != Receiver::Streaming,
                channel.kind == ChannelKind::Wal
                    && is_cut_off
                    && has_one_primary
                    && !theirs.is_read_only,
            ],
        };
        let binlog_end = (peer.sample.slow.binlog_end).map(|end| (end.position, end.taken));
        let upstream = Upstream {
            name: &peer.target.name,
            end: (theirs.position.map(|position| (position, theirs.taken))).or(binlog_end),
            sender,
        };
        signs.contains(&true).then_some((signs, upstream))
    };
    let likeliest = peers(context)
        .filter_map(of_peer)
        .max_by_key(|(signs, _)| *signs);
    likeliest.map(|(_, upstream)| upstream)
}

/// Addresses differ behind proxies and many standbys share a name, so the age of the connection decides.
fn sender_of<'a>(
    standby: &Replication,
    channel: &Channel,
    source: &'a Replication,
) -> Option<&'a Sender> {
    let (name, connected_seconds) = channel.login.as_ref()?;
    let began = standby.taken.monotonic_seconds - connected_seconds;
    let apart =
        |sender: &Sender| (source.taken.monotonic_seconds - sender.connected_seconds - began).abs();
    (source.senders.iter())
        .filter(|sender| {
            sender.name.split(' ').next() == Some(name) && apart(sender) < LOGIN_SECONDS
        })
        .filter(|sender| channel.slot.is_none() || channel.slot == sender.slot)
        .min_by(|a, b| apart(a).total_cmp(&apart(b)))
}

/// The two ends are read at different times, so one that has just logged in again may be missing from `standby`.
fn may_yet_claim(standby: &Replication, sender: &Sender, source: &Replication) -> bool {
    sender.connected_seconds < UNCLAIMED_SECONDS
        && standby.channels.iter().any(|channel| {
            (channel.slot.is_none() || channel.slot == sender.slot)
                && sender_of(standby, channel, source).is_none()
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_sender_is_no_link_of_its_own_while_a_watched_replica_may_have_made_it() {
        let sender = |slot: &str, connected_seconds| Sender {
            pid: 1,
            name: "sales".to_owned(),
            host: String::new(),
            slot: Some(slot.to_owned()),
            connected_seconds,
            received: None,
            applied: Default::default(),
            lag_seconds: None,
        };
        let is_withheld = |login_seconds: Option<f64>, senders: &[Sender]| {
            let channel = Channel {
                slot: Some("sales".to_owned()),
                login: login_seconds.map(|seconds| ("sales".to_owned(), seconds)),
                ..Channel::default()
            };
            let standby = Replication {
                channels: vec![channel],
                ..Replication::default()
            };
            let source = Replication {
                senders: senders.to_vec(),
                ..Replication::default()
            };
            may_yet_claim(&standby, &senders[0], &source)
        };
        assert!(is_withheld(Some(600.0), &[sender("sales", 1.0)]));
        assert!(is_withheld(None, &[sender("sales", 1.0)]));
        assert!(!is_withheld(None, &[sender("sales", 20.0)]));
        assert!(!is_withheld(None, &[sender("audit", 1.0)]));
        let both = [sender("sales", 1.0), sender("sales", 600.0)];
        assert!(!is_withheld(Some(600.0), &both));
    }
}
