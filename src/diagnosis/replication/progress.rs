//! One channel's state and lag, from its successive readings and its source's.

use super::timeline::Timeline;
use crate::config::thresholds::REPLICATION_LAG;
use crate::diagnosis::Context;
use crate::human;
use crate::report::{Link, LinkMeasures, LinkState};
use crate::sample::{
    Applier, Channel, ChannelKind, Moment, Position, Receiver, Replication, Sender,
};

/// PostgreSQL starts a subscription's failed worker anew every 5 s.
const RETRY_SECONDS: f64 = 8.0;
/// How old a WAL sender's figure can be: `wal_receiver_status_interval`, by default.
const ANSWER_SECONDS: f64 = 10.0;
/// A standby with this much to replay is behind, and not merely in the middle of a burst.
const BACKLOG_BYTES: u64 = 64 << 20;

/// The channel's source, where that is a target of the same `cluster`.
#[derive(Clone, Copy)]
pub struct Upstream<'a> {
    pub name: &'a str,
    pub end: Option<(Position, Moment)>,
    pub sender: Option<&'a Sender>,
}

#[derive(Default)]
pub struct Progress {
    /// The latest reading and the one before.
    latest: Option<(Moment, Channel)>,
    earlier: Option<Channel>,
    /// The source's target, and its address as the channel last had it.
    source: Option<String>,
    address: Option<String>,
    log: Timeline,
    /// The log reached this at a time that we do not know.
    undated_up_to: Option<Position>,
    received_at: Moment,
    applied_at: Moment,
    down_since: Option<Moment>,
    /// When a subscription's count of errors last rose, the later first.
    errors_at: [Option<Moment>; 2],
}

impl Progress {
    /// The target that it followed, unless it has turned to another address since.
    pub fn known_source(&self, channel: &Channel) -> Option<&str> {
        self.source
            .as_deref()
            .filter(|_| channel.source_address.is_none() || channel.source_address == self.address)
    }

    pub fn measure(
        &mut self,
        context: &Context<'_>,
        own: &Replication,
        channel: &Channel,
        upstream: Option<Upstream<'_>>,
    ) -> LinkMeasures {
        let now = own.taken;
        if self.latest.as_ref().is_none_or(|(taken, _)| *taken != now) {
            self.advance(now, channel);
        }
        if let Some(upstream) = upstream {
            self.source = Some(upstream.name.to_owned());
        }
        // A reading of the source that is newer than ours would look like lag.
        let sources_end = upstream
            .and_then(|it| it.end)
            .filter(|(_, at)| context.sample.is_only_look || at.seconds_since(now) == 0.0);
        let was_blind = self.log.end().is_none()
            || sources_end.is_none()
                && self
                    .earlier
                    .as_ref()
                    .is_some_and(|it| it.receiver != Receiver::Streaming);
        let own_end = channel
            .received
            .max(channel.source_position)
            .map(|end| (end, now));
        // A subscriber knows nothing of the log beyond what it has applied.
        let knows_log = channel.kind != ChannelKind::Subscription || upstream.is_some();
        if !knows_log {
            self.log = Timeline::default();
        }
        if let Some((end, at)) = sources_end {
            self.log
                .cut_back(own_end.map_or(end, |(own, _)| own.max(end)), at);
        }
        for (end, at) in sources_end.into_iter().chain(own_end) {
            self.log.note(end, at);
        }
        if was_blind {
            self.undated_up_to = self.log.end();
        }

        let seconds_past =
            |position: Option<Position>| position.map_or(0.0, |at| self.log.seconds_past(at, now));
        let (observed, receive_lag_seconds) = (
            seconds_past(channel.applied),
            seconds_past(channel.received),
        );
        let state = self.state(context, channel, now, receive_lag_seconds);
        let is_up = matches!(state, LinkState::Streaming | LinkState::Restoring);
        self.down_since = (!is_up).then(|| self.down_since.unwrap_or(now));
        let lag_bytes = (channel.applied.zip(self.log.end()))
            .and_then(|(applied, end)| applied.bytes_behind(end));
        let estimate = self.estimate(channel, upstream.and_then(|it| it.sender), lag_bytes);
        let lag_seconds = match channel.applier {
            Applier::Delaying => receive_lag_seconds - channel.delay_seconds,
            _ => observed.max(estimate) - channel.delay_seconds,
        };
        // Without a stream, having applied all that is known says nothing.
        let is_told = |is_behind: bool| {
            channel.applied.is_some() && (state == LinkState::Streaming && knows_log || is_behind)
        };
        if let Some(applied) = channel.applied {
            self.log.forget_up_to(applied);
        }
        LinkMeasures {
            link: Link {
                source: self.source.clone().or_else(|| self.address.clone()),
                replica: context.target.name.clone(),
                channel: channel.name.clone(),
                state,
                lag_seconds: Some(human::to_milliseconds(lag_seconds.max(0.0)))
                    .filter(|seconds| is_told(*seconds >= 1.0)),
                lag_bytes: lag_bytes.filter(|bytes| is_told(*bytes > 0)),
                delay_seconds: channel.delay_seconds,
            },
            channel_index: None,
            is_upper_bound: channel.kind == ChannelKind::Wal && estimate > observed,
            receive_lag_seconds,
            down_seconds: self
                .down_since
                .map_or(0.0, |since| now.seconds_since(since)),
            stalled_seconds: now.seconds_since(self.applied_at),
        }
    }

    fn advance(&mut self, now: Moment, channel: &Channel) {
        let has_moved = self.address.is_some()
            && channel.source_address.is_some()
            && channel.source_address != self.address;
        let is_another_log = |(_, earlier): &(Moment, Channel)| {
            channel.source_id != earlier.source_id
                || channel.kind == ChannelKind::Binlog && channel.received < earlier.received
        };
        if has_moved || self.latest.as_ref().is_some_and(is_another_log) {
            *self = Self::default();
        }
        // While it had no address, its source was a guess.
        if self.address.is_none() && channel.source_address.is_some() {
            self.source = None;
        }
        self.address = channel.source_address.clone().or(self.address.take());
        self.earlier = self
            .latest
            .replace((now, channel.clone()))
            .map(|(_, earlier)| earlier);
        let earlier = self.earlier.as_ref();
        if earlier
            .is_none_or(|it| it.received != channel.received || it.receiver != channel.receiver)
        {
            self.received_at = now;
        }
        if earlier.is_none_or(|it| it.applied != channel.applied || it.applier != Applier::Working)
        {
            self.applied_at = now;
        }
        if earlier.is_some_and(|it| it.errors_total < channel.errors_total) {
            self.errors_at = [Some(now), self.errors_at[0]];
        }
    }

    fn state(
        &self,
        context: &Context<'_>,
        channel: &Channel,
        now: Moment,
        receive_lag_seconds: f64,
    ) -> LinkState {
        let within =
            |at: Option<Moment>, seconds| at.is_some_and(|at| now.seconds_since(at) < seconds);
        let has_just_failed = within(self.errors_at[0], RETRY_SECONDS)
            || context.sample.is_only_look && channel.errors_total > Some(0);
        let quiet_seconds = receive_lag_seconds.min(now.seconds_since(self.received_at));
        // A publisher can decode for long and have nothing to send.
        let is_starved = matches!(channel.applier, Applier::CaughtUp | Applier::Delaying)
            && channel.kind != ChannelKind::Subscription
            && channel.received.is_some()
            && quiet_seconds > context.target.thresholds.get(REPLICATION_LAG);
        // A standby starts its receiver only when it has nothing left to replay.
        let has_own_wal = channel.kind == ChannelKind::Wal
            && match channel.applier {
                Applier::CaughtUp | Applier::Working => self.earlier.as_ref().is_some_and(|it| {
                    it.receiver != Receiver::Streaming && it.applied < channel.applied
                }),
                _ => true,
            };
        match (channel.receiver, channel.applier) {
            (_, Applier::Failed) => LinkState::Failed,
            (Receiver::Failed, _) => LinkState::Disconnected,
            (Receiver::Stopped, _) | (_, Applier::Stopped) => LinkState::Stopped,
            _ if within(self.errors_at[1], 2.0 * RETRY_SECONDS) => LinkState::Failed,
            (Receiver::Connecting, _) if has_just_failed => LinkState::Failed,
            (Receiver::Archive, _) => LinkState::Restoring,
            (Receiver::Connecting, _) if has_own_wal => LinkState::Restoring,
            (Receiver::Connecting, _) => LinkState::Disconnected,
            (Receiver::Silent, _) => LinkState::Silent,
            (Receiver::Streaming, _) if is_starved => LinkState::Silent,
            (Receiver::Streaming, _) => LinkState::Streaming,
        }
    }

    /// What the servers say of lag that built up out of our sight.
    fn estimate(&self, channel: &Channel, sender: Option<&Sender>, lag_bytes: Option<u64>) -> f64 {
        let age = channel.transaction_age_seconds;
        if channel.kind != ChannelKind::Wal {
            // MySQL dates a transaction from its start on the source, so a long one arrives old.
            let lasts = self
                .earlier
                .as_ref()
                .is_none_or(|it| it.applier != Applier::CaughtUp);
            return age
                .filter(|_| lasts && channel.applier == Applier::Working)
                .unwrap_or(0.0);
        }
        let is_held = channel.receiver == Receiver::Connecting
            && channel.applier == Applier::CaughtUp
            || matches!(
                channel.applier,
                Applier::Paused | Applier::AwaitingSnapshot | Applier::InConflict
            );
        let reported = sender.and_then(|sender| sender.lag_seconds);
        match age {
            Some(age)
                if channel.applier == Applier::Paused
                    && channel.receiver != Receiver::Streaming =>
            {
                age
            }
            _ if channel.applied >= self.undated_up_to => 0.0,
            Some(age) if is_held || lag_bytes >= Some(BACKLOG_BYTES) => {
                reported.map_or(age, |seconds| age.min(seconds + ANSWER_SECONDS))
            }
            _ => reported.unwrap_or(0.0),
        }
    }
}
