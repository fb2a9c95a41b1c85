//! What is done to a server or to the way there, and what dbtriage must then say.

use std::time::{Duration, Instant};

use serde_json::Value;

use crate::harness::*;
use crate::site::Site;

/// `Err` says what dbtriage failed to see.
type Verdict = Result<(), String>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::EnumIter)]
pub enum Event {
    PileUp,
    BusyTableLocked,
    RowQueue,
    AdvisoryQueue,
    IdleTransaction,
    Deadlock,
    FullServer,
    ReplayBlocked,
    /// Paused on PostgreSQL, stopped on MySQL.
    ReplayHalted,
    /// An abandoned slot on PostgreSQL, a duplicate key on MySQL.
    SlotOrApplyError,
    /// The replica loses its connection, and its login is refused.
    LinkCut,
    TempSpill,
    IdsRunningOut,
    Wraparound,
    InvalidIndex,
    Restart,
    Crash,
    Stall,
    Freeze,
    Cut,
}

const LAG: &str = "replication_lag";
const BROKEN: &str = "replication_broken";
/// More than the load alone reaches in a run.
pub const WRAPAROUND_AGE: i64 = 150_000;
const HOLD_ROW: &str = "BEGIN; UPDATE orders SET total = 1 WHERE id = 1";
const WANT_ROW: &str = "UPDATE orders SET total = 2 WHERE id = 1";

impl Event {
    pub fn can_befall(self, kind: Kind) -> bool {
        kind.is_postgres() || !matches!(self, Event::Wraparound | Event::InvalidIndex)
    }

    /// Leaves the site as it was, whatever the verdict.
    pub async fn stage(
        self,
        site: &mut Site,
        daemon: &Daemon,
        random: &mut fastrand::Rng,
    ) -> Verdict {
        let target = Target {
            daemon,
            name: site.name(),
        };
        let server = &site.server;
        let (replica, on_replica) = (
            &site.replica,
            Target {
                daemon,
                name: site.replica_name(),
            },
        );
        let waiters = random.usize(1..12);
        let after_bytes = random.usize(1..600);
        match self {
            Event::PileUp => {
                let mut scene = PileUp::stage(server, waiters).await;
                let found = target.blames("metadata_lock_queue", &scene.holder).await;
                scene.release().await;
                server.run("ALTER TABLE orders DROP coupon").await;
                found.and(target.closes("metadata_lock_queue").await)
            }
            Event::BusyTableLocked => {
                let table = site.busy_table();
                let lock = server.pick(
                    format!("BEGIN; LOCK TABLE {table}"),
                    format!("LOCK TABLES {table} WRITE"),
                );
                target
                    .queue(server, "metadata_lock_queue", &lock, "", 0)
                    .await
            }
            Event::RowQueue => {
                target
                    .queue(server, "row_lock_queue", HOLD_ROW, WANT_ROW, waiters)
                    .await
            }
            Event::AdvisoryQueue => {
                let (hold, want) = server.pick(
                    (
                        "SELECT pg_advisory_lock(7)",
                        "SELECT pg_advisory_xact_lock(7)",
                    ),
                    (
                        "DO GET_LOCK('7', 600)",
                        "DO GET_LOCK('7', 600), RELEASE_LOCK('7')",
                    ),
                );
                target
                    .queue(server, "advisory_lock_queue", hold, want, waiters)
                    .await
            }
            Event::IdleTransaction => {
                target
                    .queue(server, "idle_in_transaction", HOLD_ROW, "", 0)
                    .await
            }
            Event::Deadlock => target.deadlock(server).await,
            Event::FullServer => target.full_server(server).await,
            Event::ReplayBlocked => {
                replica.until_caught_up(server).await;
                let mut report = replica.session("report").await;
                report.run("BEGIN; SELECT * FROM orders").await;
                server
                    .run("ALTER TABLE orders ALTER total SET DEFAULT 1")
                    .await;
                let found = on_replica.blames(LAG, &report).await;
                report.close().await;
                found.and(on_replica.closes(LAG).await)
            }
            Event::ReplayHalted => {
                let (halt, resume, kind, cause) = server.pick(
                    (
                        "SELECT pg_wal_replay_pause()",
                        "SELECT pg_wal_replay_resume()",
                        LAG,
                        "paused",
                    ),
                    (
                        "STOP REPLICA SQL_THREAD",
                        "START REPLICA",
                        BROKEN,
                        "stopped",
                    ),
                );
                replica.run(halt).await;
                let found = on_replica.finds(kind, cause).await;
                replica.run(resume).await;
                found.and(on_replica.closes(kind).await)
            }
            Event::SlotOrApplyError if server.kind().is_postgres() => {
                server
                    .run("SELECT pg_create_physical_replication_slot('retired', true)")
                    .await;
                server.run("SELECT pg_logical_emit_message(true, '', repeat('x', 1 << 20)) FROM generate_series(1, 70)").await;
                let found = target.finds("wal_retained", "replication_slot").await;
                server
                    .run("SELECT pg_drop_replication_slot('retired')")
                    .await;
                found.and(target.closes("wal_retained").await)
            }
            Event::SlotOrApplyError => {
                let (insert, delete) = (
                    "INSERT INTO orders (id) VALUES (99)",
                    "DELETE FROM orders WHERE id = 99",
                );
                replica.until_caught_up(server).await;
                replica.run(insert).await;
                server.run(&format!("{insert}; {delete}")).await;
                let found = on_replica.finds(BROKEN, "apply_error").await;
                replica.run(&format!("{delete}; START REPLICA")).await;
                found.and(on_replica.closes(BROKEN).await)
            }
            Event::LinkCut => {
                let set_login = async |postgres: &str, mysql: &str| {
                    let sql = server.pick(
                        format!("ALTER ROLE {REPLICATION_USER} {postgres}"),
                        format!(
                            "SET sql_log_bin = 0; ALTER USER {REPLICATION_USER} ACCOUNT {mysql}"
                        ),
                    );
                    server.run(&sql).await;
                };
                replica.until_caught_up(server).await;
                set_login("NOLOGIN", "LOCK").await;
                if server.kind().is_postgres() {
                    server
                        .run("SELECT pg_terminate_backend(pid) FROM pg_stat_replication")
                        .await;
                } else {
                    replica.run("STOP REPLICA IO_THREAD; START REPLICA").await;
                }
                let found = on_replica.finds(BROKEN, "disconnected").await;
                set_login("LOGIN", "UNLOCK").await;
                found.and(on_replica.closes(BROKEN).await)
            }
            Event::TempSpill => {
                let mut report = server.session("report").await;
                report.start(server.pick(
                    "SELECT pg_sleep(90) FROM (SELECT repeat(n::text, 50) FROM generate_series(1, 600000) n ORDER BY 1 OFFSET 0) AS sorted",
                    "SET internal_tmp_mem_storage_engine = MEMORY, tmp_table_size = 1024;
                     SELECT SLEEP(90), pad FROM (SELECT DISTINCT LPAD(a.id * 100 + b.id, 250, 'x') AS pad
                                                 FROM sbtest1 a, orders b LIMIT 40000) AS padded",
                ));
                let found = target.blames("temp_spill", &report).await;
                server.end(report.id()).await;
                found.and(target.closes("temp_spill").await)
            }
            Event::IdsRunningOut => {
                const KIND: &str = "ids_running_out";
                let create = server.pick(
                    format!("CREATE TABLE tickets (id serial); SELECT setval('tickets_id_seq', 2000000000); GRANT SELECT ON tickets_id_seq TO {MONITOR_USER}"),
                    "CREATE TABLE tickets (id INT AUTO_INCREMENT PRIMARY KEY); INSERT INTO tickets VALUES (2000000000)".to_owned(),
                );
                server.run(&create).await;
                let found = target.names(KIND, "tickets").await;
                server.run("DROP TABLE tickets").await;
                found.and(target.closes(KIND).await)
            }
            Event::InvalidIndex => {
                const KIND: &str = "invalid_index";
                let mut migration = server.session("migration").await;
                migration
                    .start("CREATE UNIQUE INDEX CONCURRENTLY one_each ON orders ((id / 1000))");
                migration.finish().await.expect_err("a duplicate key");
                let found = target.names(KIND, "one_each").await;
                server.run("DROP INDEX one_each").await;
                found.and(target.closes(KIND).await)
            }
            Event::Wraparound => target.wraparound(server).await,
            Event::Restart | Event::Crash => {
                if self == Event::Restart {
                    site.server.stop().await;
                } else {
                    site.server.kill().await;
                }
                let found = target.is_up(false).await;
                site.server.start_again().await;
                site.start_load();
                found.and(target.is_up(true).await)
            }
            Event::Stall => target.outage(&site.proxy, Fault::Stall).await,
            Event::Freeze => {
                target
                    .outage(&site.proxy, Fault::Freeze { after_bytes })
                    .await
            }
            Event::Cut => target.outage(&site.proxy, Fault::Cut { after_bytes }).await,
        }
    }
}

/// One target, as the daemon tells of it.
#[derive(Clone, Copy)]
struct Target<'a> {
    daemon: &'a Daemon,
    name: &'static str,
}

/// Events.
impl Target<'_> {
    async fn queue(
        self,
        server: &Server,
        kind: &str,
        hold: &str,
        want: &str,
        count: usize,
    ) -> Verdict {
        let mut holder = server.session("checkout").await;
        holder.run(hold).await;
        let mut waiters = Vec::new();
        for _ in 0..count {
            let mut waiter = server.session("storefront").await;
            waiter.start(want);
            waiters.push(waiter);
        }
        let found = self.blames(kind, &holder).await;
        holder.close().await;
        for mut waiter in waiters {
            // After a miss, InnoDB's own time limit has ended the wait.
            let _ = waiter.finish().await;
            waiter.close().await;
        }
        found.and(self.closes(kind).await)
    }

    async fn deadlock(self, server: &Server) -> Verdict {
        const OTHER_ROW: &str = "UPDATE orders SET total = 1 WHERE id = 2";
        let before = self.value("deadlocks_total").await;
        let mut first = server.session("checkout").await;
        let mut second = server.session("billing").await;
        first.run(HOLD_ROW).await;
        second.run(&format!("BEGIN; {OTHER_ROW}")).await;
        first.start_blocked(OTHER_ROW).await;
        second.start(WANT_ROW);
        let (one, other) = tokio::join!(first.finish(), second.finish());
        assert_ne!(one.is_ok(), other.is_ok());
        let party = first.id().to_owned();
        first.close().await;
        second.close().await;

        until("a higher count", async || {
            self.value("deadlocks_total").await > before
        })
        .await?;
        // PostgreSQL only counts them.
        let names_it = |finding: &Value| {
            server.kind().is_postgres() || culprit_ids(finding).contains(&&*party)
        };
        until("deadlock", async || {
            self.findings("deadlock").await.iter().any(names_it)
        })
        .await
    }

    async fn full_server(self, server: &Server) -> Verdict {
        const KIND: &str = "connections_exhausted";
        let login = Login {
            user: "clerk".into(),
            ..server.login("hoarder")
        };
        let mut hoard = Vec::new();
        while let Ok(session) = login.try_connect().await {
            hoard.push(session);
        }
        let names_it = |finding: &Value| finding["culprits"][0]["application"] == "hoarder";
        let found = until(KIND, async || {
            self.findings(KIND).await.iter().any(names_it)
        })
        .await;
        for session in hoard {
            session.close().await;
        }
        found.and(self.closes(KIND).await)
    }

    async fn wraparound(self, server: &Server) -> Verdict {
        const KIND: &str = "wraparound";
        let mut holder = server.session("export").await;
        holder.run("BEGIN; SELECT txid_current()").await;
        let burn = format!(
            "DO $$ BEGIN FOR n IN 1..{WRAPAROUND_AGE} LOOP PERFORM txid_current(); COMMIT; END LOOP; END $$"
        );
        server.run(&burn).await;
        let found = self.blames(KIND, &holder).await;
        holder.close().await;
        // Autovacuum would not reach it at so low an age.
        server
            .run("ALTER DATABASE template0 ALLOW_CONNECTIONS true")
            .await;
        for database in server.run("SELECT datname FROM pg_database").await.concat() {
            let mut login = server.login("").administrator();
            login.database = Some(database);
            login.connect().await.run("VACUUM FREEZE").await;
        }
        server
            .run("ALTER DATABASE template0 ALLOW_CONNECTIONS false")
            .await;
        found.and(self.closes(KIND).await)
    }

    async fn outage(self, proxy: &Proxy, fault: Fault) -> Verdict {
        proxy.inflict(fault);
        let found = self.is_up(false).await;
        proxy.heal();
        found.and(self.is_up(true).await)
    }
}

/// What the daemon says.
impl Target<'_> {
    async fn findings(self, kind: &str) -> Vec<Value> {
        let mut findings = self.daemon.findings_of(kind).await;
        findings.retain(|finding| finding["target"] == self.name);
        findings
    }

    async fn value(self, metric: &str) -> Option<f64> {
        let metrics = self.daemon.metrics().await;
        metrics.value(metric, &[("target", self.name)])
    }

    async fn blames(self, kind: &str, culprit: &Session) -> Verdict {
        let names_it = |finding: &Value| finding["culprits"][0]["id"] == culprit.id();
        until(kind, async || {
            self.findings(kind).await.iter().any(names_it)
        })
        .await
    }

    async fn names(self, kind: &str, object: &str) -> Verdict {
        let names_it = |finding: &Value| finding["object"].to_string().contains(object);
        until(kind, async || {
            self.findings(kind).await.iter().any(names_it)
        })
        .await
    }

    async fn finds(self, kind: &str, cause: &str) -> Verdict {
        until(cause, async || {
            self.findings(kind)
                .await
                .iter()
                .any(|finding| finding["cause"] == cause)
        })
        .await
    }

    async fn closes(self, kind: &str) -> Verdict {
        until("the finding's end", async || {
            self.findings(kind).await.is_empty()
        })
        .await
    }

    async fn is_up(self, is_up: bool) -> Verdict {
        let up = f64::from(is_up);
        until(&format!("up {up}"), async || {
            self.value("up").await == Some(up)
        })
        .await
    }
}

/// Unlike the harness's waits, this lets the run go on after a miss.
async fn until(what: &str, mut holds: impl AsyncFnMut() -> bool) -> Verdict {
    let began = Instant::now();
    while !holds().await {
        if began.elapsed() > PATIENCE {
            return Err(format!("missed {what}"));
        }
        tokio::time::sleep(Duration::from_millis(300)).await;
    }
    Ok(())
}
