//! Statements that finish a prepared transaction. Only its coordinator knows which is right.

use super::Advisor;
use crate::quote::postgres_literal;
use crate::report::{Action, ActionKind};
use crate::sample::{PreparedHandle, Session};

impl Advisor<'_> {
    pub(super) fn finish_prepared(self, session: &Session) -> Vec<Action> {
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
                let effect = "Lists the prepared transactions. Finish the stray one with XA COMMIT or XA ROLLBACK, as its \
                    coordinator decided.";
                return vec![self.action(ActionKind::ListPrepared, "XA RECOVER;", effect)];
            }
        };
        let finish = |kind, sql, verb, wrong| Action {
            session: Some(session.id.to_string()),
            risk: Some(format!(
                "If its coordinator {wrong} the other parts, they no longer agree with this one."
            )),
            ..self.action(
                kind,
                sql,
                format!("{verb} the prepared transaction.{place}"),
            )
        };
        vec![
            finish(
                ActionKind::RollbackPrepared,
                rollback,
                "Undoes",
                "committed",
            ),
            finish(
                ActionKind::CommitPrepared,
                commit,
                "Commits",
                "did not commit",
            ),
        ]
    }
}
