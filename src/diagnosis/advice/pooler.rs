//! Statements for PgBouncer's console.

use super::Advisor;
use crate::report::{Action, ActionKind};

fn set(pooler: &str, assignment: &str, effect: &str) -> Action {
    let effect = format!("Run by one of admin_users on the console, this {effect}.");
    Action::new(
        ActionKind::SetPooler,
        pooler,
        format!("SET {assignment};"),
        effect,
    )
}

pub fn close_idle_servers_after(pooler: &str, seconds: f64) -> Action {
    let effect = "holds until the next reload; set it in pgbouncer.ini too";
    set(pooler, &format!("server_idle_timeout = {seconds}"), effect)
}

pub fn limit_pooler_wait(pooler: &str) -> Action {
    let effect = "holds until the next reload";
    set(pooler, "query_wait_timeout = 120", effect)
}

impl Advisor<'_> {
    pub fn admit_more_clients(self, max: u64) -> Action {
        let effect = "admits more clients until the next reload, provided that the pooler may open as many files";
        set(
            &self.target.name,
            &format!("max_client_conn = {max}"),
            effect,
        )
    }

    pub fn admit_declared_clients(self, max: u64) -> Action {
        let effect = "admits every declared client until the next reload. \
            Set it in pgbouncer.ini too, and see that the pooler may open as many files";
        set(
            &self.target.name,
            &format!("max_client_conn = {max}"),
            effect,
        )
    }
}
