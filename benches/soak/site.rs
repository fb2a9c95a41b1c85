//! A server under steady load, its replica, and the proxy in front of it.

use std::time::Duration;

use crate::harness::*;

const SYSBENCH_SIZES: [&str; 2] = ["--tables=2", "--table-size=20000"];
/// An event that began just before the end may take this long.
const OVERTIME: Duration = Duration::from_secs(600);

pub struct Site {
    load: Option<Load>,
    load_duration: Duration,
    pub proxy: Proxy,
    pub replica: Replica,
    pub server: Server,
}

enum Load {
    Pgbench(Pgbench),
    Sysbench(Sysbench),
}

impl Site {
    pub async fn start(kind: Kind, duration: Duration) -> Site {
        let memory = kind.pick("shared_buffers=128MB", "innodb-buffer-pool-size=128M");
        // So that the replica can follow on after a crash.
        let durability = kind.pick("wal_keep_size=256MB", "innodb-flush-log-at-trx-commit=2");
        let patient =
            Replica::builder().setting(kind.pick("max_standby_streaming_delay=-1", "read-only=ON"));
        let Pair {
            replica,
            primary: server,
        } = Pair::of(
            Server::builder(kind).setting(memory).setting(durability),
            patient,
        )
        .await;
        server.create_orders().await;
        server.create_user("clerk").await;
        if kind.is_postgres() {
            server.run("CREATE EXTENSION pg_stat_statements").await;
            Pgbench::prepare(&server, &["--scale=2"]);
        } else {
            Sysbench::prepare(&server, &SYSBENCH_SIZES);
        }
        let mut site = Site {
            load: None,
            load_duration: duration + OVERTIME,
            proxy: Proxy::start(&server).await,
            replica,
            server,
        };
        site.start_load();
        site
    }

    /// Its target's name.
    pub fn name(&self) -> &'static str {
        self.server.kind().name()
    }

    pub fn replica_name(&self) -> &'static str {
        self.server.pick("postgres_replica", "mysql_replica")
    }

    /// Adds the server, at `url`, and its replica. The two sizes are lowered, since their defaults take gigabytes to reach.
    pub fn add_to(&self, config: Config, url: &str) -> Config {
        (config
            .threshold("retained_wal_bytes", 64 << 20)
            .threshold("temp_file_bytes", 4 << 20)
            .target(self.name(), url)
            .with("cluster", self.name()))
        .target(self.replica_name(), &self.replica.url())
        .with("cluster", self.name())
    }

    /// A dump, and on PostgreSQL a base backup, which lasts for a while.
    pub async fn back_up(&self) {
        let folder = Folder::new("backup");
        let mut dump = self.server.dump();
        dump.args(self.server.pick(None, Some("--single-transaction")));
        dump.arg(self.server.pick("--file", "--result-file"))
            .arg(folder.join("dump.sql"))
            .arg("shop");
        let base_backup = self.server.kind().is_postgres().then(|| {
            let mut command = self.server.base_backup();
            command
                .args([
                    "--checkpoint=fast",
                    "--no-sync",
                    "--max-rate=2M",
                    "--pgdata",
                ])
                .arg(folder.join("data"));
            command
        });
        for mut command in [dump].into_iter().chain(base_backup) {
            tokio::task::spawn_blocking(move || run_to_end(&mut command))
                .await
                .expect("a backup");
        }
    }

    /// A table that most of the load's transactions need.
    pub fn busy_table(&self) -> &'static str {
        self.server.pick("pgbench_accounts", "sbtest1")
    }

    /// At a fixed rate, so that a slow machine is not a sick one.
    pub fn start_load(&mut self) {
        let time = format!("--time={}", self.load_duration.as_secs());
        self.load = Some(if self.server.kind().is_postgres() {
            let arguments = ["--client=8", "--rate=50", &time];
            Load::Pgbench(Pgbench::start_builtin(&self.server, &arguments))
        } else {
            let [tables, rows] = SYSBENCH_SIZES;
            let arguments = [tables, rows, "--threads=8", "--rate=20", &time];
            Load::Sysbench(Sysbench::start(&self.server, &arguments))
        });
    }

    pub fn assert_loaded(&mut self) {
        let process = match self.load.as_mut().expect("a load") {
            Load::Pgbench(load) => &mut load.process,
            Load::Sysbench(load) => &mut load.process,
        };
        assert_eq!(process.exit_status(), None, "the load has ended");
    }
}
