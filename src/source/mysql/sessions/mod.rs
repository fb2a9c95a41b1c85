//! The process list as sessions, and the Performance Schema's thread ids for them.

pub mod details;
pub mod digests;
pub mod own;
pub mod semi_sync;
pub mod transactions;

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::Ordering;
use std::time::Duration;

use compact_str::CompactString;
use fnv::FnvHashMap;

use self::own::OwnIds;
use super::Capabilities;
use crate::config::Target;
use crate::sample::{
    Collector, Flavor, Layer, Purpose, RestingMonitors, SchemaChange, Session, SessionId,
    SessionKind, SessionState, Sessions, Transaction, Wait, WaitAge, WaitKind,
};
use crate::source::{BatchResults, Query, ReadError, Row, Rows, Sql, query};
use crate::sql_text::{Dialect, StatementText, Verb};

const THREADS: Query = query!("mysql/poll/threads");
const BUT_OURS: Query = query!("mysql/poll/but_ours");
const PROCESSLIST: Query = query!("mysql/poll/processlist");
const THREAD_IDS: Query = query!("mysql/poll/thread_ids");
const STAGES: Query = query!("mysql/poll/stages");
const TRANSACTIONS: Query = query!("mysql/poll/transactions");

const RECEIVERS: [&str; 3] = ["replica_io", "slave_io", "Slave_IO"];

/// What a thread's state says that it waits for. A wait for a row does not show there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stall {
    MetadataLock,
    UserLock,
    /// For others to close a table, or for a MyISAM table lock; neither has a row in `metadata_locks`.
    OpenTable,
}

impl Stall {
    fn of_state(state: &str) -> Option<Self> {
        match state {
            "User lock" | "Waiting for locking service lock" => Some(Self::UserLock),
            "Waiting for table flush" | "Waiting for table level lock" => Some(Self::OpenTable),
            "Waiting for query cache lock" => None,
            _ => (state.starts_with("Waiting for ") && state.ends_with(" lock"))
                .then_some(Self::MetadataLock),
        }
    }
}

#[derive(Default)]
pub(super) struct Threads {
    pub sessions: Sessions,
    pub resting_monitors: Option<RestingMonitors>,
    pub stalls: BTreeMap<SessionId, Stall>,
    pub own_thread: Option<u64>,
    /// Sessions whose statements and transactions the Performance Schema is set not to record.
    pub uninstrumented: usize,
    /// By thread, the event of the statement that opened its transaction. `None` without the Performance
    /// Schema's list, when a transaction that has touched no row looks like none.
    pub transaction_openings: Option<HashMap<u64, u64>>,
    connection_by_thread: FnvHashMap<u64, u64>,
    thread_by_connection: FnvHashMap<u64, u64>,
}

impl Threads {
    pub fn queries(capabilities: &Capabilities, target: &Target, own: &OwnIds) -> Vec<Query> {
        let mut queries = Self::list_queries(capabilities, own);
        queries.extend(
            (target.collects(Collector::Transactions) && capabilities.records_transactions())
                .then_some(TRANSACTIONS),
        );
        queries
    }

    /// Without the transactions.
    pub fn list_queries(capabilities: &Capabilities, own: &OwnIds) -> Vec<Query> {
        match (capabilities.performance_schema(), capabilities.flavor) {
            (Err(_), _) => vec![PROCESSLIST],
            // MariaDB's `threads` does not follow a session's state and time.
            (Ok(_), Flavor::MariaDb) => vec![PROCESSLIST, THREAD_IDS],
            (Ok(_), _) if capabilities.lacks_threads.load(Ordering::Relaxed) => {
                vec![PROCESSLIST, THREAD_IDS]
            }
            (Ok(_), _) if own.others.is_empty() => vec![THREADS.bind("but_ours", Sql::default())],
            (Ok(_), _) => {
                let but_ours = BUT_OURS.bind_ids("ids", own.others.iter().copied());
                vec![THREADS.bind("but_ours", but_ours.into_fragment())]
            }
        }
    }

    pub fn new(results: &mut BatchResults, own: &OwnIds) -> Result<Self, ReadError> {
        let list = results
            .take(&THREADS)
            .unwrap_or_else(|| results.rows(&PROCESSLIST))?;
        let mut threads = Self::of_list(&list, &results.rows(&THREAD_IDS)?, own);
        let transactions = results.take(&TRANSACTIONS).transpose()?;
        let opening = |row: Row<'_>| {
            Some((
                row.get("thread_id")?,
                row.get("opening_statement").unwrap_or(0),
            ))
        };
        threads.transaction_openings = transactions
            .as_ref()
            .map(|rows| rows.iter().filter_map(opening).collect());
        for row in transactions.iter().flat_map(Rows::iter) {
            // A single statement's transaction cannot be idle; the statement began after the list was read.
            if let Some(session) = threads
                .session_mut(row)
                .filter(|session| session.state.is_running() || !row.is_true("autocommit"))
            {
                enter_transaction(session, row.seconds("seconds"));
            }
        }
        Ok(threads)
    }

    pub fn of_list(list: &Rows, thread_ids: &Rows, own: &OwnIds) -> Self {
        let mut threads = Self::default();
        threads.connection_by_thread.reserve(list.iter().len());
        threads.thread_by_connection.reserve(list.iter().len());
        let by_os_id: FnvHashMap<u64, u64> = (list.iter())
            .filter_map(|row| row.get_if_present("tid").zip(row.get("id")))
            .collect();
        for row in list.iter().chain(thread_ids.iter()) {
            let by_os_id = || by_os_id.get(&row.get_if_present("thread_os_id")?).copied();
            if let Some((thread, connection)) = row
                .get_if_present("thread_id")
                .zip(row.get("id").or_else(by_os_id))
            {
                threads.connection_by_thread.insert(thread, connection);
                threads.thread_by_connection.insert(connection, thread);
                threads.uninstrumented +=
                    usize::from(row.text("instrumented") == "NO" && !own.contains(connection));
            }
        }
        let mut sessions = Vec::with_capacity(list.iter().len());
        threads.own_thread = threads.thread_of(&SessionId::Connection(own.ids[0]));
        let mut resting = own.others.len() as u64;
        for row in list.iter() {
            let Some(id) = row.get("id") else { continue };
            if own.is_another_targets(id) {
                if row.text("command") == "Sleep" || row.seconds("seconds") <= Some(1.0) {
                    continue;
                }
                resting = resting.saturating_sub(1);
            }
            let session = session(id, row, own.contains(id));
            if session.kind != SessionKind::Monitor && session.state.is_running() {
                threads.stalls.extend(
                    Stall::of_state(row.text("state")).map(|stall| (session.id.clone(), stall)),
                );
            }
            sessions.push(session);
        }
        semi_sync::mark_commits(&mut sessions);
        sessions.shrink_to_fit();
        threads.sessions = sessions.into();
        let fast = threads.sessions.get(&SessionId::Connection(own.ids[0]));
        threads.resting_monitors = fast.filter(|_| resting > 0).map(|fast| RestingMonitors {
            user: fast.user.clone(),
            database: CompactString::default(),
            connections: resting,
        });
        threads
    }

    /// Of the whole process list.
    pub fn length(&self) -> u64 {
        let resting = self.resting_monitors.as_ref();
        self.sessions.iter().len() as u64 + resting.map_or(0, |ours| ours.connections)
    }

    /// Whether it is known that no client runs a statement and that no transaction is open.
    pub fn are_at_rest(&self) -> bool {
        let runs = |one: &Session| {
            one.kind == SessionKind::Client && one.state.is_running()
                || one.statement.is_some() && one.purpose == Purpose::Replication
        };
        self.uninstrumented == 0
            && (self.transaction_openings.as_ref()).is_some_and(HashMap::is_empty)
            && !self.sessions.iter().any(runs)
    }

    /// Whether no session can have opened a transaction in that time. The list tells only whole seconds.
    pub fn have_slept_for(&self, span: Duration) -> bool {
        self.sessions.iter().all(|one| match one.kind {
            SessionKind::Monitor => true,
            SessionKind::Background => {
                one.purpose != Purpose::Replication && one.statement.is_none()
            }
            _ => one.idle_seconds > Some(span.as_secs_f64() + 1.0),
        })
    }

    pub fn session_of(&self, thread: u64) -> Option<SessionId> {
        self.connection_by_thread
            .get(&thread)
            .copied()
            .map(SessionId::Connection)
    }

    pub fn thread_of(&self, session: &SessionId) -> Option<u64> {
        self.thread_by_connection
            .get(&session.connection()?)
            .copied()
    }

    fn session_mut(&mut self, row: Row<'_>) -> Option<&mut Session> {
        let id = self.session_of(row.get("thread_id")?)?;
        self.sessions.get_mut(&id)
    }

    pub fn any_awaits_open_tables(&self) -> bool {
        self.stalls.values().any(|stall| *stall == Stall::OpenTable)
    }

    pub fn progress_query(&self) -> Option<Query> {
        let ddl = self
            .sessions
            .iter()
            .filter(|session| session.schema_change.is_some());
        let ids: Vec<u64> = ddl.filter_map(|session| session.id.connection()).collect();
        (!ids.is_empty()).then(|| STAGES.bind_ids("ids", ids))
    }

    pub fn record_progress(&mut self, results: &mut BatchResults) {
        for row in results.rows(&STAGES).unwrap_or_default().iter() {
            if let Some(change) = self
                .session_mut(row)
                .and_then(|session| session.schema_change.as_mut())
            {
                change.progress_ratio = row.ratio("work_completed", "work_estimated");
            }
        }
    }

    /// MySQL does not time a wait, only the statement.
    pub fn wait_age(&self, waiter: &SessionId) -> WaitAge {
        WaitAge::AtMostSeconds(
            self.sessions
                .get(waiter)
                .and_then(|session| session.statement_seconds)
                .unwrap_or(0.0),
        )
    }

    /// Whether this server receives another's binary log.
    pub fn any_receives_binlog(&self) -> bool {
        self.sessions.iter().any(|one| {
            one.purpose == Purpose::Replication && RECEIVERS.contains(&one.application.as_str())
        })
    }

    /// All that the states tell when the lock table cannot be read.
    pub fn waits_without_holders(&self) -> Vec<Wait> {
        let wait = |(waiter, stall): (&SessionId, &Stall)| {
            let layer = if *stall == Stall::UserLock {
                Layer::Advisory
            } else {
                Layer::Metadata
            };
            Wait::without_holder(waiter.clone(), layer, self.wait_age(waiter))
        };
        self.stalls.iter().map(wait).collect()
    }
}

/// Marks `session` as inside a transaction. The first age given stands.
pub(super) fn enter_transaction(
    session: &mut Session,
    age_seconds: Option<f64>,
) -> &mut Transaction {
    let transaction = session.transaction.get_or_insert_default();
    transaction.age_seconds = transaction.age_seconds.or(age_seconds);
    if session.state == SessionState::Idle {
        session.state = SessionState::IdleInTransaction;
    }
    // The time asleep may be from before a transaction that began between two reads.
    session.idle_seconds = session
        .idle_seconds
        .map(|idle| idle.min(transaction.age_seconds.unwrap_or(idle)));
    transaction
}

/// `None` for a session that has logged in. Only the Performance Schema gives a thread's `name`.
fn own_task(name: &str, user: &str, command: &str) -> Option<Purpose> {
    let replicates = [
        "thread/sql/replica_",
        "thread/sql/slave_",
        "thread/group_rpl/",
    ];
    match (user, command) {
        _ if replicates.iter().any(|start| name.starts_with(start)) => Some(Purpose::Replication),
        (_, "Binlog Dump" | "Binlog Dump GTID") => Some(Purpose::Replication),
        (_, "clone") => Some(Purpose::Backup),
        ("" | "event_scheduler" | "unauthenticated user", _) | (_, "Daemon") => {
            Some(Purpose::Maintenance)
        }
        ("system user", _) => Some(Purpose::Replication),
        _ => None,
    }
}

fn session(id: u64, row: Row<'_>, is_own: bool) -> Session {
    let (user, command, state) = (row.text("user"), row.text("command"), row.text("state"));
    let name: Option<CompactString> = row.get_if_present("name");
    let name = name.as_deref().unwrap_or_default();
    let own_task = own_task(name, user, command);
    let kind = match own_task {
        _ if is_own => SessionKind::Monitor,
        Some(_) => SessionKind::Background,
        None => SessionKind::Client,
    };
    let purpose = own_task.unwrap_or_default();
    // The Performance Schema shows replication's threads as root's.
    let (user, application) = match (purpose, name.rsplit('/').next()) {
        (Purpose::Replication, _) if command.starts_with("Binlog Dump") => (user, "Binlog Dump"),
        (Purpose::Replication, Some("") | None) => (user, command),
        (Purpose::Replication, Some(name)) => ("system user", name),
        _ => (user, ""),
    };
    let is_idle = command == "Sleep";
    let statement = row
        .optional_text("info")
        .filter(|_| !is_idle)
        .map(|text| StatementText::new(text, Dialect::MySql));
    let is_at_work = !is_idle && Stall::of_state(state).is_none();
    let schema_change = (is_at_work
        && statement
            .as_ref()
            .is_some_and(|text| text.verb() == Verb::SchemaChange))
    .then(|| SchemaChange {
        copies_table: state == "copy to tmp table",
        stage: row.get("state"),
        progress_ratio: row
            .get_if_present("progress_percent")
            .map(|percent: f64| (percent / 100.0).clamp(0.0, 1.0)),
    });
    let host = row.text("host");
    Session {
        kind,
        purpose,
        user: user.into(),
        application: application.into(),
        wait_event: row.get("state").filter(|_| !is_idle && !state.is_empty()),
        // Only the process list appends a port.
        host: host
            .rsplit_once(':')
            .filter(|_| row.get_if_present::<u64>("thread_id").is_none())
            .map_or(host, |(host, _)| host)
            .into(),
        database: row.text("db").into(),
        wait: match state {
            _ if Stall::of_state(state).is_some() => WaitKind::Lock,
            "waiting for handler commit" | "Commit" => WaitKind::Io,
            "Sending to client" | "Receiving from client" | "Writing to net" => WaitKind::Client,
            "User sleep" => WaitKind::Other,
            _ => WaitKind::None,
        },
        idle_seconds: row.seconds("seconds").filter(|_| is_idle),
        statement_seconds: row.seconds("seconds").filter(|_| !is_idle),
        statement,
        schema_change: schema_change.map(Box::new),
        ..Session::new(
            SessionId::Connection(id),
            match command {
                "Sleep" => SessionState::Idle,
                "Killed" => SessionState::RollingBack,
                _ => SessionState::Active,
            },
        )
    }
}
