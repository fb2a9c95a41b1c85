//! `pg_stat_activity` and `pg_prepared_xacts` as sessions.

mod idle_session_cache;
pub mod reader;
pub mod shared_names;
pub mod synchronous;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use self::shared_names::SharedNames;
use super::locks::LockType;
use super::storage::horizon::xid;
use crate::config::Target;
use crate::sample::{
    ParallelWorker, PreparedHandle, Purpose, RestingMonitors, Session, SessionId, SessionKind,
    SessionState, Sessions, Snapshot, StatementId, Transaction, WaitKind,
};
use crate::source::schedule::old_transactions;
use crate::source::{Row, Rows};
use crate::sql_text::{Dialect, StatementText, Verb};

#[derive(Default)]
pub(super) struct Backends {
    pub sessions: Sessions,
    pub resting_monitors: Vec<RestingMonitors>,
    pub parallel_workers: Vec<ParallelWorker>,
    pub slots_used: u64,
    /// The pids that wait for a lock, with its kind.
    pub waiting: Vec<(u64, LockType)>,
    /// The clients that wait for their turn at the lock manager.
    pub at_lock_manager: Vec<u64>,
    /// Clients for which `track_activities` is off.
    pub untracked: usize,
    /// The databases that backends other than ours are in, by oid.
    pub databases: BTreeMap<u32, String>,
    /// Parallel workers are part of their leader's session.
    leaders: HashMap<u64, u64>,
    prepared_by_xid: HashMap<u32, SessionId>,
}

/// A row of `pg_stat_activity`.
pub(super) struct Backend {
    pub pid: u64,
    pub session: Session,
    /// Until it next changes its state, only its ages change.
    pub is_at_rest: bool,
    database_oid: Option<u32>,
    takes_slot: bool,
    is_untracked: bool,
    /// If it is a parallel worker.
    leader: Option<u64>,
}

/// A connection of ours, of which only its slot matters.
pub(super) struct RestingMonitor {
    pid: u64,
    role_and_database: (Option<u32>, Option<u32>),
}

impl Backend {
    /// Each in the order of their pids.
    pub fn all(rows: &Rows, names: &SharedNames) -> (Vec<Self>, Vec<RestingMonitor>) {
        let (mut backends, mut monitors) = (Vec::new(), Vec::new());
        for row in rows.iter() {
            if row.is_true("is_monitor") && row.is_true("is_at_rest") {
                let role_and_database = (row.get("usesysid"), row.get("datid"));
                monitors.extend(row.get("pid").map(|pid| RestingMonitor {
                    pid,
                    role_and_database,
                }));
            } else {
                backends.extend(Self::new(row, names));
            }
        }
        backends.shrink_to_fit();
        backends.sort_by_cached_key(|backend| backend.pid);
        monitors.sort_unstable_by_key(|monitor| monitor.pid);
        (backends, monitors)
    }

    fn new(row: Row<'_>, names: &SharedNames) -> Option<Self> {
        let pid = row.get("pid")?;
        let backend_type = row.text("backend_type");
        Some(Self {
            pid,
            session: session(pid, row, names),
            is_at_rest: row.is_true("is_at_rest"),
            database_oid: row.get("datid"),
            takes_slot: backend_type == "client backend",
            is_untracked: row.text("state") == "disabled",
            leader: row
                .get("leader_pid")
                .filter(|_| backend_type == "parallel worker"),
        })
    }

    pub fn grow_older(&mut self, seconds: f64) {
        let Session {
            connected_seconds,
            idle_seconds,
            statement_seconds,
            ..
        } = &mut self.session;
        for age in [connected_seconds, idle_seconds, statement_seconds] {
            *age = age.map(|age| age + seconds);
        }
    }
}

impl Backends {
    pub fn new(
        activity: &[Backend],
        monitors: &[RestingMonitor],
        prepared: &Rows,
        names: &SharedNames,
    ) -> Self {
        let mut counts: BTreeMap<_, u64> = BTreeMap::new();
        for alike in monitors.chunk_by(|a, b| a.role_and_database == b.role_and_database) {
            *counts.entry(alike[0].role_and_database).or_default() += alike.len() as u64;
        }
        let named = |((role, database), connections)| RestingMonitors {
            user: names.role_of(role),
            database: names.database_of(database),
            connections,
        };
        let mut backends = Self {
            resting_monitors: counts.into_iter().map(named).collect(),
            slots_used: monitors.len() as u64,
            ..Self::default()
        };
        let mut sessions = Vec::with_capacity(activity.len() + prepared.iter().len());
        for backend in activity {
            let (pid, session) = (backend.pid, &backend.session);
            if session.kind != SessionKind::Monitor {
                if let Some(oid) = backend
                    .database_oid
                    .filter(|_| !session.database.is_empty())
                {
                    backends
                        .databases
                        .entry(oid)
                        .or_insert_with(|| session.database.to_string());
                }
                backends.untracked += usize::from(backend.is_untracked && backend.takes_slot);
                let wait_event = session.wait_event.as_deref().unwrap_or_default();
                if session.wait == WaitKind::Lock {
                    backends
                        .waiting
                        .push((pid, wait_event.parse().unwrap_or(LockType::Other)));
                } else if wait_event == "LockManager" && backend.takes_slot {
                    backends.at_lock_manager.push(pid);
                }
            }
            backends.slots_used += u64::from(backend.takes_slot);
            match backend.leader {
                Some(leader) => {
                    backends.leaders.insert(pid, leader);
                    backends.parallel_workers.push(ParallelWorker {
                        leader: SessionId::Connection(leader),
                        wait_event: session.wait_event.clone(),
                    });
                }
                None => sessions.push(session.clone()),
            }
        }
        for row in prepared.iter() {
            let session = prepared_transaction(row, names);
            backends
                .prepared_by_xid
                .extend(row.get("xid").map(|xid| (xid, session.id.clone())));
            sessions.push(session);
        }
        backends.sessions = sessions.into();
        backends
    }

    pub fn session_of(&self, pid: u64) -> SessionId {
        SessionId::Connection(self.leaders.get(&pid).copied().unwrap_or(pid))
    }

    pub fn prepared(&self, xid: u32) -> Option<&SessionId> {
        self.prepared_by_xid.get(&xid)
    }

    /// The backends whose relation locks are wanted in full.
    pub fn worth_examining(&self, target: &Target, all_writers: bool) -> BTreeSet<u64> {
        let old = self.sessions.iter().filter(|session| {
            all_writers && session.xid.is_some()
                || old_transactions::is_past_a_threshold(session, target)
        });
        // A wait for a transaction to end does not say on which table.
        let awaiting_transaction = self.waiting.iter().filter(|(_, kind)| {
            matches!(
                kind,
                LockType::TransactionId | LockType::VirtualXid | LockType::SpecToken
            )
        });
        old.filter_map(|session| session.id.connection())
            .chain(awaiting_transaction.map(|(pid, _)| *pid))
            .collect()
    }

    pub fn any_changes_schema(&self) -> bool {
        self.sessions.iter().any(changes_schema)
    }
}

pub(super) fn awaits_safe_snapshot(session: &Session) -> bool {
    session.wait_event.as_deref() == Some("SafeSnapshot")
}

pub(super) fn changes_schema(session: &Session) -> bool {
    session.state == SessionState::Active
        && session
            .statement
            .as_ref()
            .is_some_and(|text| text.verb() == Verb::SchemaChange)
}

fn session(pid: u64, row: Row<'_>, names: &SharedNames) -> Session {
    let state_name = row.text("state");
    let state = match state_name {
        "idle" => SessionState::Idle,
        "idle in transaction" | "idle in transaction (aborted)" => SessionState::IdleInTransaction,
        _ if row.text("wait_event") == "SyncRep" => SessionState::Committing,
        "disabled" if row.text("wait_event") == "ClientRead" => SessionState::Idle,
        _ => SessionState::Active,
    };
    let kind = match row.text("backend_type") {
        _ if row.is_true("is_monitor") => SessionKind::Monitor,
        "client backend" => SessionKind::Client,
        _ => SessionKind::Background,
    };
    let purpose = match row.text("backend_type") {
        "client backend" => Purpose::Client,
        "startup" | "walsender" | "walreceiver" | "slotsync worker" => Purpose::Replication,
        other if other.starts_with("logical replication") => Purpose::Replication,
        _ => Purpose::Maintenance,
    };
    let application = match row.text("application_name") {
        "" if kind == SessionKind::Background => row.text("backend_type"),
        name => name,
    };
    // A login reads the catalog in a transaction of the server's own making. It may be one of ours, too.
    let is_logged_in = state_name != "starting";
    let age_seconds = row.seconds("transaction_seconds").filter(|_| is_logged_in);
    let has_xid = row.optional_text("xid_age").is_some();
    let transaction =
        (age_seconds.is_some() || state == SessionState::IdleInTransaction).then(|| Transaction {
            age_seconds,
            // An xid keeps dead rows just as a snapshot does.
            snapshot: if has_xid || row.optional_text("xmin_age").is_some() {
                Snapshot::Held
            } else {
                Snapshot::NotHeld
            },
            holds_row_locks: Some(has_xid),
            ..Transaction::default()
        });
    let may_have_failed = state == SessionState::Idle || state_name.ends_with("(aborted)");
    let state_seconds = row.seconds("state_seconds");
    Session {
        kind,
        purpose,
        wait_event: row.get("wait_event"),
        user: names.role(row, "usesysid"),
        application: application.into(),
        host: row.text("host").into(),
        port: row.get("client_port"),
        wait: match row.text("wait_event_type") {
            "" => WaitKind::None,
            "Lock" => WaitKind::Lock,
            // Those who wait here wait for another's write to the log.
            "LWLock" if row.text("wait_event") == "WALWrite" => WaitKind::Io,
            "LWLock" | "BufferPin" => WaitKind::Latch,
            "IO" => WaitKind::Io,
            "Client" => WaitKind::Client,
            _ => WaitKind::Other,
        },
        connected_seconds: row.seconds("connected_seconds"),
        database: names.database(row, "datid"),
        started: row.optional_text("backend_start").map(Into::into),
        idle_seconds: state_seconds.filter(|_| !state.is_running()),
        statement_seconds: state_seconds.filter(|_| state.is_running()),
        statement: row
            .optional_text("query")
            .filter(|text| !text.is_empty())
            .map(|text| {
                StatementText::new(text, Dialect::Postgres).may_have_failed(may_have_failed)
            }),
        statement_id: (row.optional_text("digest"))
            .map(|digest| StatementId::of(&names.database(row, "datid"), digest)),
        transaction: transaction.map(Box::new),
        xid: xid(row, "xid", "xid_age"),
        xmin: xid(row, "xmin", "xmin_age").filter(|_| is_logged_in),
        ..Session::new(SessionId::Connection(pid), state)
    }
}

fn prepared_transaction(row: Row<'_>, names: &SharedNames) -> Session {
    let gid = row.text("gid");
    let prepared_seconds = row.seconds("prepared_seconds");
    Session {
        user: names.role(row, "ownerid"),
        database: names.database(row, "dbid"),
        idle_seconds: prepared_seconds,
        transaction: Some(Box::new(Transaction {
            age_seconds: prepared_seconds,
            snapshot: Snapshot::Held,
            ..Transaction::default()
        })),
        xid: xid(row, "xid", "xid_age"),
        prepared_handle: Some(Box::new(PreparedHandle::Gid(gid.to_owned()))),
        ..Session::new(SessionId::Prepared(gid.into()), SessionState::Prepared)
    }
}
