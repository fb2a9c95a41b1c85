//! A standby's receiver and replay, WAL senders, slots and subscriptions.

pub mod archiver;

use std::collections::BTreeSet;

use crate::sample::{
    Applier, Channel, ChannelKind, Outage, Position, Receiver, Replication, Role, Sample, Sender,
    WalSlot,
};
use crate::source::{BatchResults, Connection, Query, ReadError, Row, Rows, Sql, query};

const WAL: Query = query!("postgres/poll/wal").frequent();
const SENDERS: Query = query!("postgres/poll/wal_senders").frequent();
const SLOTS: Query = query!("postgres/poll/wal_slots").frequent();
const STANDBY: Query = query!("postgres/poll/standby").frequent();
const SUBSCRIPTIONS: Query = query!("postgres/poll/subscriptions");

/// A subscription's worker that fails is started anew every few seconds, and lives for less than this.
const SETTLED_WORKER_SECONDS: f64 = 2.0;
/// A receiver pings after half of `wal_receiver_timeout`. By this share of it, the answer is overdue.
const OVERDUE_SHARE: f64 = 0.75;

/// `count_batch` is called for each transaction that this takes.
pub async fn read(
    connection: &mut Connection,
    sample: &Sample,
    mut count_batch: impl FnMut(),
) -> Result<Result<Replication, ReadError>, Outage> {
    let is_standby = sample.server.role == Role::Replica;
    let mut batch = vec![
        SENDERS,
        SLOTS,
        WAL.bind("is_aurora", sample.server.is_aurora()),
    ];
    batch.extend(is_standby.then_some(STANDBY));
    count_batch();
    let (mut replication, subscribes) = match physical(&mut connection.read(&batch).await?, sample)
    {
        Ok(read) => read,
        Err(error) => return Ok(Err(error)),
    };
    // A standby has its primary's catalog, but runs no workers.
    if subscribes && !is_standby {
        let (is_same, errors) = match sample.server.version.major {
            15.. => (
                "s.oid = w.subid",
                Sql::constant(
                    "(SELECT apply_error_count + sync_error_count FROM pg_stat_get_subscription_stats(w.subid))",
                ),
            ),
            _ => ("s.subname = w.subname", Sql::NULL),
        };
        count_batch();
        match connection
            .read_one(
                SUBSCRIPTIONS
                    .bind("is_same", Sql::constant(is_same))
                    .bind("errors", errors),
            )
            .await?
        {
            Ok(rows) => replication.channels = subscriptions(&rows),
            Err(error) => return Ok(Err(error)),
        }
    }
    Ok(Ok(replication))
}

/// And whether the server has subscriptions.
fn physical(results: &mut BatchResults, sample: &Sample) -> Result<(Replication, bool), ReadError> {
    let wal = results.rows(&WAL)?;
    let (wal, end) = (wal.first(), position(wal.first(), "position"));
    let slot = |row: Row<'_>| WalSlot {
        name: row.text("slot_name").to_owned(),
        database: row.get("database"),
        consumer: row.get("active_pid"),
        retained_bytes: (position(row, "restart").zip(end))
            .filter(|_| !row.is_true("is_lost"))
            .and_then(|(restart, end)| restart.bytes_behind(end))
            .unwrap_or(0),
        is_lost: row.is_true("is_lost"),
    };
    let slots = Vec::from_iter(results.rows(&SLOTS)?.iter().map(slot));
    let replication = Replication {
        taken: sample.taken,
        server_id: None,
        is_read_only: sample.server.role == Role::Replica,
        position: end,
        max_wal_bytes: wal.get("max_wal_bytes"),
        shared_limits: wal
            .text("shared_limits")
            .split(' ')
            .flat_map(str::parse)
            .collect(),
        channels: results.rows(&STANDBY)?.iter().map(standby).collect(),
        senders: results
            .rows(&SENDERS)?
            .iter()
            .filter_map(|row| sender(row, &slots))
            .collect(),
        slots,
    };
    Ok((replication, wal.is_true("subscribes")))
}

fn position(row: Row<'_>, column: &str) -> Option<Position> {
    row.get(column).map(|offset| Position { file: 0, offset })
}

fn sender(row: Row<'_>, slots: &[WalSlot]) -> Option<Sender> {
    let pid = row.get("pid")?;
    // A logical consumer may confirm only once a minute, but it reads no faster than it applies.
    let (applied, lag) = match row.is_true("is_logical") {
        true => ("received", "write_lag_seconds"),
        false => ("replayed", "replay_lag_seconds"),
    };
    Some(Sender {
        pid,
        name: row.text("application_name").to_owned(),
        host: row.text("host").to_owned(),
        slot: slots
            .iter()
            .find(|slot| slot.consumer == Some(pid))
            .map(|slot| slot.name.clone()),
        connected_seconds: row.seconds("connected_seconds")?,
        received: position(row, "received").filter(|_| !row.is_true("is_logical")),
        applied: position(row, applied)?,
        lag_seconds: row.seconds(lag),
    })
}

fn standby(row: Row<'_>) -> Channel {
    let applier = match (row.text("wait_event_type"), row.text("wait_event")) {
        _ if row.is_true("is_paused") => Applier::Paused,
        (_, "RecoveryWalStream" | "RecoveryRetrieveRetryInterval") => Applier::CaughtUp,
        (_, "RecoveryApplyDelay") => Applier::Delaying,
        (_, "RecoveryConflictSnapshot") => Applier::AwaitingSnapshot,
        ("Lock" | "BufferPin", _) | (_, "RecoveryConflictTablespace") => Applier::InConflict,
        _ => Applier::Working,
    };
    let timeout_seconds = row
        .seconds("timeout_seconds")
        .filter(|seconds| *seconds > 0.0);
    let is_silent = (row.seconds("silent_seconds").zip(timeout_seconds))
        .is_some_and(|(silent, timeout)| silent > timeout * OVERDUE_SHARE);
    let replayed = position(row, "replayed");
    let received = position(row, "received").max(replayed);
    Channel {
        kind: ChannelKind::Wal,
        source_address: row.get("source_address"),
        slot: row.get("slot_name"),
        login: row
            .get("application_name")
            .zip(row.seconds("connected_seconds")),
        receiver: match row.text("status") {
            "streaming" if is_silent => Receiver::Silent,
            "streaming" => Receiver::Streaming,
            _ if row.is_true("streams") => Receiver::Connecting,
            _ => Receiver::Archive,
        },
        applier,
        source_position: position(row, "source_position"),
        received,
        // What was received can end in half a record.
        applied: if applier == Applier::CaughtUp {
            received
        } else {
            replayed
        },
        transaction_age_seconds: row.seconds("commit_seconds"),
        delay_seconds: row.seconds("delay_seconds").unwrap_or(0.0),
        applier_ids: Vec::from_iter(row.get("startup_pid")),
        has_recovery_target: row.is_true("has_recovery_target"),
        ..Channel::default()
    }
}

fn subscriptions(rows: &Rows) -> Vec<Channel> {
    let mut names = BTreeSet::new();
    let subscription = |row: Row<'_>| Channel {
        kind: ChannelKind::Subscription,
        // A name is unique only within its database.
        name: match row.text("subname") {
            name if names.insert(name.to_owned()) => name.to_owned(),
            name => format!("{name} (oid {})", row.text("subid")),
        },
        receiver: match row.seconds("worker_seconds") {
            _ if !row.is_true("is_enabled") => Receiver::Stopped,
            Some(SETTLED_WORKER_SECONDS..) => Receiver::Streaming,
            _ => Receiver::Connecting,
        },
        slot: row.get("slot_name"),
        login: (row.text("subname").split(' ').next().map(str::to_owned))
            .zip(row.seconds("worker_seconds")),
        applier: if row.is_true("is_working") {
            Applier::Working
        } else {
            Applier::CaughtUp
        },
        // A worker reads no faster than it applies.
        received: position(row, "received"),
        applied: position(row, "received"),
        transaction_age_seconds: row.seconds("transaction_seconds"),
        applier_ids: row.text("pids").split(' ').flat_map(str::parse).collect(),
        errors_total: row.get("errors_total"),
        ..Channel::default()
    };
    rows.iter().map(subscription).collect()
}
