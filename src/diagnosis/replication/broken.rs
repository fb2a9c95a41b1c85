//! `replication_broken`: a channel that applies nothing, or a slot that the server has given up on.

use serde::Serialize;

use super::{slots, subject};
use crate::config::thresholds::REPLICATION_LAG;
use crate::diagnosis::cluster;
use crate::diagnosis::cluster::{Member, other_servers};
use crate::diagnosis::{Context, Output, diagnosis};
use crate::human;
use crate::report::{Evidence, Finding, Kind, Level, Link, LinkMeasures, LinkState};
use crate::sample::{Applier, Channel, ChannelKind, Receiver, Replication, WalSlot};

diagnosis! {
    kind: ReplicationBroken,
    causes: [ApplyError, Disconnected, Stopped, SlotLost],
    thresholds: [REPLICATION_LAG],
    collectors: [Replication],
    metrics: {
        UP: Gauge "replication_up" ["channel", "replica"] "Whether a replica receives and applies changes.";
    },
    labels: ObjectAndApplication,
    prevention: "Keep replicas read-only, and keep the source's log for longer than a replica can be away.",
    detector: observe,
}

/// A link may be down for this share of `replication_lag`, as during a restart or a failover.
const GRACE_SHARE: f64 = 1.0 / 3.0;

/// The server's own texts hold row values and logins, so its errors are told by their numbers.
const ERRORS: [(&[u32], &str); 10] = [
    (&[1062], "a duplicate key"),
    (&[1032], "a row that is missing"),
    (&[1451, 1452], "a foreign key that fails"),
    (&[1049, 1051, 1146], "a table or database that is missing"),
    (&[1007, 1050, 1060, 1061], "an object that exists already"),
    (&[1054, 1677, 13146], "a column that differs"),
    (&[1205, 1213], "a lock that it could not get"),
    (&[1236, 13114], "a binary log that the source cannot send"),
    (&[1045, 1130, 2061], "a login that is refused"),
    (&[2003, 2005, 2013], "a source that does not answer"),
];

fn observe(context: &Context<'_>, out: &mut Output) {
    let Some(own) = context.sample.replication.as_deref() else {
        return;
    };
    let grace_seconds = context.target.thresholds.get(REPLICATION_LAG) * GRACE_SHARE;
    for measures in &context.measures.links {
        let link = &measures.link;
        let is_up = matches!(link.state, LinkState::Streaming | LinkState::Restoring);
        out.add(&UP, &[&link.channel, &link.replica], u8::from(is_up));
        let Some(channel) = super::channel(context, measures).filter(|_| !is_up) else {
            continue;
        };
        let is_final = channel.applier == Applier::Failed || channel.receiver == Receiver::Failed;
        let has_lasted =
            is_final || measures.down_seconds >= grace_seconds || context.sample.is_only_look;
        if has_lasted && !slots::is_lost_for(context, measures) {
            out.findings
                .push(of_channel(context, own, measures, channel));
        }
    }
    out.findings.extend(
        own.slots
            .iter()
            .filter(|slot| slot.is_lost)
            .map(|slot| of_slot(context, slot)),
    );
}

/// Whether it has stopped following, and is the only one of several servers that takes writes.
fn is_promoted(context: &Context<'_>, own: &Replication, channel: &Channel) -> bool {
    let takes_writes = |peer: Member<'_>| {
        (peer.sample.replication.as_ref()).is_none_or(|theirs| !theirs.is_read_only)
    };
    (channel.receiver, channel.applier) == (Receiver::Stopped, Applier::Stopped)
        && !own.is_read_only
        && other_servers(context).next().is_some()
        && !other_servers(context)
            .filter_map(Member::of)
            .any(takes_writes)
}

#[derive(Serialize)]
struct ChannelEvidence<'a> {
    #[serde(flatten)]
    link: &'a Link,
    error_number: Option<u32>,
    table: Option<&'a str>,
    errors_total: Option<u64>,
}

fn of_channel(
    context: &Context<'_>,
    own: &Replication,
    measures: &LinkMeasures,
    channel: &Channel,
) -> Finding {
    let link = &measures.link;
    let source = link.source.as_deref().unwrap_or("its source");
    let error = human::optional(channel.error_number, |number| {
        let meaning = ERRORS.iter().find(|(numbers, _)| numbers.contains(&number));
        format!(
            ": error {number}{}",
            human::optional(meaning, |(_, meaning)| format!(", {meaning}"))
        )
    });
    let is_subscription = channel.kind == ChannelKind::Subscription;
    let is_promoted = is_promoted(context, own, channel);
    let (cause, what, remedy) = match link.state {
        LinkState::Failed if is_subscription => (
            Some(Cause::ApplyError),
            "keeps failing".to_owned(),
            "This server's log has the error. Remove the row or fix the table that it names, and the worker goes on by itself. \
             Skipping the transaction loses all its changes. Meanwhile the publisher keeps WAL for the slot.",
        ),
        LinkState::Failed => (
            Some(Cause::ApplyError),
            format!(
                "has stopped applying changes{}{error}",
                human::optional(channel.error_table.as_ref(), |table| format!(" at {table}"))
            ),
            "The replica's error log has the whole text. Remove the cause, and start the replica again. A duplicate or missing row \
             means that it differs from its source: compare the two or copy it anew, since skipping the transaction only adds to that.",
        ),
        LinkState::Stopped if is_subscription => (
            Some(Cause::Stopped),
            "is disabled".to_owned(),
            "Someone disabled it, or disable_on_error did. Enable it or drop it: meanwhile the publisher keeps WAL for its slot.",
        ),
        LinkState::Stopped if channel.has_recovery_target => (
            Some(Cause::Stopped),
            "was started with UNTIL, and is stopped".to_owned(),
            "Ask whoever set that point. Starting it again applies what comes after, which may be what they are rescuing data from.",
        ),
        LinkState::Stopped if is_promoted => (
            Some(Cause::Stopped),
            format!("is stopped and seems promoted, but still names {source} as its source"),
            "If it has been promoted, remove the channel: a restart would start it again.",
        ),
        LinkState::Stopped => (
            Some(Cause::Stopped),
            match (channel.receiver, channel.applier) {
                (Receiver::Stopped, Applier::Stopped) => "is stopped, with no error",
                (Receiver::Stopped, _) => "has its receiver thread stopped, with no error",
                _ => "has its applier thread stopped, with no error",
            }
            .to_owned(),
            "Find out who stopped it: backups and failovers do. Start it again if it should follow this source. If it has been \
             promoted, remove the channel instead.",
        ),
        // Before PostgreSQL 15 nothing tells the two apart.
        _ if is_subscription => (
            channel.errors_total.map(|_| Cause::Disconnected),
            "has no worker that stays up".to_owned(),
            "This server's log says whether the worker cannot connect, fails on a change, or lacks room in max_logical_replication_workers.",
        ),
        _ if channel.receiver == Receiver::Failed => (
            Some(Cause::Disconnected),
            format!("is not connected to {source}{error}"),
            "It has given up, and will not try again by itself. Remove the cause that its log names, then start the replica. If the source \
             has removed log that the replica needs, restore that from an archive or copy the replica anew.",
        ),
        LinkState::Silent => (
            Some(Cause::Disconnected),
            format!("seems connected to {source}, but nothing arrives"),
            "Look for a firewall or proxy that has dropped the connection without telling either end. The replica connects anew when its own time-out ends.",
        ),
        _ => (
            Some(Cause::Disconnected),
            format!("is not connected to {source}{error}"),
            "The replica's log says why. Check that the source is up and reachable, and that the login works. If the source has \
             removed log that the replica needs, restore that from an archive or copy the replica anew.",
        ),
    };
    let is_stopped = cause == Some(Cause::Stopped);
    // One that takes writes may have been promoted, and starting it would mix two histories.
    // One that has been reset has lost its place, and would apply the source's oldest log again.
    // One that was to stop at some point would go on to whatever it was meant to miss.
    let may_start = is_stopped
        && !channel.has_recovery_target
        && !is_subscription
        && own.is_read_only
        && channel.received.is_some();
    let level = match (is_stopped, is_promoted) {
        (true, true) => Level::Info,
        (true, false) => Level::Warning,
        (false, _) => Level::Critical,
    };
    let bound = if measures.is_upper_bound {
        "up to"
    } else {
        "at least"
    };
    let lag = human::optional(link.lag_seconds, |seconds| {
        format!("; it is {bound} {} behind", human::duration(seconds))
    });
    Finding {
        cause: cause.map(Cause::name),
        summary: format!("{} {what}{lag}.", subject(link, Some(channel))),
        object: (!link.channel.is_empty()).then(|| link.channel.clone()),
        evidence: Evidence::of(ChannelEvidence {
            link,
            error_number: channel.error_number,
            table: channel.error_table.as_deref(),
            errors_total: channel.errors_total,
        }),
        remedy: remedy.to_owned(),
        actions: Vec::from_iter(
            may_start
                .then(|| context.advisor().start_replica(&channel.name))
                .flatten(),
        ),
        symptom_of: lost_source(context, link).filter(|_| cause == Some(Cause::Disconnected)),
        ..context.finding(Kind::ReplicationBroken, level, &link.channel)
    }
}

fn lost_source(context: &Context<'_>, link: &Link) -> Option<String> {
    let mut peers = context.peers.iter();
    cluster::outage_of(peers.find(|peer| link.source.as_ref() == Some(&peer.target.name))?)
}

#[derive(Serialize)]
struct SlotEvidence<'a> {
    slot: &'a str,
    database: Option<&'a str>,
}

fn of_slot(context: &Context<'_>, slot: &WalSlot) -> Finding {
    let remedy = match slot.database {
        Some(_) => {
            "Its consumer has missed changes for good. Drop the slot, and set the consumer up anew with a fresh copy of the data."
        }
        None => {
            "Its standby can catch up only from a WAL archive, or with a new base backup. Drop the slot, and create it anew for that."
        }
    };
    Finding {
        cause: Some(Cause::SlotLost.name()),
        summary: format!(
            "Replication slot {} is lost: the server no longer keeps what its consumer needs.",
            slot.name
        ),
        object: Some(slot.name.clone()),
        evidence: Evidence::of(SlotEvidence {
            slot: &slot.name,
            database: slot.database.as_deref(),
        }),
        remedy: format!(
            "{remedy} The usual reason is that it fell further behind than max_slot_wal_keep_size."
        ),
        actions: Vec::from_iter(
            super::may_drop(context, slot).then(|| context.advisor().drop_slot(&slot.name)),
        ),
        ..context.finding(
            Kind::ReplicationBroken,
            Level::Critical,
            &format!("slot:{}", slot.name),
        )
    }
}
