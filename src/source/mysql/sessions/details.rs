//! What the process list leaves out: program names, exact times, and what idle sessions last ran.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use compact_str::CompactString;
use fnv::FnvHashMap;

use super::Threads;
use crate::sample::{Collector, Outage, Session, SessionId, SessionKind, SessionState, WaitAge};
use crate::source::mysql::Poll;
use crate::source::schedule::old_transactions;
use crate::source::{Query, Row, Rows, Sql, query};
use crate::sql_text::{Dialect, StatementText};

const PROGRAM_NAMES: Query = query!("mysql/poll/program_names");
const STATEMENTS_CURRENT: Query = query!("mysql/poll/statements_current");
const STATEMENTS_HISTORY: Query = query!("mysql/poll/statements_history");

const MAX_HISTORIES: usize = 100;
/// Each look-up in a Performance Schema index walks all threads, so past this many one scan is cheaper.
const MAX_INDEX_LOOKUPS: usize = 100;
const PICOSECONDS: f64 = 1e12;

/// For each blocker, the Performance Schema event during which it took the lock that others wait for.
#[derive(Default)]
pub struct LockEvents(BTreeMap<SessionId, u64>);

impl LockEvents {
    pub fn note(&mut self, blocker: &SessionId, event_id: Option<u64>) {
        if let Some(event_id) = event_id {
            self.0
                .entry(blocker.clone())
                .and_modify(|earliest| *earliest = event_id.min(*earliest))
                .or_insert(event_id);
        }
    }
}

/// By connection id; empty for a connection that gave none.
#[derive(Default)]
pub struct ProgramNames(FnvHashMap<u64, CompactString>);

pub async fn read(
    poll: &mut Poll<'_>,
    threads: &mut Threads,
    names: &mut ProgramNames,
    events: &LockEvents,
) -> Result<(), Outage> {
    let sees_statements = poll.wants(Collector::SessionDetails);
    if !poll.target.collects(Collector::SessionDetails)
        || poll.capabilities.performance_schema().is_err()
    {
        return Ok(());
    }
    names
        .0
        .retain(|id, _| threads.sessions.contains(&SessionId::Connection(*id)));
    let clients = threads
        .sessions
        .iter()
        .filter(|session| session.kind == SessionKind::Client);
    let newcomers: Vec<u64> = clients
        .filter_map(|session| session.id.connection())
        .filter(|id| !names.0.contains_key(id))
        .collect();
    let mut batch: Vec<Query> = newcomers
        .first()
        .map(|first| PROGRAM_NAMES.bind("first_id", *first))
        .into_iter()
        .collect();

    let examined = if sees_statements {
        worth_examining(poll, threads)
    } else {
        Vec::new()
    };
    if !examined.is_empty() {
        let thread_of = |session: &&Session| threads.thread_of(&session.id);
        let has_a_past =
            |session: &&&Session| !session.state.is_running() || events.0.contains_key(&session.id);
        let thread_id = if examined.len() > MAX_INDEX_LOOKUPS {
            "thread_id + 0"
        } else {
            "thread_id"
        };
        batch.push(
            STATEMENTS_CURRENT
                .bind("thread_id", Sql::constant(thread_id))
                .bind_ids(
                    "threads",
                    examined
                        .iter()
                        .filter_map(thread_of)
                        .chain(threads.own_thread),
                ),
        );
        batch.push(
            STATEMENTS_HISTORY.bind_ids(
                "threads",
                examined
                    .iter()
                    .filter(has_a_past)
                    .filter_map(thread_of)
                    .take(MAX_HISTORIES),
            ),
        );
    }
    let mut results = poll.connection.read(&batch).await?;
    let mut rows = |query: &Query| poll.record(Collector::SessionDetails, results.rows(query));

    if let Some(found) = rows(&PROGRAM_NAMES) {
        names.0.extend(
            newcomers
                .into_iter()
                .map(|id| (id, CompactString::default())),
        );
        names.0.extend(
            found
                .iter()
                .filter_map(|row| row.get("id").zip(row.get("program_name"))),
        );
    }
    for session in threads.sessions.iter_mut() {
        if let Some(name) = session.id.connection().and_then(|id| names.0.get(&id)) {
            session.application = name.clone();
        }
    }
    let (current, history) = (
        rows(&STATEMENTS_CURRENT).unwrap_or_default(),
        rows(&STATEMENTS_HISTORY).unwrap_or_default(),
    );
    let timed = describe(threads, &current, &history, events);
    for wait in poll
        .sample
        .waits
        .iter_mut()
        .filter(|wait| timed.contains(&wait.waiter))
    {
        wait.age = match (wait.age, threads.wait_age(&wait.waiter)) {
            (WaitAge::AtMostSeconds(coarse), WaitAge::AtMostSeconds(exact)) => {
                WaitAge::AtMostSeconds(exact.min(coarse + 1.0))
            }
            (age, _) => age,
        };
    }
    Ok(())
}

/// Blockers first, then waiters and transactions that are no longer young, oldest first.
fn worth_examining<'a>(poll: &Poll<'_>, threads: &'a Threads) -> Vec<&'a Session> {
    let waits = &poll.sample.waits;
    let blockers: BTreeSet<&SessionId> = waits
        .iter()
        .flat_map(|wait| &wait.blockers)
        .map(|blocker| &blocker.id)
        .collect();
    let waiters: BTreeSet<&SessionId> = waits.iter().map(|wait| &wait.waiter).collect();
    let young_seconds = old_transactions::text_from_seconds(poll.target);
    let is_left_open = |session: &Session| {
        session.state == SessionState::IdleInTransaction
            && session
                .transaction_seconds()
                .is_some_and(|age| age >= young_seconds)
    };
    let mut examined: Vec<&Session> = threads
        .sessions
        .iter()
        .filter(|session| {
            blockers.contains(&session.id)
                || waiters.contains(&session.id)
                || is_left_open(session)
                || session.state == SessionState::Committing
                    && session.statement_seconds > Some(0.0)
        })
        .collect();
    examined.sort_by_key(|session| {
        (
            !blockers.contains(&session.id),
            std::cmp::Reverse(session.transaction_seconds().map(|age| age as u64)),
        )
    });
    examined
}

/// Returns the sessions whose running statement it timed.
fn describe(
    threads: &mut Threads,
    current: &Rows,
    history: &Rows,
    events: &LockEvents,
) -> BTreeSet<SessionId> {
    let mut by_thread: HashMap<u64, BTreeMap<u64, Row<'_>>> = HashMap::new();
    for row in current.iter().chain(history.iter()) {
        if let Some((thread, event_id)) = row.get("thread_id").zip(row.get("event_id")) {
            by_thread.entry(thread).or_default().insert(event_id, row);
        }
    }
    let own_row = threads
        .own_thread
        .and_then(|own| by_thread.get(&own)?.values().next_back().copied());
    let now = own_row.and_then(|row| row.get::<u64>("timer_end"));
    // The timers wrap after 213 days.
    let seconds_since = |row: Row<'_>, column| {
        Some(now?.wrapping_sub(row.get(column)?).cast_signed().max(0) as f64 / PICOSECONDS)
    };
    let text = |row: &Row<'_>| {
        row.optional_text("sql_text").map(|text| {
            StatementText::new(text, Dialect::MySql).may_have_failed(row.is_true("has_failed"))
        })
    };

    let mut timed = BTreeSet::new();
    for (thread, statements) in &by_thread {
        let Some(session) = threads
            .session_of(*thread)
            .and_then(|id| threads.sessions.get_mut(&id))
        else {
            continue;
        };
        // A pool's pings are no work: they neither end idleness nor point at any code.
        let last = statements
            .values()
            .rev()
            .find(|row| is_work(row.text("event_name")))
            .copied();
        match last {
            Some(last) if last.optional_text("end_event_id").is_none() => {
                if let Some(seconds) =
                    seconds_since(last, "timer_start").filter(|_| session.state.is_running())
                {
                    session.statement_seconds = Some(seconds);
                    timed.insert(session.id.clone());
                }
            }
            _ if session.state.is_running() => {}
            _ => {
                let idle_since = last.or_else(|| statements.values().next().copied());
                session.idle_seconds = idle_since
                    .and_then(|row| seconds_since(row, "timer_end"))
                    .or(session.idle_seconds);
                session.statement = last.as_ref().and_then(text);
            }
        }
        let lock_event = events.0.get(&session.id);
        session.lock_statement = lock_event
            .and_then(|event_id| statements.range(..event_id).next_back())
            .and_then(|(_, row)| text(row));
    }
    timed
}

fn is_work(event_name: &str) -> bool {
    event_name.starts_with("statement/sql/")
        || matches!(event_name, "statement/com/Execute" | "statement/com/Fetch")
}
