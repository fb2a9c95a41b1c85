//! `information_schema.innodb_trx`, with the XA transactions that no session owns.

use std::cmp::Reverse;
use std::time::Duration;

use tokio::time::Instant;

use super::{Threads, enter_transaction};
use crate::sample::{
    Collector, Gap, Layer, Outage, PreparedHandle, Session, SessionId, SessionState, Sessions,
    Snapshot, Wait, WaitKind,
};
use crate::source::mysql::Poll;
use crate::source::schedule::known_waits::KnownWaits;
use crate::source::{BatchResults, Query, Row, Rows, query};

const INNODB_TRX: Query = query!("mysql/poll/innodb_trx");
const XA_RECOVER: Query = query!("mysql/poll/xa_recover");

/// The server refreshes its cache only after 100 ms without a reader.
const CACHE_REST: Duration = Duration::from_millis(110);
/// On MySQL 5.7 and MariaDB, filling the cache stalls commits for 100 ms at 500 waiters. From this many
/// on, one reading serves for several polls.
const CROWD: u64 = 200;
const CROWDED_REST: Duration = Duration::from_secs(5);
const ROW_WAIT_STATES: [&str; 6] = [
    "update",
    "Update",
    "updating",
    "Updating",
    "statistics",
    "Statistics",
];

#[derive(Clone, Debug)]
pub struct InnodbTransaction {
    pub id: String,
    pub owner: SessionId,
    pub request: Option<LockRequest>,
    pub rows_locked: u64,
    rows_modified: u64,
    age_seconds: Option<f64>,
    keeps_snapshot: bool,
    is_rolling_back: bool,
}

#[derive(Clone, Debug)]
pub struct LockRequest {
    pub lock_id: String,
    /// InnoDB's word for what the transaction is doing, such as `inserting`.
    pub operation: String,
    pub whole_seconds: f64,
}

#[derive(Clone, Debug)]
pub struct InnodbTransactions {
    pub all: Result<Vec<InnodbTransaction>, Gap>,
    pub read_at: Instant,
    /// Known if there is one prepared transaction, and so no doubt which XID is whose.
    only_xid: Option<PreparedHandle>,
}

#[derive(Default)]
pub struct TransactionReader {
    latest: Option<InnodbTransactions>,
    is_crowded: bool,
    /// Neither InnoDB nor the Performance Schema showed anything going on at the latest poll.
    was_at_rest: bool,
}

impl TransactionReader {
    /// With `may_wait`, a server that was at rest is asked only if the process list then shows it to have woken.
    pub async fn query(&mut self, poll: &mut Poll<'_>, may_wait: bool) -> Option<Query> {
        let is_wanted = poll.wants(Collector::Transactions) | poll.wants(Collector::RowLocks);
        if !is_wanted || !poll.capabilities.has_process {
            self.latest = None;
            return None;
        }
        if let Some(latest) = &self.latest {
            if self.is_crowded && latest.read_at.elapsed() < CROWDED_REST {
                return None;
            }
            tokio::time::sleep_until(latest.read_at + CACHE_REST).await;
            // It may stall, and so comes after the reads that tell whether the server is up.
            if latest.iter().filter(|one| one.request.is_some()).count() as u64 > CROWD / 2 {
                return None;
            }
        }
        (!(may_wait && self.was_at_rest && self.latest.is_some())).then_some(INNODB_TRX)
    }

    pub async fn finish(
        &mut self,
        poll: &mut Poll<'_>,
        results: &mut BatchResults,
        threads: &Threads,
        row_waiters: u64,
    ) -> Result<InnodbTransactions, Outage> {
        self.is_crowded = poll.capabilities.is_legacy() && row_waiters > CROWD;
        let rows = match (results.take(&INNODB_TRX), &self.latest) {
            (Some(rows), _) => rows,
            (None, Some(latest))
                if self.is_crowded && latest.read_at.elapsed() < CROWDED_REST
                    || self.was_at_rest && threads.are_at_rest() =>
            {
                return Ok(latest.clone());
            }
            (None, Some(_)) => poll.connection.read_one(INNODB_TRX).await?,
            (None, None) => {
                let all = Err(Gap::new("InnoDB's transactions were not read", ""));
                return Ok(InnodbTransactions {
                    all,
                    read_at: Instant::now(),
                    only_xid: None,
                });
            }
        };
        let all = rows
            .map(|rows| rows.iter().filter_map(transaction).collect::<Vec<_>>())
            .map_err(Gap::from);
        let mut read = InnodbTransactions {
            all,
            read_at: Instant::now(),
            only_xid: None,
        };
        if !poll.capabilities.records_transactions() {
            poll.record(
                Collector::Transactions,
                read.all.as_ref().map_err(Gap::clone),
            );
        }
        if read.iter().any(InnodbTransaction::is_detached)
            && let Ok(prepared) = poll.connection.read_one(XA_RECOVER).await?
        {
            read.name_detached(&prepared);
        }
        self.was_at_rest = threads.are_at_rest() && read.all.as_ref().is_ok_and(Vec::is_empty);
        self.latest = Some(read.clone());
        Ok(read)
    }
}

impl InnodbTransaction {
    fn is_detached(&self) -> bool {
        matches!(self.owner, SessionId::Prepared(_)) && !self.is_rolling_back
    }
}

impl InnodbTransactions {
    pub fn iter(&self) -> impl Iterator<Item = &InnodbTransaction> + Clone {
        self.all.iter().flatten()
    }

    /// The status counter is known to drift, so it decides only when the list cannot be read. The waiters are then
    /// those that were known, and the oldest statements in the states in which one waits for a row.
    pub fn waits_without_holders(
        &self,
        threads: &Threads,
        known: &KnownWaits,
        row_waiters: u64,
    ) -> Vec<Wait> {
        let wait =
            |id: &SessionId| Wait::without_holder(id.clone(), Layer::Row, threads.wait_age(id));
        if self.all.is_ok() {
            let waiting = self.iter().filter(|one| one.request.is_some());
            return waiting.map(|one| wait(&one.owner)).collect();
        }
        let is_known = |one: &Session| known.layer_of(&one.id).is_some();
        let may_wait = |one: &&Session| {
            one.statement_seconds >= Some(1.0)
                && (one.wait_event.as_deref())
                    .is_some_and(|state| is_known(one) || ROW_WAIT_STATES.contains(&state))
        };
        let mut likely = Vec::from_iter(threads.sessions.iter().filter(may_wait));
        likely.sort_by_key(|one| {
            Reverse((
                is_known(one),
                one.statement_seconds.map(|seconds| seconds as u64),
            ))
        });
        likely
            .iter()
            .take(row_waiters as usize)
            .map(|one| wait(&one.id))
            .collect()
    }

    /// With no prepared transaction on the server, those without a session are InnoDB's own.
    fn name_detached(&mut self, prepared: &Rows) {
        match (&mut self.all, prepared.iter().count()) {
            (Ok(all), 0) => all.retain(|transaction| !transaction.is_detached()),
            (Ok(all), 1)
                if all
                    .iter()
                    .filter(|transaction| transaction.is_detached())
                    .count()
                    == 1 =>
            {
                self.only_xid = xid(prepared.first())
            }
            _ => {}
        }
    }

    /// Adds what InnoDB knows to each session, and a session for each detached transaction.
    pub fn describe(&self, sessions: &mut Sessions) {
        if self.all.is_err() {
            return;
        }
        for transaction in sessions
            .iter_mut()
            .filter_map(|session| session.transaction.as_mut())
        {
            (transaction.snapshot, transaction.holds_row_locks) = (Snapshot::NotHeld, Some(false));
        }
        for innodb in self.iter() {
            let age_seconds = innodb
                .age_seconds
                .map(|age| age + self.read_at.elapsed().as_secs_f64());
            if innodb.is_detached() {
                let session = Session {
                    prepared_handle: self.only_xid.clone().map(Box::new),
                    ..Session::new(innodb.owner.clone(), SessionState::Prepared)
                };
                sessions.insert(session);
            }
            // The process list drops a killed session before its rollback is done.
            if innodb.is_rolling_back && !sessions.contains(&innodb.owner) {
                sessions.insert(Session::new(
                    innodb.owner.clone(),
                    SessionState::RollingBack,
                ));
            }
            let Some(session) = sessions.get_mut(&innodb.owner) else {
                continue;
            };
            if innodb.is_rolling_back {
                (session.state, session.idle_seconds) = (SessionState::RollingBack, None);
            }
            if innodb.request.is_some() {
                session.wait = WaitKind::Lock;
            }
            let may_hold_snapshot = session.state.is_running() || innodb.keeps_snapshot;
            let snapshot_seconds = if innodb.keeps_snapshot {
                age_seconds
            } else {
                session.statement_seconds
            };
            let transaction = enter_transaction(session, age_seconds);
            transaction.snapshot_seconds = snapshot_seconds;
            transaction.snapshot = if may_hold_snapshot {
                Snapshot::Likely
            } else {
                Snapshot::NotHeld
            };
            transaction.holds_row_locks = Some(innodb.rows_locked > 0 || innodb.rows_modified > 0);
            transaction.rows_locked = Some(innodb.rows_locked);
            transaction.rows_modified = Some(innodb.rows_modified);
        }
    }
}

fn transaction(row: Row<'_>) -> Option<InnodbTransaction> {
    let id: String = row.get("trx_id")?;
    let (rows_locked, rows_modified) = (
        row.get("trx_rows_locked").unwrap_or(0),
        row.get("trx_rows_modified").unwrap_or(0),
    );
    let is_rolling_back = row.text("trx_state") == "ROLLING BACK";
    let owner = match row.get("id")? {
        0 if is_rolling_back => SessionId::Prepared(id.as_str().into()),
        0 if row.text("trx_state") == "RUNNING" && (rows_locked > 0 || rows_modified > 0) => {
            SessionId::Prepared(id.as_str().into())
        }
        0 => return None,
        connection => SessionId::Connection(connection),
    };
    let request = row.get("trx_requested_lock_id").map(|lock_id| LockRequest {
        lock_id,
        operation: row.text("trx_operation_state").to_owned(),
        whole_seconds: row.seconds("wait_seconds").unwrap_or(0.0),
    });
    let keeps_snapshot = matches!(
        row.text("trx_isolation_level"),
        "REPEATABLE READ" | "SERIALIZABLE"
    );
    Some(InnodbTransaction {
        id,
        owner,
        request,
        rows_locked,
        rows_modified,
        age_seconds: row.seconds("seconds"),
        keeps_snapshot,
        is_rolling_back,
    })
}

/// MySQL gives both parts as one hexadecimal number; MariaDB as SQL, with each part quoted or in hexadecimal.
fn xid(row: Row<'_>) -> Option<PreparedHandle> {
    let (global_bytes, branch_bytes) = row
        .get::<usize>("gtrid_length")
        .zip(row.get::<usize>("bqual_length"))?;
    let data = row.text("data");
    let hex: String = match data.strip_prefix("0x") {
        Some(hex) => hex.to_owned(),
        None if data.starts_with('X') => data.split('\'').skip(1).step_by(2).collect(),
        None => data
            .split('\'')
            .skip(1)
            .step_by(2)
            .flat_map(str::bytes)
            .map(|byte| format!("{byte:02X}"))
            .collect(),
    };
    let (global_hex, branch_hex) = hex.split_at_checked(global_bytes.checked_mul(2)?)?;
    let is_whole =
        branch_hex.len() / 2 == branch_bytes && hex.bytes().all(|byte| byte.is_ascii_hexdigit());
    let format = row.get("formatid").filter(|_| is_whole)?;
    Some(PreparedHandle::Xid {
        format,
        global_hex: global_hex.to_owned(),
        branch_hex: branch_hex.to_owned(),
    })
}
