//! `wal_retained`: a slot or the archiver keeps WAL, which will fill the disk.

use std::collections::BTreeMap;

use serde::Serialize;

use super::slots;
use crate::config::Threshold;
use crate::diagnosis::cluster::other_servers;
use crate::diagnosis::window::Window;
use crate::diagnosis::{Context, Detector, Output, diagnosis};
use crate::human;
use crate::report::{Evidence, Finding, Kind, Level};
use crate::sample::{Archiver, Moment, Replication, SessionId, WalSlot};

/// 0 stands for `MAX_WAL_SIZES` times the server's `max_wal_size`.
const RETAINED_WAL_BYTES: Threshold = Threshold::count("retained_wal_bytes", 0);

diagnosis! {
    kind: WalRetained,
    causes: [ReplicationSlot, Archiver],
    thresholds: [RETAINED_WAL_BYTES],
    collectors: [Replication, Archiver],
    metrics: {
        RETAINED: Gauge "wal_retained_bytes" ["holder", "slot"] "The WAL that a slot or the archiver keeps.";
    },
    labels: ObjectAndApplication,
    prevention: "Set max_slot_wal_keep_size, drop a slot when its consumer is retired, and test the archive after each change to it.",
    detector: WalRetained::default(),
}

const MAX_WAL_SIZES: u64 = 4;
const CRITICAL_MULTIPLE: u64 = 4;
const MAX_SLOTS: usize = 50;
/// Growth is taken over this many times `window`, since WAL comes in bursts.
const WINDOWS: u32 = 10;

#[derive(Default)]
struct WalRetained {
    slots: BTreeMap<String, Window<u64>>,
    archiver: Window<u64>,
}

#[derive(Clone, Copy, Serialize)]
struct Amount {
    retained_bytes: u64,
    growth_bytes_per_second: Option<f64>,
    threshold_bytes: u64,
}

impl Detector for WalRetained {
    fn observe(&mut self, context: &Context<'_>, out: &mut Output) {
        let Some(own) = context.sample.replication.as_deref() else {
            return;
        };
        let Some(max_wal_bytes) = own.max_wal_bytes else {
            return;
        };
        let threshold_bytes = match context.target.thresholds.get(RETAINED_WAL_BYTES) as u64 {
            0 => max_wal_bytes.saturating_mul(MAX_WAL_SIZES),
            given => given,
        };
        let too_much = |window: &mut Window<u64>, taken: Moment, retained_bytes: u64| {
            window.push(
                taken,
                retained_bytes,
                context.target.settings.window.saturating_mul(WINDOWS),
            );
            let growth_bytes_per_second = window
                .ends()
                .map(|(first, last, seconds)| ((*last as f64 - *first as f64) / seconds).round());
            (retained_bytes >= threshold_bytes).then_some(Amount {
                retained_bytes,
                growth_bytes_per_second,
                threshold_bytes,
            })
        };
        let slots = Vec::from_iter(
            own.slots
                .iter()
                .filter(|slot| !slot.is_lost)
                .take(MAX_SLOTS),
        );
        self.slots
            .retain(|name, _| slots.iter().any(|slot| slot.name == *name));
        for slot in slots {
            out.add(
                &RETAINED,
                &[Cause::ReplicationSlot.into(), &slot.name],
                slot.retained_bytes,
            );
            let amount = too_much(
                self.slots.entry(slot.name.clone()).or_default(),
                own.taken,
                slot.retained_bytes,
            );
            out.findings
                .extend(amount.map(|amount| of_slot(context, own, slot, amount)));
        }
        if let Some(archiver) = &context.sample.slow.archiver {
            out.add(
                &RETAINED,
                &[Cause::Archiver.into(), ""],
                archiver.waiting_bytes,
            );
            let amount = too_much(&mut self.archiver, archiver.taken, archiver.waiting_bytes);
            out.findings
                .extend(amount.map(|amount| of_archiver(context, archiver, amount)));
        }
    }
}

impl Amount {
    fn level(self) -> Level {
        let is_shrinking = self
            .growth_bytes_per_second
            .is_some_and(|growth| growth < 0.0);
        if self.retained_bytes / CRITICAL_MULTIPLE >= self.threshold_bytes && !is_shrinking {
            Level::Critical
        } else {
            Level::Warning
        }
    }

    fn spelt(self) -> String {
        let trend = human::optional(
            self.growth_bytes_per_second.filter(|growth| *growth != 0.0),
            |growth| {
                let direction = if growth > 0.0 { "growing" } else { "shrinking" };
                format!(
                    ", {direction} by {} an hour",
                    human::bytes((growth.abs() * 3600.0) as u64)
                )
            },
        );
        format!("{} of WAL{trend}", human::bytes(self.retained_bytes))
    }
}

#[derive(Serialize)]
struct SlotEvidence<'a> {
    #[serde(flatten)]
    amount: Amount,
    is_active: bool,
    database: Option<&'a str>,
    /// What no other slot, nor the archiver, keeps too.
    freed_by_drop_bytes: u64,
}

fn of_slot(context: &Context<'_>, own: &Replication, slot: &WalSlot, amount: Amount) -> Finding {
    let others = own
        .slots
        .iter()
        .filter(|other| other.name != slot.name)
        .map(|other| other.retained_bytes);
    let kept_anyway = others
        .chain(
            context
                .sample
                .slow
                .archiver
                .as_ref()
                .map(|it| it.waiting_bytes),
        )
        .max();
    let freed_by_drop_bytes = slot.retained_bytes.saturating_sub(kept_anyway.unwrap_or(0));
    let standby = slots::user(context, &slot.name);
    let cost = match slot.database {
        Some(_) => {
            "Its consumer misses for good every change that it has not read, and needs a fresh copy of the data."
        }
        None => "Its standby then needs a WAL archive or a new base backup.",
    };
    let (state, remedy) = match (slot.consumer, standby) {
        (Some(_), _) => ("whose consumer is behind", "Find out why the consumer does not confirm what it reads. A slot that is in use cannot be dropped.".to_owned()),
        (None, Some(standby)) => ("which nothing reads", format!("The replica {} needs it: get its replication going again.", standby.target.name)),
        (None, None) => ("which nothing reads", format!("Bring its consumer back, or drop the slot if that is gone for good. {cost}")),
    };
    let drop =
        (slots::is_abandoned(context, &slot.name) && super::may_drop(context, slot)).then(|| {
            let down = other_servers(context).find(|peer| peer.sample.is_err());
            let hint = human::optional(down, |peer| {
                format!(" That may be {}, which does not answer.", peer.target.name)
            });
            let mut action =
                (context.advisor().drop_slot(&slot.name)).risking(format!("{cost}{hint}"));
            action.effect += &match freed_by_drop_bytes {
            0 => {
                " That alone frees nothing, since another slot or the archiver keeps the same WAL."
                    .to_owned()
            }
            bytes => format!(
                " The next checkpoint can then remove up to {} of WAL.",
                human::bytes(bytes)
            ),
        };
            action
        });
    let consumer = slot
        .consumer
        .and_then(|pid| context.sample.sessions.get(&SessionId::Connection(pid)));
    Finding {
        cause: Some(Cause::ReplicationSlot.name()),
        summary: format!(
            "Replication slot {}, {state}, keeps {}.",
            slot.name,
            amount.spelt()
        ),
        object: Some(slot.name.clone()),
        culprits: context.culprits(consumer),
        evidence: Evidence::of(SlotEvidence {
            amount,
            is_active: slot.consumer.is_some(),
            database: slot.database.as_deref(),
            freed_by_drop_bytes,
        }),
        remedy: format!("{remedy} Never delete files from pg_wal."),
        actions: Vec::from_iter(drop),
        ..context.finding(
            Kind::WalRetained,
            amount.level(),
            &format!("slot:{}", slot.name),
        )
    }
}

#[derive(Serialize)]
struct ArchiverEvidence {
    #[serde(flatten)]
    amount: Amount,
    is_failing: bool,
}

fn of_archiver(context: &Context<'_>, archiver: &Archiver, amount: Amount) -> Finding {
    let segment = archiver.oldest_segment.as_deref().unwrap_or("a segment");
    let (state, remedy) = match archiver.is_failing {
        true => (
            "fails on",
            "The server's log has the error of archive_command. Fix it, and the archiver catches up by itself.",
        ),
        false => (
            "has yet to finish",
            "It reports no failure, so archive_command hangs, is too slow or is empty.",
        ),
    };
    Finding {
        cause: Some(Cause::Archiver.name()),
        summary: format!(
            "The archiver {state} {segment} and keeps {}.",
            amount.spelt()
        ),
        object: archiver.oldest_segment.clone(),
        evidence: Evidence::of(ArchiverEvidence {
            amount,
            is_failing: archiver.is_failing,
        }),
        remedy: format!(
            "{remedy} Never delete files from pg_wal. A command that only pretends to archive frees the disk, but leaves a gap that no recovery can pass."
        ),
        ..context.finding(Kind::WalRetained, amount.level(), Cause::Archiver.into())
    }
}
