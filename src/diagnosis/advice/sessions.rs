//! The one place that decides what may be offered for a session. A statement is aimed so that a reused id is not hit.

use super::{Advisor, risks};
use crate::human;
use crate::quote::postgres_literal;
use crate::report::{self, Action, ActionKind};
use crate::sample::{Engine, Purpose, Role, Session, SessionKind, SessionState};
use crate::sql_text::Verb;

/// A finding offers to end no more sessions than this.
pub const MAX_ENDED: usize = 5;

const STALE: &str = "was in the way when the locks could last be read, which is stale: it may hold nothing by now, so no \
    statement is offered. Ask its owner, or wait for the next reading. Fewer waiters, as by pausing their retries, bring that sooner.";

impl Advisor<'_> {
    /// Why nothing may be offered for a session, and what to wait for instead. `None` if it may be stopped.
    pub fn instead_of_ending(self, session: &Session) -> Option<String> {
        let advice = match (session.state, session.purpose, session.kind) {
            (SessionState::Committing, ..) => {
                "has committed here and awaits a replica. Ending it would roll nothing back, and could leave the commit on this server alone. It goes on as soon as a replica answers"
            }
            (SessionState::RollingBack, ..) => {
                "keeps its locks until its rollback is done, which nothing can hurry; a restart would only begin it again. Wait for it"
            }
            (SessionState::Prepared, ..) if self.server.role == Role::Replica => {
                "may have been prepared on the primary. Finish it there: doing so here could stop replication"
            }
            (_, Purpose::Replication, _) => {
                "is part of replication, which ending it would stop. Wait for it"
            }
            (_, Purpose::Provider, _) => {
                "belongs to the hosting provider. Wait for it, or ask the provider"
            }
            (_, Purpose::Backup, SessionKind::Background) => {
                "is taking a backup. Wait for it, or stop the backup's program"
            }
            (_, _, SessionKind::Background) => "is the server's own. Wait for it",
            (_, _, SessionKind::Monitor) => {
                "is dbtriage's own, and its statements end within seconds"
            }
            (_, _, SessionKind::Client) if session.stale_seconds.is_some() => {
                let title = human::capitalized(&self.title(session));
                return Some(format!("{title} {STALE}"));
            }
            (SessionState::Active, ..) if quiesces(session) => {
                "is a FLUSH that waits inside InnoDB, where it takes no notice of KILL. It goes on when the schema change of its table ends"
            }
            (_, _, SessionKind::Client) => return None,
        };
        let shown = report::Session::new(self.target, session, None);
        Some(format!(
            "{} {advice}{}.",
            human::capitalized(&shown.title()),
            how_long(session, &shown)
        ))
    }

    /// `usual`, unless the session that it speaks of may not be stopped.
    pub fn remedy_for(self, session: &Session, usual: impl Into<String>) -> String {
        self.instead_of_ending(session)
            .unwrap_or_else(|| usual.into())
    }

    /// Stops the running statement and leaves the session. `gain` completes the sentence about it.
    pub fn cancel(self, session: &Session, gain: &str) -> Option<Action> {
        let effect = format!("Cancels the statement of {}; {gain}.", self.title(session));
        let action = self.signal(ActionKind::Cancel, session, "", effect)?;
        session.state.is_running().then_some(action)
    }

    /// Releases everything that the session, or the prepared transaction, holds.
    pub fn end(self, session: &Session) -> Vec<Action> {
        if session.state == SessionState::Prepared && self.instead_of_ending(session).is_none() {
            return self.finish_prepared(session);
        }
        let loss = match session.transaction {
            Some(_) => " and rolls its transaction back",
            None => "",
        };
        let effect = format!(
            "Ends {}{loss}, which releases its locks.",
            self.title(session)
        );
        Vec::from_iter(self.signal(ActionKind::Terminate, session, "", effect))
    }

    pub fn end_all<'s>(self, sessions: impl IntoIterator<Item = &'s Session>) -> Vec<Action> {
        let offers = sessions.into_iter().map(|session| self.end(session));
        offers
            .filter(|actions| !actions.is_empty())
            .take(MAX_ENDED)
            .flatten()
            .collect()
    }

    pub fn free_slot(self, idle: &Session, holder: &str) -> Option<Action> {
        let effect = format!("Frees the slot of one idle connection of {holder}.");
        let action = self.signal(ActionKind::Terminate, idle, " AND state = 'idle'", effect)?;
        (idle.purpose == Purpose::Client)
            .then(|| action.risking("Its next use by the application fails."))
    }

    /// A pooled backend may be serving anyone by the time this is run, so the statement looks again.
    pub fn end_if_idle_with_advisory_lock(self, backend: &Session) -> Option<Action> {
        let guard =
            " AND state = 'idle' AND pid IN (SELECT pid FROM pg_locks WHERE locktype = 'advisory')";
        let effect = format!(
            "Ends session {} if it is idle and still has the lock, which releases it. The pooler opens another.",
            backend.id
        );
        let action = self.signal(ActionKind::Terminate, backend, guard, effect)?;
        Some(action.risking("Whatever work the lock guards loses its protection."))
    }

    fn title(self, session: &Session) -> String {
        report::Session::new(self.target, session, None).title()
    }

    /// `guard` is a further condition on `pg_stat_activity`. MySQL can check none.
    fn signal(
        self,
        kind: ActionKind,
        session: &Session,
        guard: &str,
        effect: String,
    ) -> Option<Action> {
        let may_stop = self.instead_of_ending(session).is_none();
        let id = session.id.connection().filter(|_| may_stop)?;
        let (postgres, rds, mysql) = match kind {
            ActionKind::Cancel => ("pg_cancel_backend", "mysql.rds_kill_query", "KILL QUERY"),
            _ => ("pg_terminate_backend", "mysql.rds_kill", "KILL"),
        };
        let engine = self.server.flavor.engine();
        let sql = match engine {
            // By the time this is run, the session may have reached a commit that awaits a standby.
            Engine::Postgres => format!(
                "SELECT {postgres}(pid) FROM pg_stat_activity WHERE pid = {id} AND backend_start = {} \
                 AND wait_event IS DISTINCT FROM 'SyncRep'{guard};",
                postgres_literal(session.started.as_ref()?)
            ),
            Engine::MySql if self.server.is_on_rds() => format!("CALL {rds}({id});"),
            Engine::MySql => format!("{mysql} {id};"),
            Engine::PgBouncer => return None,
        };
        Some(Action {
            session: Some(id.to_string()),
            risk: risks::of(kind, session, engine),
            ..self.action(kind, sql, effect)
        })
    }
}

fn quiesces(session: &Session) -> bool {
    let is_flush = (session.statement.as_ref()).is_some_and(|text| text.verb() == Verb::Flush);
    is_flush && session.wait_event.as_deref() == Some("System lock")
}

/// The end of a sentence that says to wait.
fn how_long(session: &Session, shown: &report::Session) -> String {
    let progress = session
        .schema_change
        .as_ref()
        .and_then(|it| it.progress_ratio);
    let seconds = session
        .statement_seconds
        .filter(|_| session.statement.is_some());
    match (
        session.state,
        seconds,
        progress.filter(|ratio| *ratio > 0.0),
    ) {
        (SessionState::RollingBack, ..) => human::optional(shown.rollback, |it| it.remainder()),
        (SessionState::Active, Some(seconds), Some(ratio)) => format!(
            ", for about {} at its pace so far",
            human::duration(seconds * (1.0 - ratio) / ratio)
        ),
        (SessionState::Active, Some(seconds), None) => format!(
            "; it has run for {}, and the server does not tell how much is left",
            human::duration(seconds)
        ),
        _ => String::new(),
    }
}
