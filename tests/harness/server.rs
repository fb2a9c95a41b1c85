//! A database server on a free loopback port, with a database `shop`, a client user and the monitor's user.

use std::path::PathBuf;

use super::{
    Certificates, Engine, Folder, Kind, Login, Port, Process, Rows, Session, ensure, eventually,
    mysql, postgres, template,
};

/// Made by the files in `deploy/grants`.
pub const MONITOR_USER: &str = "dbtriage";
pub const MONITOR_PASSWORD: &str = "monitor-s3cret";
/// The staged clients' user, who may do anything.
pub const APP_USER: &str = "app";
pub const APP_PASSWORD: &str = "app-s3cret";

#[derive(Clone)]
pub struct ServerBuilder {
    pub(super) kind: Kind,
    pub(super) settings: Vec<String>,
    pub(super) stock: bool,
    pub(super) has_binlog: bool,
    environment: Vec<(String, String)>,
    tls: bool,
}

impl ServerBuilder {
    /// A server setting as `name=value`, which overrides the harness's.
    pub fn setting(mut self, setting: &str) -> Self {
        self.settings.push(setting.into());
        self
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.environment.push((name.into(), value.into()));
        self
    }

    /// Leaves off what is off as shipped: `pg_stat_statements` and prepared transactions on PostgreSQL, the
    /// metadata lock instrument on MySQL 5.7, and all of `performance_schema` on MariaDB.
    pub fn stock(mut self) -> Self {
        self.stock = true;
        self
    }

    /// Offers TLS with [`Server::certificates`]. Without this, only MySQL 8+ offers it, with its own certificate.
    pub fn tls(mut self) -> Self {
        self.tls = true;
        self
    }

    /// On MySQL, keeps a binary log, which a [`Replica`](super::Replica) needs.
    pub fn binlog(mut self) -> Self {
        self.has_binlog = true;
        self
    }

    pub async fn start(self) -> Server {
        let kind = self.kind;
        let folder = Folder::new(kind.name());
        template::copy_into(kind, &folder);
        let server = self.start_in(folder).await;

        let mut admin = server.admin().await;
        if !kind.is_postgres() {
            // A replica has been set up like this already.
            admin.run("SET sql_log_bin = 0").await;
        }
        let grants = kind.pick(postgres::GRANTS, mysql::GRANTS);
        admin
            .run(&grants.replace("CHANGE_ME", MONITOR_PASSWORD))
            .await;
        admin
            .run(&kind.pick(postgres::create_app_user(), mysql::create_app_user()))
            .await;
        admin.run("CREATE DATABASE shop").await;
        admin.close().await;
        server
    }

    /// Starts it on the `data` that `folder` holds.
    pub(super) async fn start_in(self, folder: Folder) -> Server {
        let mut server = Server {
            process: None,
            certificates: self.tls.then(|| Certificates::create(&folder)),
            options: self,
            port: Port::free(),
            folder,
        };
        server.start_again().await;
        server
    }
}

pub struct Server {
    process: Option<Process>,
    options: ServerBuilder,
    certificates: Option<Certificates>,
    port: Port,
    folder: Folder,
}

/// Its life.
impl Server {
    /// A private server, which the caller may reconfigure, stop and break.
    pub async fn start(kind: Kind) -> Server {
        Server::builder(kind).start().await
    }

    pub fn builder(kind: Kind) -> ServerBuilder {
        ServerBuilder {
            kind,
            settings: Vec::new(),
            stock: false,
            has_binlog: false,
            environment: Vec::new(),
            tls: false,
        }
    }

    /// A clean shutdown.
    pub async fn stop(&mut self) {
        let mut process = self.process.take().expect("the server runs");
        process.signal(self.pick("INT", "TERM"));
        process.until_exit().await;
    }

    /// A crash: on PostgreSQL an immediate shutdown, since backends outlive a killed postmaster for a while.
    pub async fn kill(&mut self) {
        let mut process = self.process.take().expect("the server runs");
        process.signal(self.pick("QUIT", "KILL"));
        process.until_exit().await;
    }

    /// Starts a stopped or killed server, with the same port and data.
    pub async fn start_again(&mut self) {
        assert!(self.process.is_none(), "the server runs already");
        let mut command = match self.kind().engine() {
            Engine::Postgres => postgres::serve(self, &self.options),
            Engine::Mysql => mysql::serve(self, &self.options),
        };
        command.envs(self.options.environment.iter().cloned());
        let login = self.login("").administrator();
        let process = self
            .process
            .insert(Process::spawn(&mut command, self.folder.join("server.log")));
        let probe = async || login.try_connect().await.map_err(|error| error.message);
        process.until_ready(probe).await.close().await;
    }

    /// Restarts it with further settings, each `name=value`.
    pub async fn restart_with(&mut self, settings: &[&str]) {
        self.stop().await;
        for setting in settings {
            self.keep_setting(setting);
        }
        self.start_again().await;
    }

    /// For every later start.
    pub(super) fn keep_setting(&mut self, setting: &str) {
        self.options.settings.push(setting.into());
    }

    pub(super) fn options(&self) -> &ServerBuilder {
        &self.options
    }

    pub fn process(&self) -> &Process {
        self.process.as_ref().expect("the server runs")
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // SIGKILL would leak PostgreSQL's shared memory segment.
        if self.kind().is_postgres()
            && let Some(process) = &mut self.process
            && process.exit_status().is_none()
        {
            process.signal("QUIT");
            process.signal("CONT");
            while process.exit_status().is_none() {
                std::thread::sleep(std::time::Duration::from_millis(10));
            }
        }
    }
}

/// Where it is.
impl Server {
    pub fn kind(&self) -> Kind {
        self.options.kind
    }

    /// Chooses between two spellings of one thing.
    pub fn pick<T>(&self, postgres: T, mysql: T) -> T {
        self.kind().pick(postgres, mysql)
    }

    pub fn port(&self) -> u16 {
        self.port.number()
    }

    /// Holds the data directory `data`, the socket and the log.
    pub fn folder(&self) -> &Folder {
        &self.folder
    }

    /// The Unix socket as a URL names it: the folder on PostgreSQL (`?host=`), the file on MySQL (`?socket=`).
    pub fn socket(&self) -> PathBuf {
        self.pick(self.folder.path().into(), self.folder.join(mysql::SOCKET))
    }

    pub fn certificates(&self) -> Option<&Certificates> {
        self.certificates.as_ref()
    }

    /// The monitor's URL, password included.
    pub fn url(&self) -> String {
        self.url_as(&format!("{MONITOR_USER}:{MONITOR_PASSWORD}"))
    }

    /// [`Server::url`], for a server with [`ServerBuilder::tls`] whose certificate is to be verified.
    pub fn verified_url(&self) -> String {
        let authority = self
            .certificates()
            .expect("a server with TLS")
            .authority
            .display();
        let url = self.url().replace("127.0.0.1", "localhost");
        format!("{url}?sslmode=verify-full&sslrootcert={authority}")
    }

    /// Lets the monitor's user log in for any number of targets.
    pub async fn lift_monitor_limit(&self) {
        self.run(self.pick(
            "ALTER ROLE dbtriage CONNECTION LIMIT -1",
            "ALTER USER dbtriage WITH MAX_USER_CONNECTIONS 0",
        ))
        .await;
    }

    /// A URL for `user` or `user:password`. On PostgreSQL it names the database `shop`.
    pub fn url_as(&self, credentials: &str) -> String {
        let (scheme, path) = self.pick(("postgres", "/shop"), ("mysql", ""));
        format!("{scheme}://{credentials}@127.0.0.1:{}{path}", self.port)
    }

    /// What dbtriage calls a table that a staged session has made.
    pub fn object(&self, table: &str) -> String {
        format!("{}.{table}", self.pick("public", "shop"))
    }
}

/// Its clients.
impl Server {
    /// The login of [`Server::session`], to be altered.
    pub fn login(&self, application: &str) -> Login {
        Login {
            kind: self.kind(),
            port: self.port(),
            folder: self.folder.path().into(),
            over_socket: false,
            user: APP_USER.into(),
            password: Some(APP_PASSWORD.into()),
            database: Some("shop".into()),
            application: application.into(),
        }
    }

    /// A client of `shop` with that application name.
    pub async fn session(&self, application: &str) -> Session {
        self.login(application).connect().await
    }

    /// A client that logs in as a user from [`Server::create_user`].
    pub async fn session_as(&self, user: &str, application: &str) -> Session {
        Login {
            user: user.into(),
            ..self.login(application)
        }
        .connect()
        .await
    }

    pub async fn admin(&self) -> Session {
        self.login("").administrator().connect().await
    }

    /// Runs `sql` in `shop`, on a connection of its own.
    pub async fn run(&self, sql: &str) -> Rows {
        let mut session = self.session("harness").await;
        let rows = session.rows(sql).await;
        session.close().await;
        rows
    }

    /// An ordinary user with [`APP_PASSWORD`], who may use the tables of `shop`.
    pub async fn create_user(&self, name: &str) {
        self.run(&self.pick(postgres::create_user(name), mysql::create_user(name)))
            .await;
    }

    /// The table `orders (id, total, note)`, with the ids 1 to 10.
    pub async fn create_orders(&self) {
        let rows: Vec<_> = (1..=10).map(|id| format!("({id}, 0, '')")).collect();
        self.run(&format!(
            "CREATE TABLE orders (id INT PRIMARY KEY, total INT, note VARCHAR(200));
             INSERT INTO orders VALUES {}",
            rows.join(", ")
        ))
        .await;
    }

    /// Waits until the server itself says that each of these sessions waits for a lock.
    pub async fn until_waiting(&self, sessions: impl IntoIterator<Item = &Session>) {
        let ids: Vec<_> = sessions.into_iter().map(Session::id).collect();
        self.login("").until_waiting(&ids).await;
    }

    /// Ends a session from the server's side, and waits until it is gone.
    pub async fn end(&self, id: &str) {
        self.end_where(|other| other == id).await;
    }

    /// Ends every client session whose id is `chosen`, and waits until they are gone.
    pub async fn end_where(&self, chosen: impl Fn(&str) -> bool) {
        let mut admin = self.admin().await;
        eventually("sessions to end", async || {
            let mut ids = match self.kind().engine() {
                Engine::Postgres => postgres::session_ids(&mut admin).await,
                Engine::Mysql => mysql::session_ids(&mut admin).await,
            };
            ids.retain(|id| chosen(id));
            for id in &ids {
                let kill = self.pick(
                    format!("SELECT pg_terminate_backend({id})"),
                    format!("KILL {id}"),
                );
                // The session may have gone by itself.
                let _ = admin.try_run(&kill).await;
            }
            ensure(ids.is_empty(), ids)
        })
        .await;
        admin.close().await;
    }
}
