//! `replication_lag`: a replica is behind, and why. A link that is down is `replication_broken` instead.

use std::cmp::Reverse;

use serde::Serialize;

use super::{links, subject};
use crate::config::thresholds::REPLICATION_LAG;
use crate::diagnosis::{Context, Output, diagnosis};
use crate::human;
use crate::report::{
    Action, Blame, Evidence, Finding, Involvement, Kind, Level, Link, LinkMeasures, LinkState,
    Precedence,
};
use crate::sample::{Applier, Channel, ChannelKind, Purpose, Session, SessionId};

diagnosis! {
    kind: ReplicationLag,
    causes: [BlockedBySession, NoPrimaryKey, LargeTransaction, SlowReceiver, Paused],
    thresholds: [REPLICATION_LAG],
    collectors: [Replication],
    metrics: {
        LAG_SECONDS: Gauge "replication_lag_seconds" ["channel", "replica"] "How far a replica is behind, beyond any deliberate delay.";
        LAG_BYTES: Gauge "replication_lag_bytes" ["channel", "replica"] "The log that a replica has yet to apply.";
    },
    labels: ObjectAndApplication,
    prevention: "Give every table a primary key, change rows in small batches, and keep transactions on replicas short.",
    detector: observe,
}

const CRITICAL_MULTIPLE: f64 = 10.0;
const LARGE_TRANSACTION_ROWS: u64 = 1000;

fn observe(context: &Context<'_>, out: &mut Output) {
    let threshold = context.target.thresholds.get(REPLICATION_LAG);
    for measures in &context.measures.links {
        let link = &measures.link;
        let labels = [link.channel.as_str(), &link.replica];
        out.add(&LAG_SECONDS, &labels, link.lag_seconds);
        out.add(&LAG_BYTES, &labels, link.lag_bytes);
        let is_up = matches!(link.state, LinkState::Streaming | LinkState::Restoring);
        if let Some(seconds) = link
            .lag_seconds
            .filter(|seconds| is_up && *seconds >= threshold && *seconds > 0.0)
            && !super::slots::is_lost_for(context, measures)
        {
            out.findings
                .push(finding(context, measures, seconds, threshold));
        }
    }
}

#[derive(Serialize)]
struct LagEvidence<'a> {
    #[serde(flatten)]
    link: &'a Link,
    is_upper_bound: bool,
    #[serde(flatten)]
    blame: Blame,
}

fn finding(
    context: &Context<'_>,
    measures: &LinkMeasures,
    seconds: f64,
    threshold: f64,
) -> Finding {
    let (link, channel) = (&measures.link, super::channel(context, measures));
    let level = if seconds >= threshold * CRITICAL_MULTIPLE {
        Level::Critical
    } else {
        Level::Warning
    };
    let key = if channel.is_some() {
        &link.channel
    } else {
        &link.replica
    };
    let blank = Finding {
        object: (!key.is_empty()).then(|| key.clone()),
        ..context.finding(Kind::ReplicationLag, level, key)
    };
    let lag = Lag {
        context,
        measures,
        blank: &blank,
    };
    let found = match channel {
        Some(channel) => (lag.paused(channel))
            .or_else(|| lag.blocked(channel))
            .or_else(|| {
                // A subscription's worker receives only while it is idle.
                let is_busy = channel.kind == ChannelKind::Subscription
                    && channel.applier == Applier::Working;
                lag.slow_receiver(seconds).filter(|_| !is_busy)
            })
            .or_else(|| lag.keyless(channel))
            .or_else(|| lag.large(channel)),
        None => lag.slow_receiver(seconds),
    };
    let found = found.unwrap_or_else(|| lag.unexplained(channel));
    let bound = if measures.is_upper_bound {
        "up to "
    } else {
        ""
    };
    let bytes = human::optional(link.lag_bytes.filter(|bytes| *bytes >= 1 << 20), |bytes| {
        format!(" and {}", human::bytes(bytes))
    });
    let delay = if link.delay_seconds > 0.0 {
        ", beyond its delay"
    } else {
        ""
    };
    let is_guess = channel.is_some_and(|channel| {
        channel.applier == Applier::AwaitingSnapshot || channel.is_table_a_guess
    });
    let is_for_a_backup = found
        .culprits
        .first()
        .is_some_and(|first| first.purpose == Purpose::Backup);
    Finding {
        // Replicas are kept for backups, which stop their replay by design.
        level: if is_for_a_backup {
            Level::Warning
        } else {
            level
        },
        involvement: Involvement::of_first(Precedence::Effect, &found.culprits),
        summary: format!(
            "{} is {bound}{}{bytes} behind{delay}{}.",
            subject(link, channel),
            human::duration(seconds),
            found.summary
        ),
        evidence: Evidence::of(LagEvidence {
            link,
            is_upper_bound: measures.is_upper_bound,
            blame: Blame {
                inferred: is_guess.then_some(true),
                ..Blame::default()
            },
        }),
        ..found
    }
}

/// Each method tries one cause. The `summary` that it gives is the end of the sentence.
#[derive(Clone, Copy)]
struct Lag<'a> {
    context: &'a Context<'a>,
    measures: &'a LinkMeasures,
    blank: &'a Finding,
}

impl<'a> Lag<'a> {
    fn because(self, cause: Cause, reason: &str, remedy: impl Into<String>) -> Finding {
        Finding {
            cause: Some(cause.name()),
            summary: format!(": {reason}"),
            remedy: remedy.into(),
            ..self.blank.clone()
        }
    }

    fn half_threshold_seconds(self) -> f64 {
        self.context.target.thresholds.get(REPLICATION_LAG) / 2.0
    }

    fn appliers(self, channel: &Channel) -> impl Iterator<Item = &'a Session> {
        let sessions = &self.context.sample.sessions;
        channel
            .applier_ids
            .iter()
            .filter_map(|id| sessions.get(&SessionId::Connection(*id)))
    }

    /// A backup is what many replicas are for. Once clients queue behind it, their finding offers its end.
    fn end(self, sessions: impl IntoIterator<Item = &'a Session>) -> Vec<Action> {
        let sessions = sessions
            .into_iter()
            .filter(|session| session.purpose != Purpose::Backup);
        self.context.advisor().end_all(sessions)
    }

    fn remedy_for(self, session: &Session, usual: &str) -> String {
        match session.purpose {
            Purpose::Backup => "Wait for the backup to end, and the replica catches up. Meanwhile send its readers elsewhere.".to_owned(),
            _ => self.context.advisor().remedy_for(session, usual),
        }
    }

    fn paused(self, channel: &Channel) -> Option<Finding> {
        let own = self
            .context
            .sample
            .replication
            .as_ref()
            .filter(|_| channel.applier == Applier::Paused)?;
        let has_room = links::source_of(self.context, &self.measures.link).is_some_and(|source| {
            own.shared_limits
                .iter()
                .zip(&source.shared_limits)
                .all(|(own, sources)| own >= sources)
        });
        let remedy = "Find out why. If someone called pg_wal_replay_pause(), pg_wal_replay_resume() goes on. Replay also pauses at a \
            recovery target, where resuming promotes the standby, and when a setting such as max_connections is lower than on the \
            primary, where resuming shuts it down. The standby's log says which.";
        Some(Finding {
            actions: Vec::from_iter(
                (has_room && !channel.has_recovery_target)
                    .then(|| self.context.advisor().resume_replay()),
            ),
            ..self.because(Cause::Paused, "replay is paused", remedy)
        })
    }

    fn blocked(self, channel: &Channel) -> Option<Finding> {
        if channel.applier == Applier::AwaitingSnapshot {
            return self.blocked_by_snapshot();
        }
        let graph = self.context.graph;
        // Whoever has only just taken a lock is not why the replica is behind.
        let min_seconds = self
            .context
            .lock_wait_seconds()
            .min(self.half_threshold_seconds());
        let waiters = self
            .appliers(channel)
            .filter_map(|applier| graph.waiter(&applier.id));
        let (waiter, roots) = waiters
            .filter(|waiter| waiter.seconds >= min_seconds || self.context.sample.is_only_look)
            .find_map(|waiter| {
                let roots = waiter
                    .roots
                    .iter()
                    .filter_map(|index| graph.roots.get(*index))
                    .map(|root| root.session);
                let roots = Vec::from_iter(roots.filter(|root| {
                    root.id
                        .connection()
                        .is_none_or(|id| !channel.applier_ids.contains(&id))
                }));
                (!roots.is_empty()).then_some((waiter, roots))
            })?;
        let (first, lock) = (
            roots.first()?,
            waiter.wait.layer.lock_on(&waiter.wait.object),
        );
        let reason = format!(
            "it waits for {lock} behind {}",
            self.context.shown(first).introduced()
        );
        let remedy = self.remedy_for(first, "End that session, not the thread that applies changes. Nothing is applied until it lets go.");
        Some(Finding {
            culprits: self.context.culprits(roots.iter().copied()),
            actions: self.end(roots.iter().copied()),
            ..self.because(Cause::BlockedBySession, &reason, remedy)
        })
    }

    /// Replay waits for the old snapshots of one database, and the server does not say which. Within that database the
    /// oldest is certain to be among them.
    fn blocked_by_snapshot(self) -> Option<Finding> {
        let is_old = |session: &&Session| {
            session.xmin.is_some()
                && session.transaction_seconds() >= Some(self.half_threshold_seconds())
        };
        let mut suspects = Vec::from_iter(self.context.sample.logged_in().filter(is_old));
        suspects.sort_by_key(|session| {
            Reverse((
                session.xmin.map(|xmin| xmin.age),
                session.transaction_seconds().map(f64::to_bits),
            ))
        });
        let oldest = *suspects.first()?;
        // A young snapshot can be in the way too, since replay may be far behind.
        let is_sure = (self.context.sample.logged_in())
            .filter(|session| session.xmin.is_some())
            .all(|session| session.database == oldest.database);
        let reason = format!(
            "replay waits for an old snapshot, most likely that of {}",
            self.context.shown(oldest).introduced()
        );
        let remedy = format!(
            "{} Replay would remove rows that it can still see, and waits up to max_standby_streaming_delay. hot_standby_feedback \
             prevents this, at the price of dead rows on the primary.",
            if is_sure {
                "End that session."
            } else {
                "End the oldest session of the database that the primary has vacuumed; several have old ones."
            }
        );
        Some(Finding {
            culprits: self.context.culprits(suspects.iter().copied()),
            actions: self.end(is_sure.then_some(oldest)),
            ..self.because(
                Cause::BlockedBySession,
                &reason,
                self.remedy_for(oldest, &remedy),
            )
        })
    }

    fn keyless(self, channel: &Channel) -> Option<Finding> {
        let table = channel.keyless_table.as_ref()?;
        let table = format!("{}.{}", table.schema, table.table);
        let reason = match channel.is_table_a_guess {
            true => format!(
                "it searches for each row that changes, most likely in {table}, which has no primary key"
            ),
            false => {
                format!("{table} has no primary key, so it is searched for the rows that change")
            }
        };
        let remedy = "Let the transaction finish: stopping the replica rolls it back, and it begins again. Then add a primary key on \
            the source. That rebuilds the table, so run the statement through dbtriage preflight first.";
        Some(Finding {
            object: Some(table),
            ..self.because(Cause::NoPrimaryKey, &reason, remedy)
        })
    }

    fn large(self, channel: &Channel) -> Option<Finding> {
        let rows = |session: &Session| {
            session
                .transaction
                .as_ref()
                .and_then(|it| it.rows_modified)
                .unwrap_or(0)
        };
        // One that has only just been seen to wait has no cause yet.
        let is_waiting = |applier: &Session| self.context.graph.waiter(&applier.id).is_some();
        let applier = self
            .appliers(channel)
            .filter(|applier| !is_waiting(applier))
            .max_by_key(|session| (session.schema_change.is_some(), rows(session)))?;
        let reason = match rows(applier) {
            _ if applier.schema_change.is_some() => "it is applying a schema change".to_owned(),
            rows @ LARGE_TRANSACTION_ROWS.. => format!(
                "it is applying one transaction, which has changed {} so far",
                human::count(rows, "row")
            ),
            _ if channel.kind == ChannelKind::Subscription
                && channel.transaction_age_seconds >= Some(self.half_threshold_seconds()) =>
            {
                "it is applying one long transaction".to_owned()
            }
            _ => return None,
        };
        let age_seconds = applier
            .transaction_seconds()
            .unwrap_or(0.0)
            .max(self.measures.stalled_seconds);
        let remedy = "Wait for it: stopping the replica rolls it back, and it begins again. Next time, change rows in batches of a few \
            thousand, and rebuild large tables with an online tool.";
        (age_seconds >= self.half_threshold_seconds() || self.context.sample.is_only_look).then(
            || Finding {
                culprits: self.context.culprits([applier]),
                ..self.because(Cause::LargeTransaction, &reason, remedy)
            },
        )
    }

    fn slow_receiver(self, lag_seconds: f64) -> Option<Finding> {
        let remedy = "Look at the network between the two, and at the disk to which the replica writes its log. What has not arrived \
            is lost if the source fails now.";
        (self.measures.receive_lag_seconds >= lag_seconds / 2.0)
            .then(|| self.because(Cause::SlowReceiver, "the log is slow to reach it", remedy))
    }

    fn unexplained(self, channel: Option<&Channel>) -> Finding {
        let remedy = match channel {
            Some(channel) if channel.applier == Applier::InConflict => {
                "Replay waits for a query on this standby, and the server does not say which. Look for an open cursor or a long scan."
            }
            Some(_) => {
                "No one session or transaction is seen to hold it up. Compare the replica's disk and CPU with the source's, and look for a burst of writes there."
            }
            None => {
                "Only the replica can tell what holds it up, or that its delay is deliberate. If it is a server, make it a target of the same `cluster`."
            }
        };
        Finding {
            remedy: remedy.to_owned(),
            ..self.blank.clone()
        }
    }
}
