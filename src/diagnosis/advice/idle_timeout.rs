//! The setting with which each server ends forgotten transactions, and how to turn it on.

use super::Advisor;
use crate::human;
use crate::report::{Action, ActionKind};
use crate::sample::Flavor;

const IDLE_TRANSACTION_SECONDS: u64 = 300;
const IDLE_SESSION_SECONDS: u64 = 3600;
const ENDS_ANY: &str =
    "It ends any idle session, so keep it above the time for which the pools keep a connection.";
const ENDS_THEM: &str = "Ends every session that idles in a transaction for five minutes";

const RISK: &str = "A job or a backup that idles that long on purpose is ended too, unless it lifts the setting for itself.";

pub struct IdleTimeoutAdvice {
    pub setting: &'static str,
    /// What is wrong with the setting, as a clause.
    pub complaint: String,
    pub remedy: String,
    pub actions: Vec<Action>,
}

impl Advisor<'_> {
    /// `seconds` is the server's time-out for idle transactions, or 0.
    pub fn idle_timeout(self, seconds: f64) -> Option<IdleTimeoutAdvice> {
        let state = match seconds > 0.0 {
            true => format!("as long as {}", human::duration(seconds)),
            false => "off".to_owned(),
        };
        let mut advice = match self.server.flavor {
            Flavor::Postgres => self.postgres_idle_timeout(&state),
            Flavor::MariaDb => self.mariadb_idle_timeout(&state),
            Flavor::MySql => self.mysql_idle_timeout(),
            Flavor::PgBouncer => return None,
        };
        let is_timeout = |action: &&mut Action| action.kind == ActionKind::SetTimeout;
        for action in advice.actions.iter_mut().filter(is_timeout) {
            action.risk = Some(RISK.to_owned());
        }
        if let Some(group) = self.parameter_group() {
            let (value, caution) = match self.server.flavor {
                Flavor::Postgres => (IDLE_TRANSACTION_SECONDS * 1000, RISK),
                Flavor::MariaDb => (IDLE_TRANSACTION_SECONDS, RISK),
                _ => (IDLE_SESSION_SECONDS, ENDS_ANY),
            };
            advice.remedy = format!(
                "Set {} = {value} in {group}; no reboot is needed. {caution}",
                advice.setting
            );
            advice.actions.clear();
        }
        Some(advice)
    }

    fn postgres_idle_timeout(self, state: &str) -> IdleTimeoutAdvice {
        IdleTimeoutAdvice {
            setting: "idle_in_transaction_session_timeout",
            complaint: format!("idle_in_transaction_session_timeout is {state}"),
            remedy: "Set it for the server, on a managed one in its parameter group, or for each application's role.".to_owned(),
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

    fn mariadb_idle_timeout(self, state: &str) -> IdleTimeoutAdvice {
        IdleTimeoutAdvice {
            setting: "idle_transaction_timeout",
            complaint: format!("idle_transaction_timeout is {state}"),
            remedy: "Set it, and add it to the server's options so that it survives a restart."
                .to_owned(),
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
            complaint: "MySQL's only idle time-out, wait_timeout, is eight hours or more"
                .to_owned(),
            remedy: format!("Lower it in the server's options or parameter group. {ENDS_ANY}"),
            actions: vec![self.action(
                ActionKind::SetTimeout,
                format!("SET {scope} wait_timeout = {IDLE_SESSION_SECONDS};"),
                "Ends every session that idles for an hour, from its next login on.",
            )],
        }
    }
}
