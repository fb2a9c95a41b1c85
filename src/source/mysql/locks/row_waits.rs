//! Who blocks whom among InnoDB's row locks, read so that no number of locks or waiters stalls the server.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use tokio::time::Instant;

use super::row_queues::{Queues, Waiter, record};
use crate::sample::{Blocker, Gap, Layer, Outage, SessionId, UNKNOWN_OBJECT, Wait, WaitAge};
use crate::source::mysql::Poll;
use crate::source::mysql::sessions::Threads;
use crate::source::mysql::sessions::details::LockEvents;
use crate::source::mysql::sessions::transactions::{InnodbTransaction, InnodbTransactions};
use crate::source::{Query, ReadError, Row, Rows, query};

const ROW_WAITS: Query = query!("mysql/poll/row_waits");
const ROW_WAITS_OF: Query = query!("mysql/poll/row_waits_of");
const AWAITED_TABLE: Query = query!("mysql/poll/awaited_table");
const ROW_WAITS_LEGACY: Query = query!("mysql/poll/row_waits_legacy");
const AWAITED_TABLES_LEGACY: Query = query!("mysql/poll/awaited_tables_legacy");

/// Looking a transaction up in `data_locks` costs about 5 ms for this many locks of its own.
const FEW_LOCKS: u64 = 1000;
const MAX_TABLE_LOOK_UPS: usize = 8;
const FEW_WAITERS: u64 = 70;

#[derive(Default)]
pub struct RowWaits {
    /// Forgotten whenever nothing waits.
    table_by_tablespace: HashMap<String, String>,
    /// The waits that belong to one reading of InnoDB's transactions, for as long as that is reused.
    latest: Option<(Instant, Vec<Wait>)>,
}

impl RowWaits {
    pub async fn read(
        &mut self,
        poll: &mut Poll<'_>,
        threads: &Threads,
        innodb: &InnodbTransactions,
        row_waiters: u64,
        events: &mut LockEvents,
    ) -> Result<Result<Vec<Wait>, Gap>, Outage> {
        let is_legacy = poll.capabilities.is_legacy();
        if let Err(gap) = &innodb.all {
            return match row_waiters {
                0 => Ok(Ok(Vec::new())),
                1..=FEW_WAITERS if !is_legacy => Ok(poll
                    .connection
                    .read_one(ROW_WAITS)
                    .await?
                    .map(|pairs| by_thread(&pairs, threads))
                    .map_err(Gap::from)),
                _ => Ok(Err(gap.clone())),
            };
        }
        if let Some((_, waits)) = self
            .latest
            .as_ref()
            .filter(|(read_at, _)| *read_at == innodb.read_at)
        {
            // One that has moved since may have committed, and serve someone else by now.
            let age_seconds = innodb.read_at.elapsed().as_secs() as u32;
            let aged = |blocker: &Blocker| {
                let session = threads.sessions.get(&blocker.id);
                let still_seconds =
                    session.and_then(|one| one.idle_seconds.or(one.statement_seconds));
                let has_moved =
                    still_seconds.is_some_and(|seconds| seconds < f64::from(age_seconds));
                Blocker {
                    stale_seconds: has_moved.then_some(age_seconds),
                    ..blocker.clone()
                }
            };
            return Ok(Ok(waits
                .iter()
                .map(|wait| Wait {
                    age: threads.wait_age(&wait.waiter),
                    blockers: wait.blockers.iter().map(aged).collect(),
                    ..wait.clone()
                })
                .collect()));
        }
        let waiters = innodb.iter().filter_map(|transaction| {
            Some(Waiter {
                transaction,
                request: transaction.request.as_ref()?,
            })
        });
        let queues = Queues::new(waiters, is_legacy);
        if queues.waiters().next().is_none() {
            *self = Self::default();
            return Ok(Ok(Vec::new()));
        }

        let crowds = (!queues.are_short()).then(|| queues.crowds(&threads.sessions));
        let asked: Vec<Waiter<'_>> = match &crowds {
            Some(crowds) => crowds
                .iter()
                .filter_map(|crowd| crowd.first().copied())
                .collect(),
            None => queues.waiters().collect(),
        };
        let asked_ids = asked
            .iter()
            .filter_map(|waiter| waiter.transaction.id.parse::<u64>().ok());
        let look_ups = if is_legacy {
            BTreeMap::new()
        } else {
            self.table_look_ups(&queues, threads)
        };
        let mut batch: Vec<Query> = match (is_legacy, &crowds) {
            (true, _) => vec![
                ROW_WAITS_LEGACY.bind_ids("trxs", asked_ids),
                AWAITED_TABLES_LEGACY,
            ],
            (false, Some(_)) => asked_ids.map(|id| ROW_WAITS_OF.bind("trx", id)).collect(),
            (false, None) => vec![ROW_WAITS],
        };
        batch.extend(look_ups.values().map(|id| AWAITED_TABLE.bind("trx", *id)));
        let mut results = poll.connection.read(&batch).await?;

        let next_pairs = || {
            [ROW_WAITS, ROW_WAITS_OF, ROW_WAITS_LEGACY]
                .iter()
                .find_map(|query| results.take(query))
        };
        let pairs = match std::iter::from_fn(next_pairs).collect::<Result<Vec<Rows>, ReadError>>() {
            Ok(pairs) => pairs,
            Err(error) => return Ok(Err(error.into())),
        };
        for tablespace in look_ups.into_keys() {
            let table = results.rows(&AWAITED_TABLE).unwrap_or_default();
            let name = table
                .iter()
                .next()
                .map(|row| format!("{}.{}", row.text("object_schema"), row.text("object_name")));
            self.table_by_tablespace
                .extend(name.map(|name| (tablespace.to_owned(), name)));
        }
        let legacy_tables = results.rows(&AWAITED_TABLES_LEGACY).unwrap_or_default();
        let table_by_lock: HashMap<&str, &str> = legacy_tables
            .iter()
            .map(|row| (row.text("lock_id"), row.text("lock_table")))
            .collect();

        let mut blockers = blockers(
            &asked,
            pairs.iter().flat_map(Rows::iter),
            innodb,
            threads,
            is_legacy,
            events,
        );
        match &crowds {
            Some(crowds) => queues.spread(crowds, &mut blockers),
            None => queues.drop_inner_edges(&mut blockers),
        }
        let wait = |waiter: Waiter<'_>| {
            // One that the server no longer pairs with anyone has got its lock since.
            let blockers = blockers
                .remove(waiter.id())
                .or_else(|| crowds.is_some().then(Vec::new))?;
            let table = table_by_lock
                .get(waiter.request.lock_id.as_str())
                .map(|table| unquoted(table));
            Some(Wait {
                waiter: waiter.id().clone(),
                layer: Layer::Row,
                object: table
                    .or_else(|| self.table(waiter, threads))
                    .unwrap_or_else(|| UNKNOWN_OBJECT.to_owned()),
                mode: None,
                // InnoDB counts in whole seconds of the clock.
                age: WaitAge::AtMostSeconds(waiter.request.whole_seconds + 1.0),
                blockers,
            })
        };
        let waits: Vec<Wait> = queues.waiters().filter_map(wait).collect();
        self.latest = is_legacy.then(|| (innodb.read_at, waits.clone()));
        Ok(Ok(waits))
    }

    /// A waiter that has locked only one table waits there, which spares `data_locks` altogether.
    fn table(&self, waiter: Waiter<'_>, threads: &Threads) -> Option<String> {
        let locked = locked_tables(waiter.id(), threads);
        if locked.len() == 1 {
            return locked.first().map(|table| (*table).to_owned());
        }
        // Tables can share a tablespace.
        let known = self.table_by_tablespace.get(tablespace(waiter))?;
        (locked.is_empty() || locked.contains(known.as_str())).then(|| known.clone())
    }

    /// For each tablespace whose table is unknown, a transaction that is cheap to look up.
    fn table_look_ups<'a>(&self, queues: &Queues<'a>, threads: &Threads) -> BTreeMap<&'a str, u64> {
        let unknown = queues.waiters().filter(|waiter| {
            waiter.transaction.rows_locked <= FEW_LOCKS && self.table(*waiter, threads).is_none()
        });
        let all: BTreeMap<&str, u64> = unknown
            .filter_map(|waiter| Some((tablespace(waiter), waiter.transaction.id.parse().ok()?)))
            .collect();
        all.into_iter().take(MAX_TABLE_LOOK_UPS).collect()
    }
}

fn tablespace<'a>(waiter: Waiter<'a>) -> &'a str {
    record(&waiter.request.lock_id, false)
        .first()
        .copied()
        .unwrap_or_default()
}

fn locked_tables<'a>(session: &SessionId, threads: &'a Threads) -> BTreeSet<&'a str> {
    let locks = threads
        .sessions
        .get(session)
        .and_then(|session| session.table_locks.as_ref());
    locks
        .into_iter()
        .flatten()
        .map(|lock| lock.table.as_str())
        .collect()
}

/// `` `shop`.`orders` /* Partition `p0` */ `` as `shop.orders`.
fn unquoted(table: &str) -> String {
    let table = table.split_once(" /* ").map_or(table, |(table, _)| table);
    let inner = table
        .strip_prefix('`')
        .and_then(|table| table.strip_suffix('`'))
        .unwrap_or(table);
    inner.replacen("`.`", ".", 1).replace("``", "`")
}

/// Goes by transaction ids: the thread that the server lists for an implicit lock is the waiter's, not the holder's.
fn blockers<'a>(
    asked: &[Waiter<'_>],
    pairs: impl Iterator<Item = Row<'a>>,
    innodb: &InnodbTransactions,
    threads: &Threads,
    is_legacy: bool,
    events: &mut LockEvents,
) -> HashMap<SessionId, Vec<Blocker>> {
    let mut by_id: HashMap<&str, Vec<&InnodbTransaction>> = HashMap::new();
    for transaction in innodb
        .iter()
        .filter(|transaction| transaction.id != "0" || transaction.rows_locked > 0)
    {
        by_id.entry(&transaction.id).or_default().push(transaction);
    }
    let mut waiters_by_key: HashMap<&str, Vec<&SessionId>> = HashMap::new();
    for waiter in asked {
        let key = if is_legacy {
            &waiter.request.lock_id
        } else {
            &waiter.transaction.id
        };
        waiters_by_key.entry(key).or_default().push(waiter.id());
    }
    let mut blockers: HashMap<SessionId, Vec<Blocker>> = HashMap::new();
    for pair in pairs {
        for waiter in waiters_by_key
            .get(pair.text("waiter"))
            .into_iter()
            .flatten()
        {
            let namesakes = by_id
                .get(pair.text("blocker"))
                .map_or(&[][..], Vec::as_slice);
            // Those that share an id and queue for this record share a lock id too, so their order is unknown.
            let is_fellow = |other: &InnodbTransaction| {
                namesakes.len() > 1
                    && other.request.as_ref().is_some_and(|request| {
                        record(&request.lock_id, is_legacy)
                            == record(pair.text("waiter"), is_legacy)
                    })
            };
            let mut candidates: Vec<&SessionId> = namesakes
                .iter()
                .filter(|transaction| !is_fellow(transaction))
                .map(|transaction| &transaction.owner)
                .filter(|owner| owner != waiter)
                .collect();
            if candidates.len() > 1 {
                // MariaDB's read-only transactions share one id; the holder has at least locked the table.
                let tables = locked_tables(waiter, threads);
                candidates.retain(|candidate| {
                    tables.is_empty() || !tables.is_disjoint(&locked_tables(candidate, threads))
                });
            }
            let known = blockers.entry((*waiter).clone()).or_default();
            for candidate in &candidates {
                if threads
                    .thread_of(candidate)
                    .is_some_and(|thread| pair.get_if_present("blocker_thread") == Some(thread))
                {
                    events.note(candidate, pair.get("blocker_event"));
                }
                known.push(Blocker {
                    inferred: candidates.len() > 1,
                    ..Blocker::shown((*candidate).clone())
                });
            }
        }
    }
    blockers
}

/// For when `innodb_trx` fails, as it does on MySQL 9.6 while a statement with an emoji runs.
fn by_thread(pairs: &Rows, threads: &Threads) -> Vec<Wait> {
    let mut blockers: BTreeMap<SessionId, Vec<Blocker>> = BTreeMap::new();
    for pair in pairs.iter() {
        let session = |column| {
            pair.get(column)
                .and_then(|thread| threads.session_of(thread))
        };
        if let Some(waiter) = session("waiter_thread") {
            let blocker = session("blocker_thread").filter(|blocker| *blocker != waiter);
            blockers
                .entry(waiter)
                .or_default()
                .extend(blocker.map(Blocker::inferred));
        }
    }
    let wait = |(waiter, blockers): (SessionId, Vec<Blocker>)| {
        let tables = locked_tables(&waiter, threads);
        let object = tables
            .first()
            .filter(|_| tables.len() == 1)
            .map_or(UNKNOWN_OBJECT, |table| table)
            .to_owned();
        Wait {
            age: threads.wait_age(&waiter),
            waiter,
            layer: Layer::Row,
            object,
            mode: None,
            blockers,
        }
    };
    blockers.into_iter().map(wait).collect()
}
