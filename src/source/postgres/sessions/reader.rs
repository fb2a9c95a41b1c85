//! Reads the sessions without the lock manager, whose queue no time limit cuts short.

use super::Backends;
use super::idle_session_cache::IdleSessionCache;
use super::shared_names::SharedNames;
use crate::config::Target;
use crate::sample::{Collector, Outage};
use crate::source::schedule::lock_memory::CROWD;
use crate::source::schedule::lock_pace::LockPace;
use crate::source::schedule::old_transactions;
use crate::source::{BatchResults, Connection, Query, ReadError, Row, Rows, Sql, query};

const SESSIONS: Query =
    query!("postgres/poll/sessions" with "postgres/poll/changed_backends").frequent();
const CHANGED_PIDS: Query =
    query!("postgres/poll/changed_pids" with "postgres/poll/changed_backends").frequent();
const PREPARED: Query = query!("postgres/poll/prepared").frequent();
const BACKEND_IDS: Query = query!("postgres/poll/backend_ids").frequent();

/// A busy server has some backends at the lock manager, but not this many with statements this old.
const JAM_BACKENDS: usize = 3;
const JAM_SECONDS: f64 = 0.5;

/// Whose statements are wanted.
#[derive(Clone, Default)]
pub struct Texts {
    /// Of all but the idle, and not only of old transactions.
    pub of_the_busy: bool,
    pub pids: Vec<u64>,
}

#[derive(Default)]
pub struct SessionReader {
    pub names: SharedNames,
    pub is_direct: bool,
    pub lacks_prepared: bool,
    idle_sessions: IdleSessionCache,
    texts: Texts,
}

impl SessionReader {
    pub fn queries(
        &mut self,
        target: &Target,
        texts: Texts,
    ) -> impl Iterator<Item = Query> + use<> {
        self.texts = texts;
        let busy_text = self.texts.of_the_busy || target.collects(Collector::Activity);
        let text_from_seconds = old_transactions::text_from_seconds(target);
        let sessions =
            (SESSIONS.bind("busy_text", busy_text)).bind("text_from_seconds", text_from_seconds);
        self.idle_sessions.expire(target, &self.names);
        self.batch(sessions)
    }

    /// These ask only whether there is news. `None` unless the latest few readings found none, and also behind a
    /// pooler, where the next may be of another server.
    pub fn queries_at_rest(&mut self, target: &Target) -> Option<Vec<Query>> {
        self.texts = Texts::default();
        self.idle_sessions.expire(target, &self.names);
        (self.is_direct && self.idle_sessions.have_slept())
            .then(|| self.batch(CHANGED_PIDS).collect())
    }

    /// Whether the `results` of those show that a session has come, gone or done anything. If not, they serve
    /// [`Self::finish`].
    pub fn wakes_on(&mut self, results: &BatchResults) -> bool {
        let present = results.peek(&BACKEND_IDS).map(Rows::first);
        let has_news = results.peek(&CHANGED_PIDS).is_some_and(|changed| {
            present.is_none_or(|present| !self.idle_sessions.finds_no_news(changed, present))
        });
        if has_news {
            self.idle_sessions.wake();
        }
        has_news
    }

    fn batch(&self, changed: Query) -> impl Iterator<Item = Query> + use<> {
        let changed = changed
            .bind("is_direct", self.is_direct)
            .bind("text_pids", Sql::id_array(self.texts.pids.iter().copied()))
            .bind("busy_pids", Sql::id_array(self.idle_sessions.busy_pids()))
            .bind("changed_since", self.idle_sessions.changed_since());
        [BACKEND_IDS, changed]
            .into_iter()
            .chain((!self.lacks_prepared).then_some(PREPARED))
    }

    /// Those that the server has sent, and the others from memory. If memory cannot serve, all are read.
    pub async fn finish(
        &mut self,
        connection: &mut Connection,
        target: &Target,
        results: &mut BatchResults,
        pace: &mut LockPace,
    ) -> Result<Result<Backends, ReadError>, Outage> {
        let mut again;
        let mut results = results;
        loop {
            let changed = (results.take(&CHANGED_PIDS)).unwrap_or_else(|| results.rows(&SESSIONS));
            let (changed, prepared) = match (changed, results.rows(&PREPARED)) {
                (Ok(changed), Ok(prepared)) => (changed, prepared),
                (Err(error), _) | (_, Err(error)) => return Ok(Err(error)),
            };
            if is_jammed(&changed) {
                pace.note_stall();
            }
            if let Some(query) = self
                .names
                .query_for(&changed, &prepared)
                .filter(|_| !pace.has_stalled())
            {
                self.names.learn(connection.read_one(query).await?, false);
            }
            let present = results.rows(&BACKEND_IDS).unwrap_or_default();
            let all = (self.idle_sessions).complete(&changed, present.first(), &self.names);
            if let Some((listed, monitors)) = all {
                return Ok(Ok(Backends::new(listed, monitors, &prepared, &self.names)));
            }
            // The cache has been emptied, so this leaves no one out.
            let batch = Vec::from_iter(self.queries(target, self.texts.clone()));
            again = connection.read(&batch).await?;
            results = &mut again;
        }
    }
}

/// Each waiter checks for a deadlock with the whole lock manager to itself. In a long queue those checks take longer
/// than waiters take to arrive.
fn is_jammed(backends: &Rows) -> bool {
    let is_at_lock_manager = |row: &Row<'_>| row.text("wait_event") == "LockManager";
    let stuck = backends.iter().filter(is_at_lock_manager);
    let waiting = backends
        .iter()
        .filter(|row| is_at_lock_manager(row) || row.text("wait_event_type") == "Lock");
    stuck
        .filter(|row| row.seconds("state_seconds") >= Some(JAM_SECONDS))
        .count()
        >= JAM_BACKENDS
        && waiting.count() >= CROWD
}
