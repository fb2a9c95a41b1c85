//! Who holds or awaits a metadata lock on any table, or on the whole server.

use std::collections::BTreeMap;

use crate::config::Target;
use crate::sample::schema::{HeldLock, Holder, Holdings};
use crate::sample::{Collector, Gap, LockMode, MetadataMode, Sample, SessionKind, Sessions};
use crate::source::mysql::locks::metadata_locks::{Key, MetadataLocks, mode_while_copying};
use crate::source::mysql::locks::metadata_reader::{self, METADATA_LOCKS};
use crate::source::mysql::locks::rules::{BackupType, LockType};
use crate::source::mysql::sessions::Threads;
use crate::source::mysql::sessions::details::{self, LockEvents, ProgramNames};
use crate::source::mysql::sessions::own::OwnIds;
use crate::source::mysql::sessions::transactions::TransactionReader;
use crate::source::mysql::{Capabilities, Poll, SERVER};
use crate::source::{Connection, InspectionError};

pub async fn read(
    connection: &mut Connection,
    target: &Target,
) -> Result<Holdings, InspectionError> {
    let capabilities = Capabilities::read(connection, None).await?;
    for collector in [Collector::Sessions, Collector::Transactions] {
        capabilities
            .allow(collector)
            .map_err(InspectionError::Blind)?;
    }
    let poll = &mut Poll {
        connection,
        target,
        capabilities: &capabilities,
        own: OwnIds::default(),
        sample: Sample::default(),
    };
    let mut transactions = TransactionReader::default();
    // Sessions are read after the locks, so that every holder is among them.
    let mut batch = vec![SERVER, metadata_reader::first_rows(usize::MAX)];
    batch.extend(Threads::queries(&capabilities, target, &poll.own));
    batch.extend(transactions.query(poll, false).await);
    let mut results = poll.connection.read(&batch).await?;

    let own_id = results
        .rows(&SERVER)?
        .first()
        .get("connection_id")
        .unwrap_or(0);
    let mut threads = Threads::new(&mut results, &OwnIds::only([own_id; 2]))?;
    let innodb = transactions.finish(poll, &mut results, &threads, 0).await?;
    if let (Err(gap), false) = (&innodb.all, capabilities.records_transactions()) {
        return Err(InspectionError::Blind(gap.clone()));
    }
    innodb.describe(&mut threads.sessions);
    let rows = capabilities
        .allow(Collector::Locks)
        .and_then(|()| results.rows(&METADATA_LOCKS).map_err(Gap::from));
    let locks = rows.and_then(|rows| {
        MetadataLocks::new(rows.iter(), &threads).ok_or_else(|| capabilities.unrecorded_locks())
    });
    details::read(
        poll,
        &mut threads,
        &mut ProgramNames::default(),
        &LockEvents::default(),
    )
    .await?;

    threads
        .sessions
        .retain(|session| session.kind != SessionKind::Monitor);
    Ok(match locks {
        Ok(locks) => Holdings {
            holders: holders(&locks, &threads.sessions),
            unseen: None,
        },
        Err(gap) => {
            let suspects = threads
                .sessions
                .iter()
                .filter(|session| session.transaction.is_some());
            let holders = suspects
                .map(|session| Holder {
                    session: session.clone(),
                    locks: Vec::new(),
                    yields: false,
                })
                .collect();
            Holdings {
                holders,
                unseen: Some(gap),
            }
        }
    })
}

fn holders(locks: &MetadataLocks, sessions: &Sessions) -> Vec<Holder> {
    let mut holders = BTreeMap::new();
    for (key, queue) in &locks.queues {
        let granted = queue.granted.iter().map(|request| (request, true));
        for (request, granted) in
            granted.chain(queue.pending.iter().map(|request| (request, false)))
        {
            let Some(session) = request.owner.as_ref().and_then(|owner| sessions.get(owner)) else {
                continue;
            };
            let lock_type = mode_while_copying(key, request, session)
                .map_or(request.lock_type, LockType::Plain);
            if let Some(lock) = held_lock(key, lock_type, granted) {
                let holder = || Holder {
                    session: session.clone(),
                    locks: Vec::new(),
                    yields: false,
                };
                holders
                    .entry(&session.id)
                    .or_insert_with(holder)
                    .locks
                    .push(lock);
            }
        }
    }
    holders.into_values().collect()
}

fn held_lock(key: &Key, lock_type: LockType, granted: bool) -> Option<HeldLock> {
    match (key.object(), lock_type) {
        (table, LockType::Plain(mode)) if key.is_table() => Some(HeldLock::Table {
            table,
            mode: LockMode::Metadata(mode),
            granted,
        }),
        (scope, LockType::Plain(MetadataMode::Shared)) if scope == "global read lock" => {
            Some(HeldLock::GlobalRead)
        }
        (scope, LockType::Plain(MetadataMode::Shared)) if scope == "backup lock" => {
            Some(HeldLock::Backup)
        }
        (_, LockType::Backup(BackupType::ReadLock)) => Some(HeldLock::GlobalRead),
        (_, LockType::Backup(BackupType::BlockDdl | BackupType::Stage)) => Some(HeldLock::Backup),
        _ => None,
    }
}
