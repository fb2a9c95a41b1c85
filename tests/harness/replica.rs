//! A PostgreSQL standby, or a MySQL or MariaDB replica, and a pair of one with its primary.

use std::ops::{Deref, DerefMut};

use super::{
    APP_PASSWORD, Config, Engine, Folder, Kind, Server, ServerBuilder, Session, ensure, eventually,
    programs, run_to_end, unprivileged,
};

/// Whom replicas log in as.
pub const REPLICATION_USER: &str = "replicator";
/// The target names of [`Config::cluster`]. A replica goes by the second on its primary too, unless it is named.
pub const PRIMARY: &str = "primary";
pub const REPLICA: &str = "replica";

/// Two private servers.
pub struct Pair {
    pub replica: Replica,
    pub primary: Server,
}

impl Pair {
    pub async fn start(kind: Kind) -> Pair {
        Pair::of(Server::builder(kind), Replica::builder()).await
    }

    /// See [`ReplicaBuilder::synchronous`].
    pub async fn synchronous(kind: Kind) -> Pair {
        Pair::of(Server::builder(kind), Replica::builder().synchronous()).await
    }

    pub async fn of(primary: ServerBuilder, replica: ReplicaBuilder) -> Pair {
        let primary = primary.binlog();
        if primary.kind.is_postgres() {
            let primary = primary.start().await;
            let replica = replica.follow(&primary).await;
            return Pair { replica, primary };
        }
        // Neither needs the other to start.
        let options = replica.options_beside(&primary);
        let (primary, server) = tokio::join!(primary.start(), options.start());
        let replica = replica.connect(server, &primary).await;
        Pair { replica, primary }
    }

    pub async fn until_caught_up(&self) {
        self.replica.until_caught_up(&self.primary).await;
    }

    /// [`Config::quick`], with both as one [`Config::cluster`].
    pub fn config(&self) -> Config {
        Config::quick().cluster(&self.primary, &self.replica)
    }
}

pub struct ReplicaBuilder {
    name: String,
    settings: Vec<String>,
    has_slot: bool,
    is_synchronous: bool,
    is_writable: bool,
}

impl ReplicaBuilder {
    /// Its `application_name` on PostgreSQL, and its `report_host` on MySQL.
    pub fn name(mut self, name: &str) -> Self {
        self.name = name.into();
        self
    }

    /// A setting as `name=value`, on top of those that it takes over from the primary.
    pub fn setting(mut self, setting: &str) -> Self {
        self.settings.push(setting.into());
        self
    }

    /// On PostgreSQL, streams through a slot of its own name.
    pub fn slot(mut self) -> Self {
        self.has_slot = true;
        self
    }

    /// Commits wait for it, so the primary must be a private server. On MySQL this is semi-sync, which here falls
    /// back to asynchronous only after an hour (`rpl_semi_sync_source_timeout`), or when the primary restarts.
    pub fn synchronous(mut self) -> Self {
        self.is_synchronous = true;
        self
    }

    /// On MySQL, leaves `read_only` off. [`APP_USER`](super::APP_USER) can write either way.
    pub fn writable(mut self) -> Self {
        self.is_writable = true;
        self
    }

    /// Returns once it has caught up. On MySQL the primary needs [`ServerBuilder::binlog`].
    pub async fn follow(self, primary: &Server) -> Replica {
        let options = self.options_beside(primary.options());
        let server = match primary.kind().engine() {
            Engine::Postgres => options.start_in(self.base_backup(primary).await).await,
            Engine::Mysql => options.start().await,
        };
        self.connect(server, primary).await
    }

    fn options_beside(&self, primary: &ServerBuilder) -> ServerBuilder {
        let kind = primary.kind;
        let mut options = primary.clone();
        let mut add = |setting: &str| options.settings.push(setting.into());
        if kind.is_postgres() {
            add("wal_retrieve_retry_interval=500ms");
        } else {
            assert!(primary.has_binlog, "the primary needs a binary log");
            add("relay-log=relay");
            add(&format!("report-host={}", self.name));
            if !self.is_writable {
                add("read-only=ON");
            }
            if self.is_synchronous {
                // MariaDB has semi-sync built in.
                if !kind.is_mariadb() {
                    add(&kind.spell("plugin-load-add=semisync_replica.so"));
                }
                add(&kind.spell("rpl_semi_sync_replica_enabled=ON"));
            }
        }
        options.settings.extend(self.settings.iter().cloned());
        options
    }

    /// A folder whose `data` is a copy of the primary's, set up to stream from it.
    async fn base_backup(&self, primary: &Server) -> Folder {
        let mut admin = primary.admin().await;
        admin
            .run(&format!(
                "SET synchronous_commit = local;
                 DO $$ BEGIN CREATE ROLE {REPLICATION_USER} LOGIN REPLICATION PASSWORD '{APP_PASSWORD}';
                 EXCEPTION WHEN duplicate_object THEN END $$"
            ))
            .await;
        admin.close().await;
        let folder = Folder::new("standby");
        let source = format!(
            "host=127.0.0.1 port={} user={REPLICATION_USER} password={APP_PASSWORD} application_name='{}'",
            primary.port(),
            self.name
        );
        let program = programs::of_server(primary.kind(), "pg_basebackup");
        let mut command = unprivileged(program, &folder);
        command
            .args([
                "--pgdata=data",
                "--write-recovery-conf",
                "--dbname",
                &source,
            ])
            .args(["--checkpoint=fast", "--no-sync", "--no-manifest"]);
        if self.has_slot {
            command.args(["--create-slot", "--slot", &self.name]);
        }
        run_to_end(&mut command);
        folder
    }

    async fn connect(self, server: Server, primary: &Server) -> Replica {
        let kind = primary.kind();
        let mut admin = primary.admin().await;
        if !kind.is_postgres() {
            // Both were set up alike and outside the binary log, so the replica can read that from its start.
            admin
                .run(&format!(
                    "SET sql_log_bin = 0;
                     CREATE USER IF NOT EXISTS {REPLICATION_USER} IDENTIFIED BY '{APP_PASSWORD}';
                     GRANT REPLICATION SLAVE ON *.* TO {REPLICATION_USER}"
                ))
                .await;
        }
        if self.is_synchronous {
            match kind.engine() {
                Engine::Postgres => require_standby(&mut admin, &self.name).await,
                Engine::Mysql => enable_semi_sync(&mut admin).await,
            }
        }
        if !kind.is_postgres() {
            start_replication(&server, primary).await;
        }
        let replica = Replica(server);
        replica.until_caught_up(primary).await;
        if self.is_synchronous {
            let (question, answer) = kind.pick(
                (
                    format!(
                        "SELECT sync_state FROM pg_stat_replication WHERE application_name = '{}'",
                        self.name
                    ),
                    "sync",
                ),
                (
                    kind.spell("SHOW GLOBAL STATUS LIKE 'Rpl_semi_sync_source_status'"),
                    "ON",
                ),
            );
            eventually("the replica to be synchronous", async || {
                let rows = admin.rows(&question).await;
                ensure(rows.iter().flatten().any(|value| value == answer), rows)
            })
            .await;
        }
        admin.close().await;
        replica
    }
}

async fn require_standby(admin: &mut Session, name: &str) {
    let require = format!("ALTER SYSTEM SET synchronous_standby_names = '\"{name}\"'");
    admin.run(&require).await;
    admin.run("SELECT pg_reload_conf()").await;
    // Commits wait only once the checkpointer has read the setting, which it does before its next checkpoint.
    eventually("the reload", async || {
        let names = admin.value("SHOW synchronous_standby_names").await;
        ensure(names.contains(name), names)
    })
    .await;
    admin.run("CHECKPOINT").await;
}

async fn enable_semi_sync(admin: &mut Session) {
    let kind = admin.kind();
    let setting = kind.spell("SHOW VARIABLES LIKE 'rpl_semi_sync_source_enabled'");
    if admin.rows(&setting).await.is_empty() {
        let install = "INSTALL PLUGIN rpl_semi_sync_source SONAME 'semisync_source.so'";
        admin.run(&kind.spell(install)).await;
    }
    let enable = "SET GLOBAL rpl_semi_sync_source_timeout = 3600000, GLOBAL rpl_semi_sync_source_enabled = ON";
    admin.run(&kind.spell(enable)).await;
}

async fn start_replication(replica: &Server, primary: &Server) {
    let kind = replica.kind();
    let (change, since_8) = match kind.is_mysql_8_or_later() {
        true => (
            "CHANGE REPLICATION SOURCE",
            ", GET_SOURCE_PUBLIC_KEY = 1, SOURCE_RETRY_COUNT = 3600",
        ),
        false => ("CHANGE MASTER", ""),
    };
    let statements = kind.spell(&format!(
        "{change} TO SOURCE_HOST = '127.0.0.1', SOURCE_PORT = {}, SOURCE_USER = '{REPLICATION_USER}',
         SOURCE_PASSWORD = '{APP_PASSWORD}', SOURCE_CONNECT_RETRY = 1{since_8}; START REPLICA",
        primary.port()
    ));
    replica.run(&statements).await;
}

/// A [`Server`] in all else: [`Server::stop`] and [`Server::start_again`] take it away and bring it back.
pub struct Replica(Server);

impl Replica {
    /// Asynchronous and read-only, with no slot.
    pub fn builder() -> ReplicaBuilder {
        ReplicaBuilder {
            name: REPLICA.into(),
            settings: Vec::new(),
            has_slot: false,
            is_synchronous: false,
            is_writable: false,
        }
    }

    /// Waits until it is connected, and has applied all that `primary` has committed so far. So this also proves that
    /// replication still runs.
    pub async fn until_caught_up(&self, primary: &Server) {
        let kind = self.kind();
        let mut admin = primary.admin().await;
        let has_applied = match kind.engine() {
            Engine::Postgres => format!(
                "SELECT (pg_last_wal_replay_lsn() >= '{}' AND NOT pg_is_wal_replay_paused())::int
                 FROM pg_stat_wal_receiver WHERE status = 'streaming'",
                admin.value("SELECT pg_current_wal_lsn()").await
            ),
            Engine::Mysql => {
                let logs = admin.rows("SHOW BINARY LOGS").await;
                let latest = logs.last().expect("a binary log");
                let (file, bytes) = (&latest[0], &latest[1]);
                kind.spell(&format!(
                    "SELECT SOURCE_POS_WAIT('{file}', {bytes}, 1) >= 0"
                ))
            }
        };
        admin.close().await;

        let mut admin = self.admin().await;
        let status = kind.pick(
            "SELECT status, written_lsn, pg_last_wal_replay_lsn() FROM pg_stat_wal_receiver".into(),
            kind.spell("SHOW REPLICA STATUS"),
        );
        eventually("the replica to catch up", async || {
            let has_applied = admin.column(&has_applied).await == ["1"];
            let status = admin.rows(&status).await.concat();
            // Replica_IO_Running and Replica_SQL_Running.
            let runs =
                kind.is_postgres() || status.get(10..12).is_some_and(|both| both == ["Yes"; 2]);
            ensure(has_applied && runs, status.join(" | "))
        })
        .await;
        admin.close().await;
    }

    /// Makes it a primary, for good. The old one is not told.
    pub async fn promote(self) -> Server {
        let Replica(mut server) = self;
        let kind = server.kind();
        if kind.is_postgres() {
            assert_eq!(server.run("SELECT pg_promote()").await, [["t"]]);
        } else {
            let promote = "STOP REPLICA; RESET REPLICA ALL; SET GLOBAL read_only = OFF";
            server.run(&kind.spell(promote)).await;
            server.keep_setting("read-only=OFF");
        }
        server
    }
}

impl Deref for Replica {
    type Target = Server;

    fn deref(&self) -> &Server {
        &self.0
    }
}

impl DerefMut for Replica {
    fn deref_mut(&mut self) -> &mut Server {
        &mut self.0
    }
}

impl Server {
    /// Waits until the server itself says that this session's commit waits for a synchronous replica.
    pub async fn until_awaiting_replica(&self, session: &Session) {
        let id = session.id();
        let ask = self.pick(
            format!("SELECT wait_event FROM pg_stat_activity WHERE pid = {id}"),
            format!("SELECT state FROM information_schema.processlist WHERE id = {id}"),
        );
        let mut admin = self.admin().await;
        eventually("a commit to wait for a replica", async || {
            let state = admin.value(&ask).await;
            ensure(state.contains(self.pick("SyncRep", "semi-sync ACK")), state)
        })
        .await;
        admin.close().await;
    }
}
