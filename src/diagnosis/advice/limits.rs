//! The statement that limits a user's connections.

use super::Advisor;
use crate::quote::{mysql_identifier, postgres_identifier};
use crate::report::{Action, ActionKind};
use crate::sample::{Account, Engine};

impl Advisor<'_> {
    pub fn limit_connections(self, account: &Account, limit: u64, effect: &str) -> Action {
        let mut effect = effect.to_owned();
        let sql = if self.server.flavor.engine() == Engine::MySql {
            if account.host.is_none() {
                effect.push_str(" The account's host is a guess.");
            }
            let [user, host] =
                [&account.user, account.host.as_deref().unwrap_or("%")].map(mysql_identifier);
            format!("ALTER USER {user}@{host} WITH MAX_USER_CONNECTIONS {limit};")
        } else {
            if account.is_administrator {
                effect.push_str(" It has no effect for as long as the role is a superuser.");
            }
            let role = postgres_identifier(&account.user);
            format!("ALTER ROLE {role} CONNECTION LIMIT {limit};")
        };
        self.action(ActionKind::LimitConnections, sql, effect)
            .risking(format!(
                "Logins beyond {limit} are refused, should its pools grow that far."
            ))
    }
}
