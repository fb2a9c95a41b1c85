//! The parts of remedies that differ between engines.

use super::Advisor;
use crate::sample::{Engine, Hosting, Role};

const WRITE_THE_ALGORITHM: &str = "Write ALGORITHM=INPLACE, LOCK=NONE in every ALTER, so that the server refuses one that would block.";

impl Advisor<'_> {
    fn by_engine<T>(self, postgres: T, mysql: T) -> T {
        match self.server.flavor.engine() {
            Engine::MySql => mysql,
            Engine::Postgres | Engine::PgBouncer => postgres,
        }
    }

    /// Where settings are changed on RDS, which refuses ALTER SYSTEM and SET GLOBAL. A cluster's group outlasts a failover.
    pub fn parameter_group(self) -> Option<&'static str> {
        match self.server.hosting {
            Hosting::SelfManaged => None,
            Hosting::Rds => Some("the DB parameter group"),
            Hosting::Aurora => Some("the DB cluster parameter group"),
        }
    }

    /// It continues a sentence that names a setting to change.
    pub fn in_parameter_group(self) -> String {
        (self.parameter_group()).map_or_else(String::new, |group| format!(" in {group}"))
    }

    /// What removes old row versions.
    pub fn cleanup_name(self) -> &'static str {
        self.by_engine("vacuum", "purge")
    }

    pub fn short_lock_timeout(self) -> &'static str {
        self.by_engine(
            "SET lock_timeout = '2s'",
            "SET SESSION lock_wait_timeout = 2",
        )
    }

    pub fn deadlock_details(self) -> &'static str {
        self.by_engine(
            "The server's log has the statements",
            "SHOW ENGINE INNODB STATUS has the latest",
        )
    }

    /// It continues "commit on every path".
    pub fn forgotten_transactions(self) -> &'static str {
        self.by_engine(
            ". Set idle_in_transaction_session_timeout as a net",
            ", after reads too when autocommit is off",
        )
    }

    pub fn online_ddl(self) -> String {
        let postgres = "Build indexes CONCURRENTLY, add constraints NOT VALID and validate them afterwards, and change a \
            column's type through a new column.";
        let rest = match self.server.is_aurora() {
            true => {
                "For the rest use an online schema-change tool; AWS advises against DDL with foreign_key_checks = 0."
            }
            false => {
                "A foreign key can be added that way only with foreign_key_checks = 0, so check for orphans first."
            }
        };
        self.by_engine(postgres.into(), format!("{WRITE_THE_ALGORITHM} {rest}"))
    }

    pub fn enlarge_buffer_pool(self) -> &'static str {
        if self.server.is_aurora() {
            return "move to a larger instance class: Aurora already gives the pool three quarters of the memory";
        }
        if self.server.is_on_rds() {
            return "move to a larger instance class, with which the DB parameter group's default for the pool grows";
        }
        self.by_engine( "check the disks, since the operating system's cache may be serving these reads; if they are busy, add memory, \
             and raise shared_buffers to about a quarter of it, which needs a restart",
            "raise innodb_buffer_pool_size, which needs no restart, or add memory",
        )
    }

    pub fn shorter_read_views(self) -> &'static str {
        if self.server.is_aurora() && self.server.role == Role::Replica {
            return "Readers share the writer's undo. A reader ignores READ COMMITTED unless the session first runs SET SESSION \
                aurora_read_replica_read_committed = ON; then SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED lets purge go on, \
                but one statement may see rows change while it runs. Run reports that must be exact on a clone.";
        }
        "Run reports under READ COMMITTED, which drops the view after each statement. That does not help one long statement: split it."
    }

    /// It continues a list of what to check before an index is dropped.
    pub fn uncounted_index_use(self) -> &'static str {
        let mysql = match self.server.is_mysql_8_or_later() {
            true => ", and that no query names the index in a hint",
            false => {
                ", and for hints and for lookups that find no row, which this server does not count"
            }
        };
        self.by_engine(", and that the index is as old as the counters", mysql)
    }
}
