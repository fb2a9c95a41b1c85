//! The usual exporters, from Debian 13, with their default collectors.

use std::path::Path;
use std::process::Command;

use super::{
    Folder, MONITOR_PASSWORD, MONITOR_USER, Metrics, PgBouncer, Port, Process, Server, http,
    programs,
};

pub struct Exporter {
    pub process: Process,
    port: Port,
    _folder: Folder,
}

impl Exporter {
    /// It logs in as the monitor's user, without TLS.
    pub async fn of(server: &Server) -> Exporter {
        Exporter::start(Exporter::command(server)).await
    }

    pub async fn with_flags(server: &Server, flags: &[&str]) -> Exporter {
        let mut command = Exporter::command(server);
        command.args(flags);
        Exporter::start(command).await
    }

    pub async fn with_queries(server: &Server, file: &Path) -> Exporter {
        let mut command = Exporter::command(server);
        command.arg("--extend.query-path").arg(file);
        Exporter::start(command).await
    }

    /// The pooler needs `ignore_startup_parameters = extra_float_digits`.
    pub async fn of_pooler(pooler: &PgBouncer) -> Exporter {
        let url = pooler.url().replace("pgbouncer://", "postgres://");
        let mut command = programs::debian("prometheus-pgbouncer-exporter");
        command.arg(format!(
            "--pgBouncer.connectionString={url}/pgbouncer?sslmode=disable"
        ));
        Exporter::start(command).await
    }

    fn command(server: &Server) -> Command {
        let program = server.pick("prometheus-postgres-exporter", "prometheus-mysqld-exporter");
        let mut command = programs::debian(program);
        if server.kind().is_postgres() {
            command.env(
                "DATA_SOURCE_NAME",
                format!("{}?sslmode=disable", server.url()),
            );
        } else {
            (command.env("MYSQLD_EXPORTER_PASSWORD", MONITOR_PASSWORD))
                .arg(format!("--mysqld.address=127.0.0.1:{}", server.port()))
                .arg(format!("--mysqld.username={MONITOR_USER}"))
                .arg("--config.my-cnf=/dev/null");
        }
        command
    }

    async fn start(mut command: Command) -> Exporter {
        let (folder, port) = (Folder::new("exporter"), Port::free());
        command.arg(format!("--web.listen-address=127.0.0.1:{port}"));
        let mut process = Process::spawn(&mut command, folder.join("exporter.log"));
        let url = format!("http://127.0.0.1:{port}/");
        process
            .until_ready(async || http::try_get(&url).await)
            .await;
        Exporter {
            process,
            port,
            _folder: folder,
        }
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    pub async fn metrics(&self) -> Metrics {
        Metrics::parse(
            http::get(&format!("http://{}/metrics", self.address()))
                .await
                .ok(),
        )
    }
}
