//! The servers' own backup programs, logged in as the staged clients' user. The caller adds the other arguments.

use std::process::Command;

use super::{APP_PASSWORD, APP_USER, Kind, Server, programs};

impl Server {
    /// `pg_dump`, `mysqldump` or `mariadb-dump`. The database comes last, as in `.arg("shop")`.
    pub fn dump(&self) -> Command {
        let kind = self.kind();
        self.logged_in(match kind {
            _ if kind.is_postgres() => programs::of_server(kind, "pg_dump"),
            _ if kind.is_mariadb() => programs::of_server(kind, "mariadb-dump"),
            Kind::Mysql57 => programs::of_server(kind, "mysqldump"),
            _ => programs::conda(&format!("{}_client", kind.name()), "mysqldump"),
        })
    }

    /// `pg_basebackup`.
    pub fn base_backup(&self) -> Command {
        self.logged_in(programs::of_server(self.kind(), "pg_basebackup"))
    }

    fn logged_in(&self, mut command: Command) -> Command {
        command
            .args(self.pick(None, Some("--no-defaults")))
            .arg("--host=127.0.0.1")
            .arg(format!("--port={}", self.port()))
            .arg(format!("--{}={APP_USER}", self.pick("username", "user")))
            .env(self.pick("PGPASSWORD", "MYSQL_PWD"), APP_PASSWORD);
        command
    }
}
