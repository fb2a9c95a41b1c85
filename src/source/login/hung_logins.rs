//! Logins that outlive a deadline. One that waits behind a catalog lock keeps its slot on PostgreSQL after the
//! client has left, and MySQL blocks a host that abandons a hundred in a row. So they are waited for, not repeated.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio::sync::oneshot;
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout, timeout_at};

use crate::config::Target;
use crate::sample::{Engine, Outage, OutageReason};
use crate::source::{Connection, Limits};

/// A login may also be lost on the way, and then this is how late the target's return is noticed.
const MAX_FAST_TIMEOUT: Duration = Duration::from_secs(30);
const SLOW_TIMEOUT: Duration = Duration::from_secs(5 * 60);
/// With this many databases hanging the cause is server-wide, and no other is tried.
const MAX_HUNG: usize = 2;

#[derive(Default)]
pub struct FastLogin {
    /// Gives `None` when its patience ends.
    attempt: Option<BoxFuture<'static, Option<Result<Connection, Outage>>>>,
    unanswered_since: Option<Instant>,
}

impl FastLogin {
    /// If this is dropped, the next call goes on with the same attempt. Each lasts as long as all before it together.
    pub async fn open(&mut self, target: &Arc<Target>) -> Result<Connection, Outage> {
        loop {
            let unanswered = self
                .unanswered_since
                .get_or_insert_with(Instant::now)
                .elapsed();
            let attempt = self.attempt.get_or_insert_with(|| {
                let timeout = unanswered.clamp(Limits::FAST.deadline, MAX_FAST_TIMEOUT);
                let target = Arc::clone(target);
                Box::pin(async move {
                    let login = Connection::open(&target, None, Limits::FAST);
                    tokio::time::timeout(timeout, login).await.ok()
                })
            });
            let outcome = attempt.await;
            self.attempt = None;
            if let Some(outcome) = outcome {
                self.unanswered_since = None;
                return outcome;
            }
        }
    }
}

/// The logins that have had no answer yet, by database. Dropping it abandons them.
#[derive(Default)]
pub struct SlowLogins(HashMap<Option<String>, Attempt>);

struct Attempt {
    began: Instant,
    task: JoinSet<()>,
}

impl SlowLogins {
    pub fn hangs(&self, database: Option<&str>) -> bool {
        self.0.contains_key(&database.map(str::to_owned))
    }

    /// Gives up those that an outage, noticed at `interrupted_at`, may have swallowed. One that already hung while
    /// polls were answered is held by the server, and PostgreSQL would keep it beside its replacement.
    pub fn abandon_the_lost(&mut self, target: &Target, interrupted_at: Instant) {
        let time_to_notice = target.settings.interval + Limits::SLOW.deadline;
        self.0.retain(|_, attempt| {
            target.url.engine == Engine::Postgres
                && interrupted_at.duration_since(attempt.began) > time_to_notice
        });
    }

    /// `Err` while a new login would only join one that hangs.
    pub async fn await_turn(&mut self, database: Option<&str>) -> Result<(), Outage> {
        for attempt in self.0.values_mut() {
            // One whose caller was cancelled may be only moments old.
            let deadline = attempt.began + Limits::SLOW.deadline;
            let _ = timeout_at(deadline, attempt.task.join_next()).await;
        }
        self.0.retain(|_, attempt| !attempt.task.is_empty());
        if self.hangs(database) || self.0.len() >= MAX_HUNG {
            return Err(OutageReason::TimedOut
                .because("an earlier login still has no answer, as when a catalog is locked"));
        }
        Ok(())
    }

    /// If this is dropped the login goes on, and leaves as soon as it is in.
    pub async fn open(
        &mut self,
        target: &Arc<Target>,
        database: Option<&str>,
    ) -> Result<Connection, Outage> {
        let key = database.map(str::to_owned);
        let (target, database) = (Arc::clone(target), key.clone());
        let (answer, answered) = oneshot::channel();
        let mut task = JoinSet::new();
        task.spawn(async move {
            let login = Connection::open(&target, database.as_deref(), Limits::SLOW);
            if let Ok(outcome) = timeout(SLOW_TIMEOUT, login).await
                && let Err(Ok(unwanted)) = answer.send(outcome)
            {
                unwanted.close().await;
            }
        });
        let began = Instant::now();
        self.0.insert(key.clone(), Attempt { began, task });
        let outcome = answered.await;
        self.0.remove(&key);
        outcome.unwrap_or_else(|_| Err(OutageReason::TimedOut.because("the login had no answer")))
    }
}
