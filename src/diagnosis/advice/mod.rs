//! Every statement that a finding offers, spelt for the server, with its effect and its risk.

pub mod backups;
mod fixes;
pub mod idle_timeout;
pub mod indexes;
mod limits;
mod pooler;
mod prepared;
mod replication;
mod risks;
mod sessions;
mod synchronous;
mod upkeep;
mod wording;

pub use self::pooler::{close_idle_servers_after, limit_pooler_wait};
pub use self::sessions::MAX_ENDED;
use crate::config::Target;
use crate::quote::postgres_literal;
use crate::report::{Action, ActionKind};
use crate::sample::Server;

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
        Action::new(kind, &self.target.name, sql.into(), effect.into())
    }

    fn reload_settings(self) -> Action {
        let sql = "SELECT pg_reload_conf();";
        self.action(ActionKind::ReloadSettings, sql, "Reloads the settings.")
    }

    pub fn drop_slot(self, name: &str) -> Action {
        let name = postgres_literal(name);
        let sql = format!(
            "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_name = {name} AND NOT active;"
        );
        self.action(ActionKind::DropSlot, sql, "Drops the slot.")
            .risking("Its consumer loses its place, and may have to be set up anew.")
    }
}
