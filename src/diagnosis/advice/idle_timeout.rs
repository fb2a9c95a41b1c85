//! The setting with which each server ends forgotten transactions, and how to turn it on.

use super::Advisor;
use crate::report::{Action, ActionKind};
use crate::sample::Flavor;

const IDLE_TRANSACTION_SECONDS: u64 = 300;
const ENDS_THEM: &str = "Ends every session that idles in a transaction for five minutes";

const RISK: &str = "A job or a backup that idles that long on purpose is ended too, unless it lifts the setting for itself.";

pub struct IdleTimeoutAdvice {
    pub setting: &'static str,
    /// What is wrong with the setting, as a clause.
    pub complaint: &'static str,
    pub remedy: &'static str,
    pub actions: Vec<Action>,
}

impl Advisor<'_> {
    pub fn idle_timeout(self) -> Option<IdleTimeoutAdvice> {
        let mut advice = match self.server.flavor {
            Flavor::Postgres => self.postgres_idle_timeout(),
            Flavor::MariaDb => self.mariadb_idle_timeout(),
            Flavor::MySql => self.mysql_idle_timeout(),
            Flavor::PgBouncer => return None,
        };
        let is_timeout = |action: &&mut Action| action.kind == ActionKind::SetTimeout;
        for action in advice.actions.iter_mut().filter(is_timeout) {
            action.risk = Some(RISK.to_owned());
        }
        // There, settings change only through the parameter group.
        if self.server.is_on_rds() {
            advice.actions.clear();
        }
        Some(advice)
    }

    fn postgres_idle_timeout(self) -> IdleTimeoutAdvice {
        IdleTimeoutAdvice {
            setting: "idle_in_transaction_session_timeout",
            complaint: "idle_in_transaction_session_timeout is off",
            remedy: "Set it for the server, on a managed one in its parameter group, or for each application's role.",
            actions: vec![
                self.action(
                    ActionKind::SetTimeout,
                    format!("ALTER SYSTEM SET idle_in_transaction_session_timeout = '{IDLE_TRANSACTION_SECONDS}s';"),
                    format!("{ENDS_THEM}, after a reload."),
                ),
                self.reload_settings(),
            ],
        }
    }

    fn mariadb_idle_timeout(self) -> IdleTimeoutAdvice {
        IdleTimeoutAdvice {
            setting: "idle_transaction_timeout",
            complaint: "idle_transaction_timeout is off",
            remedy: "Set it, and add it to the server's options so that it survives a restart.",
            actions: vec![self.action(
                ActionKind::SetTimeout,
                format!("SET GLOBAL idle_transaction_timeout = {IDLE_TRANSACTION_SECONDS};"),
                format!("{ENDS_THEM}, from its next login on."),
            )],
        }
    }

    fn mysql_idle_timeout(self) -> IdleTimeoutAdvice {
        let scope = if self.server.is_mysql_8_or_later() {
            "PERSIST"
        } else {
            "GLOBAL"
        };
        IdleTimeoutAdvice {
            setting: "wait_timeout",
            complaint: "MySQL's only idle time-out, wait_timeout, is eight hours or more",
            remedy: "Lower it in the server's options or parameter group. It ends any idle session, so keep it above the time \
                     for which the pools keep a connection.",
            actions: vec![self.action(
                ActionKind::SetTimeout,
                format!("SET {scope} wait_timeout = 3600;"),
                "Ends every session that idles for an hour, from its next login on.",
            )],
        }
    }
}
