//! Logins that outlive a deadline. One that waits behind a catalog lock keeps its slot on PostgreSQL after the
//! client has left, and MySQL blocks a host that abandons a hundred in a row. So they are waited for, not repeated.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{oneshot, watch};
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout, timeout_at};

use super::gate::{Gate, Pass, Priority};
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
    attempt: Option<FastAttempt>,
    unanswered_since: Option<Instant>,
    /// Of the latest login.
    failure: Option<Outage>,
}

struct FastAttempt {
    gate: Arc<Gate>,
    has_begun: watch::Receiver<bool>,
    /// Gives `None` when its patience ends.
    task: JoinSet<Option<Result<Connection, Outage>>>,
}

impl FastLogin {
    /// The deadline runs from when the login has its turn. If that passes, the next call goes on with the same attempt.
    pub async fn open(&mut self, target: &Arc<Target>) -> Result<Connection, Outage> {
        let mut attempt = (self.attempt.take()).unwrap_or_else(|| self.start(target));
        let outage = match self.await_turn(&mut attempt).await {
            Ok(()) => {
                self.unanswered_since.get_or_insert_with(Instant::now);
                let ended = timeout(Limits::FAST.deadline, attempt.task.join_next()).await;
                if let Ok(Some(Ok(Some(answer)))) = ended {
                    self.unanswered_since = None;
                    self.failure = answer.as_ref().err().cloned();
                    return answer;
                }
                Limits::FAST.no_answer()
            }
            Err(outage) => outage,
        };
        self.attempt = Some(attempt).filter(|attempt| !attempt.task.is_empty());
        Err(self.failure.insert(outage).clone())
    }

    /// A wait for our own gate says nothing of the server, so it ends early only if more is known.
    async fn await_turn(&self, attempt: &mut FastAttempt) -> Result<(), Outage> {
        loop {
            let turn = attempt.has_begun.wait_for(|has_begun| *has_begun);
            if timeout(Limits::FAST.deadline, turn).await.is_ok() {
                return Ok(());
            }
            if let Some(outage) = self.failure.clone().or_else(|| attempt.gate.silence()) {
                return Err(outage);
            }
        }
    }

    /// Each attempt lasts as long as all before it together.
    fn start(&self, target: &Arc<Target>) -> FastAttempt {
        let unanswered = (self.unanswered_since).map_or(Duration::ZERO, |since| since.elapsed());
        let patience = unanswered.clamp(Limits::FAST.deadline, MAX_FAST_TIMEOUT);
        let priority = match self.failure {
            Some(_) => Priority::Low,
            None => Priority::High,
        };
        let (gate, target) = (Gate::to(&target.url), Arc::clone(target));
        let turn = Arc::clone(&gate).enter(priority);
        let (begin, has_begun) = watch::channel(false);
        let mut task = JoinSet::new();
        task.spawn(async move {
            let pass = turn.await;
            begin.send_replace(true);
            let login = Box::pin(Connection::open(&target, None, Limits::FAST));
            timeout(patience, pass.spend_on(login)).await.ok()
        });
        FastAttempt {
            gate,
            has_begun,
            task,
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

    /// Waits for the gate ahead of a login, so that the wait is not held against the server.
    pub async fn pass(&self, target: &Target) -> Option<Pass> {
        // It would lie unused while a login that hangs is awaited.
        if !self.0.is_empty() {
            return None;
        }
        Some(Gate::to(&target.url).enter(Priority::Low).await)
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
        pass: Option<Pass>,
    ) -> Result<Connection, Outage> {
        let pass = match pass {
            Some(pass) => pass,
            None => Gate::to(&target.url).enter(Priority::Low).await,
        };
        let key = database.map(str::to_owned);
        let (target, database) = (Arc::clone(target), key.clone());
        let (answer, answered) = oneshot::channel();
        let mut task = JoinSet::new();
        task.spawn(async move {
            let login = Box::pin(Connection::open(&target, database.as_deref(), Limits::SLOW));
            if let Ok(outcome) = timeout(SLOW_TIMEOUT, pass.spend_on(login)).await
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
