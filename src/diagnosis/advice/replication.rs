//! Statements that set replication going again.

use super::Advisor;
use crate::quote::mysql_literal;
use crate::report::{Action, ActionKind};
use crate::sample::{Flavor, Version};

impl Advisor<'_> {
    /// Only for a standby that is known to have paused on request.
    pub fn resume_replay(self) -> Action {
        self.action(ActionKind::ResumeReplay, "SELECT pg_wal_replay_resume();", "Resumes replay, and the standby catches up.")
            .risking("Whoever paused it, to take a dump or to rescue deleted rows, loses the data as it is now.")
    }

    /// `None` for a named channel on RDS, whose procedures differ from release to release.
    pub fn start_replica(self, channel: &str) -> Option<Action> {
        let name = mysql_literal(channel);
        let sql = match self.server.flavor {
            _ if self.server.is_on_rds() => channel
                .is_empty()
                .then(|| "CALL mysql.rds_start_replication;".to_owned())?,
            Flavor::MariaDb => format!("START SLAVE {name};"),
            _ if self.server.version < Version::parse("8.0.22") => {
                format!("START SLAVE FOR CHANNEL {name};")
            }
            _ => format!("START REPLICA FOR CHANNEL {name};"),
        };
        let action = self.action(
            ActionKind::StartReplica,
            sql,
            "Starts the channel's threads, and the replica catches up.",
        );
        Some(action.risking("Whoever stopped it, for a backup, a failover or to rescue deleted rows, loses the data as it is now."))
    }
}
