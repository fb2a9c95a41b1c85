//! Statements that let commits go on without their replica.

use super::Advisor;
use crate::report::{Action, ActionKind};
use crate::sample::Synchronous;

const RISK: &str =
    "Commits are then confirmed while only this server has them, and a failover loses them.";

impl Advisor<'_> {
    /// None where the setting is changed through a parameter group, or only by a restart.
    pub fn relax_replication(self, setting: &Synchronous) -> Vec<Action> {
        let relax = |sql: String, when: &str| {
            let effect = format!(
                "Lets the waiting commits, and all later ones, end without a replica{when}."
            );
            self.action(ActionKind::RelaxReplication, sql, effect)
                .risking(RISK)
        };
        match setting {
            _ if self.server.is_on_rds() => Vec::new(),
            Synchronous::Standbys {
                is_reloadable: false,
                ..
            } => Vec::new(),
            Synchronous::Standbys { .. } => {
                let sql = "ALTER SYSTEM SET synchronous_standby_names = '';";
                vec![
                    relax(sql.to_owned(), ", after a reload"),
                    self.reload_settings(),
                ]
            }
            Synchronous::SemiSync { side, .. } => vec![relax(
                format!("SET GLOBAL rpl_semi_sync_{side}_enabled = OFF;"),
                "",
            )],
        }
    }
}
