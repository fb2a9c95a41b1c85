//! sysbench, for load on MySQL.

use std::process::Command;

use super::{APP_PASSWORD, APP_USER, Folder, Process, Server, programs, run_to_end};

/// Runs until it is dropped, and for two minutes at most unless given its own `--time`.
pub struct Sysbench {
    pub process: Process,
    _folder: Folder,
}

impl Sysbench {
    /// Makes the tables of `oltp_read_write` in `shop`. Give [`Sysbench::start`] the same sizes.
    pub fn prepare(server: &Server, arguments: &[&str]) {
        run_to_end(command(server, arguments).arg("prepare"));
    }

    /// Runs `oltp_read_write`.
    pub fn start(server: &Server, arguments: &[&str]) -> Sysbench {
        let folder = Folder::new("sysbench");
        let log = folder.join("sysbench.log");
        Sysbench {
            process: Process::spawn(command(server, arguments).arg("run"), log),
            _folder: folder,
        }
    }
}

fn command(server: &Server, arguments: &[&str]) -> Command {
    let scripts = programs::debian_path("sysbench", "usr/share/sysbench");
    let plugins = programs::debian_path("sysbench", "usr/lib/*/libmariadb3/plugin");
    let mut command = programs::debian("sysbench");
    command
        .env("MARIADB_PLUGIN_DIR", plugins)
        .env("LUA_PATH", scripts.join("?.lua"))
        .arg(scripts.join("oltp_read_write.lua"))
        .args(["--db-driver=mysql", "--mysql-db=shop"])
        .arg(format!("--mysql-socket={}", server.socket().display()))
        .arg(format!("--mysql-user={APP_USER}"))
        .arg(format!("--mysql-password={APP_PASSWORD}"))
        .args(arguments);
    if !arguments.iter().any(|word| word.starts_with("--time=")) {
        command.arg("--time=120");
    }
    command
}
