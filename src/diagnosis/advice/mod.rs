//! Statements that stop a session, limit a user or set a time-out, spelt for the host and aimed so that a reused id is not hit.

mod fixes;
pub mod idle_timeout;
pub mod indexes;
mod pooler;
mod wording;

pub use self::pooler::{close_idle_servers_after, limit_pooler_wait};
use crate::config::Target;
use crate::quote::{mysql_identifier, postgres_identifier, postgres_literal};
use crate::report::{self, Action, ActionKind};
use crate::sample::{
    Account, Engine, PreparedHandle, Role, Server, Session, SessionKind, SessionState,
};

/// A finding offers to end no more sessions than this.
pub const MAX_ENDED: usize = 5;

#[derive(Clone, Copy)]
pub struct Advisor<'a> {
    pub target: &'a Target,
    pub server: &'a Server,
}

impl Advisor<'_> {
    pub fn action(
        self,
        kind: ActionKind,
        sql: impl Into<String>,
        effect: impl Into<String>,
    ) -> Action {
        Action {
            kind: Some(kind),
            target: self.target.name.clone(),
            sql: sql.into(),
            effect: effect.into(),
        }
    }

    /// Stops the running statement and leaves the session. `gain` completes the sentence about it.
    pub fn cancel(self, session: &Session, gain: &str) -> Option<Action> {
        let sql = self.signal(
            session,
            "pg_cancel_backend",
            "mysql.rds_kill_query",
            "KILL QUERY",
        )?;
        let effect = format!("Cancels the statement of {}; {gain}.", self.name(session));
        session
            .state
            .is_running()
            .then(|| self.action(ActionKind::Cancel, sql, effect))
    }

    /// Releases everything that the session, or the prepared transaction, holds.
    pub fn end(self, session: &Session) -> Vec<Action> {
        if session.state == SessionState::Prepared {
            return self.finish_prepared(session);
        }
        let loss = if session.transaction.is_some() {
            " and rolls its transaction back"
        } else {
            ""
        };
        let effect = format!(
            "Ends {}{loss}, which releases its locks.",
            self.name(session)
        );
        self.signal(session, "pg_terminate_backend", "mysql.rds_kill", "KILL")
            .map(|sql| self.action(ActionKind::Terminate, sql, effect))
            .into_iter()
            .collect()
    }

    /// A pooled backend may be serving anyone by the time this is run, so the statement looks again.
    pub fn end_if_idle_with_advisory_lock(self, backend: &Session) -> Option<Action> {
        let pid = backend.id.connection()?;
        let started = postgres_literal(backend.started.as_ref()?);
        let sql = format!(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE pid = {pid} AND backend_start = {started} \
             AND state = 'idle' AND pid IN (SELECT pid FROM pg_locks WHERE locktype = 'advisory');"
        );
        let effect = format!(
            "Ends session {pid} if it is idle and still has the lock, which releases it. The pooler opens another."
        );
        Some(self.action(ActionKind::Terminate, sql, effect))
    }

    pub fn drop_slot(self, name: &str) -> Action {
        let name = postgres_literal(name);
        let sql = format!(
            "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_name = {name} AND NOT active;"
        );
        let effect =
            "Drops the slot. Its consumer loses its place, and may have to be set up anew.";
        self.action(ActionKind::DropSlot, sql, effect)
    }

    pub fn end_all<'s>(self, sessions: impl IntoIterator<Item = &'s Session>) -> Vec<Action> {
        let first = sessions.into_iter().take(MAX_ENDED);
        first.flat_map(|session| self.end(session)).collect()
    }

    pub fn limit_connections(
        self,
        user: &str,
        account: &Account,
        limit: u64,
        effect: &str,
    ) -> Action {
        let mut effect = effect.to_owned();
        let sql = if self.server.flavor.engine() == Engine::MySql {
            if account.host.is_none() {
                effect.push_str(" The account's host is a guess.");
            }
            format!(
                "ALTER USER {}@{} WITH MAX_USER_CONNECTIONS {limit};",
                mysql_identifier(user),
                mysql_identifier(account.host.as_deref().unwrap_or("%"))
            )
        } else {
            if account.is_administrator {
                effect.push_str(" It has no effect for as long as the role is a superuser.");
            }
            format!(
                "ALTER ROLE {} CONNECTION LIMIT {limit};",
                postgres_identifier(user)
            )
        };
        if self.server.role == Role::Replica {
            effect.push_str(" Run it on the primary, where it applies too.");
        }
        self.action(ActionKind::LimitConnections, sql, effect)
    }

    fn name(self, session: &Session) -> String {
        report::Session::new(self.target, session, None).title()
    }

    /// The server's own workers are left alone: ending one can stop replication or recovery.
    fn signal(self, session: &Session, postgres: &str, rds: &str, mysql: &str) -> Option<String> {
        let id = session
            .id
            .connection()
            .filter(|_| session.kind == SessionKind::Client)?;
        match self.server.flavor.engine() {
            Engine::Postgres => {
                let started = postgres_literal(session.started.as_ref()?);
                Some(format!(
                    "SELECT {postgres}(pid) FROM pg_stat_activity WHERE pid = {id} AND backend_start = {started};"
                ))
            }
            Engine::MySql if self.server.is_on_rds() => Some(format!("CALL {rds}({id});")),
            Engine::MySql => Some(format!("{mysql} {id};")),
            Engine::PgBouncer => None,
        }
    }

    fn finish_prepared(self, session: &Session) -> Vec<Action> {
        let (rollback, commit, place) = match session.prepared_handle.as_deref() {
            Some(PreparedHandle::Gid(gid)) => {
                let gid = postgres_literal(gid);
                (
                    format!("ROLLBACK PREPARED {gid};"),
                    format!("COMMIT PREPARED {gid};"),
                    format!(" Run it in the database {}.", session.database),
                )
            }
            Some(PreparedHandle::Xid {
                format,
                global_hex,
                branch_hex,
            }) => {
                let xid = format!("X'{global_hex}', X'{branch_hex}', {format}");
                (
                    format!("XA ROLLBACK {xid};"),
                    format!("XA COMMIT {xid};"),
                    String::new(),
                )
            }
            None => {
                let effect = "Lists the prepared transactions. Finish the stray one with XA COMMIT or XA ROLLBACK, as its coordinator decided.";
                return vec![self.action(ActionKind::ListPrepared, "XA RECOVER;", effect)];
            }
        };
        vec![
            self.action(ActionKind::RollbackPrepared, rollback, format!("Undoes the prepared transaction. Right only if its coordinator did not commit the other parts.{place}")),
            self.action(ActionKind::CommitPrepared, commit, format!("Commits the prepared transaction. Right only if its coordinator committed the other parts.{place}")),
        ]
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sample::{Flavor, Hosting, SessionId};

    #[test]
    fn rds_gets_its_procedures_and_replication_is_left_alone() {
        let target = Target::from_url("mysql://db", &Default::default()).unwrap();
        let server = Server {
            flavor: Flavor::MySql,
            hosting: Hosting::Aurora,
            ..Server::default()
        };
        let advisor = Advisor {
            target: &target,
            server: &server,
        };
        let mut session = Session::new(SessionId::Connection(812), SessionState::Active);
        assert_eq!(
            advisor.cancel(&session, "").unwrap().sql,
            "CALL mysql.rds_kill_query(812);"
        );
        assert_eq!(advisor.end(&session)[0].sql, "CALL mysql.rds_kill(812);");
        session.kind = SessionKind::Background;
        assert!(advisor.end(&session).is_empty());
    }
}
