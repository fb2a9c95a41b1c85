//! Debian's PgBouncer in front of a PostgreSQL server, with a stock config and a stats user.

use sqlx::postgres::{PgConnectOptions, PgRow, PgSslMode};
use sqlx::{ConnectOptions, Row};

use super::{
    APP_PASSWORD, APP_USER, Config, Folder, Login, MONITOR_PASSWORD, MONITOR_USER, Port, Process,
    Rows, Server, Session, TARGET, programs, unprivileged,
};

/// The name of the pooler's target in [`PgBouncer::config`].
pub const POOLER: &str = "pooler";

pub struct PgBouncer {
    pub process: Process,
    port: Port,
    login: Login,
    _folder: Folder,
}

impl PgBouncer {
    /// Serves `shop`, in transaction mode unless `settings` (each `name = value`) say otherwise.
    pub async fn start(server: &Server, settings: &[&str]) -> PgBouncer {
        Self::run(programs::debian("pgbouncer"), server, settings).await
    }

    pub async fn start_1_24(server: &Server, settings: &[&str]) -> PgBouncer {
        let program = programs::debian_path("pgbouncer_1_24", "usr/sbin/pgbouncer");
        Self::run(
            programs::unpacked("pgbouncer_1_24", &program),
            server,
            settings,
        )
        .await
    }

    async fn run(program: std::process::Command, server: &Server, settings: &[&str]) -> PgBouncer {
        let (folder, port) = (Folder::new("pgbouncer"), Port::free());
        folder.write(
            "users.txt",
            format!(
                "\"{APP_USER}\" \"{APP_PASSWORD}\"\n\"{MONITOR_USER}\" \"{MONITOR_PASSWORD}\"\n"
            ),
        );
        let ini = format!(
            "[databases]\n\
             shop = host=127.0.0.1 port={}\n\
             [pgbouncer]\n\
             listen_addr = 127.0.0.1\n\
             listen_port = {port}\n\
             unix_socket_dir =\n\
             auth_type = md5\n\
             auth_file = users.txt\n\
             stats_users = {MONITOR_USER}\n\
             admin_users = {APP_USER}\n\
             pool_mode = transaction\n\
             {}\n",
            server.port(),
            settings.join("\n")
        );
        let mut command = unprivileged(program, &folder);
        command.arg(folder.write("pgbouncer.ini", ini));
        let mut process = Process::spawn(&mut command, folder.join("pgbouncer.log"));
        let address = format!("127.0.0.1:{port}");
        let probe = async || {
            let connected = tokio::net::TcpStream::connect(&address).await;
            connected.map(drop).map_err(|error| error.to_string())
        };
        process.until_ready(probe).await;
        PgBouncer {
            process,
            login: Login {
                port: port.number(),
                ..server.login("")
            },
            port,
            _folder: folder,
        }
    }

    pub fn port(&self) -> u16 {
        self.port.number()
    }

    /// The console, as the stats user.
    pub fn url(&self) -> String {
        format!(
            "pgbouncer://{MONITOR_USER}:{MONITOR_PASSWORD}@127.0.0.1:{}",
            self.port
        )
    }

    /// The server, as the monitor reaches it through the pooler.
    pub fn server_url(&self) -> String {
        format!(
            "postgres://{MONITOR_USER}:{MONITOR_PASSWORD}@127.0.0.1:{}/shop",
            self.port
        )
    }

    /// [`Config::watching`] the server as [`TARGET`], and then the pooler as [`POOLER`], in one cluster.
    pub fn config(&self, server: &Server) -> Config {
        Config::watching(server)
            .with("cluster", "shop")
            .target(POOLER, &self.url())
            .with("cluster", "shop")
    }

    pub fn login(&self, application: &str) -> Login {
        Login {
            application: application.into(),
            ..self.login.clone()
        }
    }

    /// Runs one command on the console, as an administrator.
    pub async fn console(&self, command: &'static str) -> Rows {
        let mut console = PgConnectOptions::new_without_pgpass()
            .host("127.0.0.1")
            .port(self.port())
            .ssl_mode(PgSslMode::Disable)
            .extra_float_digits(None)
            .username(APP_USER)
            .password(APP_PASSWORD)
            .database("pgbouncer")
            .connect()
            .await
            .expect("log in to the console");
        let rows = sqlx::raw_sql(command)
            .fetch_all(&mut console)
            .await
            .expect(command);
        let cells = |row: &PgRow| {
            let cell = |index| {
                row.try_get_unchecked::<Option<String>, _>(index)
                    .unwrap()
                    .unwrap_or_default()
            };
            (0..row.len()).map(cell).collect()
        };
        rows.iter().map(cells).collect()
    }

    /// A client of the pooler. Its id is that of the backend which it got first, so it needs a free one.
    pub async fn session(&self, application: &str) -> Session {
        self.login(application).connect().await
    }
}
