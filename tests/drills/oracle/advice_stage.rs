//! Plays a random scene with one more party that is not an ordinary client, and holds each action to its `effect`.
//! Nothing here asks dbtriage.

use std::time::{Duration, Instant};

use dbtriage::report::{Action, ActionKind};
use fastrand::Rng;

use super::script::{PREPARED, Script, TABLES};
use crate::advice::create_big;
use crate::harness::*;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Extra {
    Applier,
    StalledCommit,
    Rollback,
    IndexBuild,
    Backup,
}

struct Player {
    target: &'static str,
    session: Session,
    has_started: bool,
}

pub struct Stage {
    pub pair: Pair,
    kind: Kind,
    /// On the primary, and on the replica.
    operators: [Session; 2],
    players: Vec<Player>,
    extra: Extra,
    /// The players who were promised a rollback.
    rolled_back: Vec<usize>,
}

impl Stage {
    pub async fn new(kind: Kind) -> Stage {
        let (mut primary, mut replica) = (Server::builder(kind), Replica::builder());
        if kind.is_postgres() {
            // Only a session that asks for it waits for the missing standby.
            primary = primary
                .setting("synchronous_standby_names=gone")
                .setting("synchronous_commit=local");
            replica = replica.setting("max_standby_streaming_delay=-1");
        } else if !kind.is_mariadb() {
            primary = primary.setting("plugin-load-add=semisync_source.so");
        }
        let pair = Pair::of(primary, replica).await;
        for table in TABLES.into_iter().chain(["unused", "marks"]) {
            pair.primary
                .run(&format!(
                    "CREATE TABLE {table} (id INT PRIMARY KEY, parent INT, total INT)"
                ))
                .await;
        }
        create_big(&pair.primary, 14).await;
        pair.until_caught_up().await;
        let operators = [
            pair.primary.session("operator").await,
            pair.replica.session("operator").await,
        ];
        let mut stage = Stage {
            pair,
            kind,
            operators,
            players: Vec::new(),
            extra: Extra::Applier,
            rolled_back: Vec::new(),
        };
        stage.clear().await;
        stage
    }

    fn operator(&mut self, target: &str) -> &mut Session {
        &mut self.operators[usize::from(target == REPLICA)]
    }

    async fn enter(&mut self, target: &'static str, application: &str) -> usize {
        let server: &Server = if target == PRIMARY {
            &self.pair.primary
        } else {
            &self.pair.replica
        };
        let session = server.session(application).await;
        self.players.push(Player {
            target,
            session,
            has_started: false,
        });
        self.players.len() - 1
    }

    /// A player who is waiting misses the step. A transaction on the primary leaves a mark if it commits.
    async fn step(&mut self, player: usize, sql: &str) {
        let Player {
            target,
            session,
            has_started,
        } = &mut self.players[player];
        if *has_started {
            return;
        }
        let mark = format!("BEGIN; INSERT INTO marks (id) VALUES ({player}); ");
        let sql = if *target == PRIMARY {
            sql.replacen("BEGIN; ", &mark, 1)
        } else {
            sql.to_owned()
        };
        println!("  {player} ({} on {target}): {sql}", session.id());
        session.start(&sql);
        *has_started = true;
        self.settle().await;
    }

    pub async fn play(&mut self, seed: u64) -> Extra {
        use Extra::*;
        self.extra = [Applier, StalledCommit, Rollback, IndexBuild, Backup][seed as usize % 5];
        println!("{}, seed {seed}: {:?}", self.kind.name(), self.extra);
        let mut rng = Rng::with_seed(!seed);
        if self.extra == Applier {
            self.play_on_the_replica(&mut rng).await;
            return Applier;
        }
        let script = Script::new(self.kind, seed);
        // Of different applications, or those that wait for an advisory lock would be a leader election.
        for letter in ('a'..).take(script.actors) {
            self.enter(PRIMARY, &format!("actor {letter}")).await;
        }
        let name = if self.extra == Backup {
            self.kind.pick("pg_dump", "mysqldump")
        } else {
            "extra"
        };
        let extra = self.enter(PRIMARY, name).await;
        let table = TABLES
            .into_iter()
            .max_by_key(|table| script.to_string().matches(table).count())
            .unwrap();
        let write = format!("UPDATE {table} SET total = 9 WHERE id = 10");
        let sql = match self.extra {
            StalledCommit => format!(
                "{}BEGIN; {write}; COMMIT",
                self.kind.pick("SET synchronous_commit = on; ", "")
            ),
            Rollback => format!("BEGIN; UPDATE big SET n = n + 1; {write}"),
            IndexBuild => self.kind.pick(
                format!("CREATE INDEX CONCURRENTLY built ON {table} (total)"),
                format!("ALTER TABLE {table} ENGINE = InnoDB"),
            ),
            _ => format!("START TRANSACTION; SELECT * FROM {table}"),
        };
        let entrance = if self.extra == IndexBuild {
            rng.usize(..script.steps.len())
        } else {
            0
        };
        for (position, (actor, step)) in script.steps.iter().enumerate() {
            if position == entrance {
                if self.extra == StalledCommit {
                    self.set_semi_sync("ON").await;
                }
                self.step(extra, &sql).await;
            }
            if script.prepared != Some(*actor) {
                self.step(*actor, step).await;
            }
            // Finishing it would be a commit, and would stall too.
            else if self.extra != StalledCommit {
                self.step(*actor, step).await;
                let id = self.players[*actor].session.id().to_owned();
                self.pair.primary.end(&id).await;
            }
        }
        self.extra
    }

    /// Readers come before and after a change that arrives from the primary.
    async fn play_on_the_replica(&mut self, rng: &mut Rng) {
        let reads: &[&str] = self.kind.pick(
            &[
                "BEGIN; SELECT * FROM {}",
                "SELECT * FROM {}",
                "BEGIN; SELECT pg_advisory_xact_lock(1); SELECT * FROM {}",
            ],
            &[
                "BEGIN; SELECT * FROM {}",
                "SELECT * FROM {}",
                "LOCK TABLES {} READ",
                "BEGIN; SELECT * FROM {} LOCK IN SHARE MODE",
                "SELECT GET_LOCK('key', 3600); BEGIN; SELECT * FROM {}",
            ],
        );
        let changes: &[&str] = self.kind.pick(
            &[
                "ALTER TABLE orders ALTER total SET DEFAULT 0",
                "BEGIN; LOCK orders",
            ],
            &[
                "ALTER TABLE orders COMMENT 'altered'",
                "ALTER TABLE orders FORCE",
                "UPDATE orders SET total = total + 1",
            ],
        );
        let arrival = rng.usize(..4);
        for position in 0..6 {
            if position == arrival {
                let writer = self.enter(PRIMARY, "migration").await;
                self.step(writer, changes[rng.usize(..changes.len())]).await;
                self.until_applied_or_waiting().await;
            }
            let reader = self.enter(REPLICA, "actor").await;
            let sql = reads[rng.usize(..reads.len())]
                .replace("{}", ["orders", "orders", "stock"][rng.usize(..3)]);
            self.step(reader, &sql).await;
        }
    }

    async fn until_applied_or_waiting(&mut self) {
        self.operator(PRIMARY)
            .run("INSERT INTO marks (id) VALUES (100)")
            .await;
        eventually("the change to arrive", async || {
            let replica = self.operator(REPLICA);
            let has_arrived = replica
                .value("SELECT count(*) FROM marks WHERE id = 100")
                .await
                == "1";
            ensure(
                has_arrived || !replica.waiting_ids().await.is_empty(),
                "nothing",
            )
        })
        .await;
    }

    async fn set_semi_sync(&mut self, state: &str) {
        if !self.kind.is_postgres() {
            let sql = self.kind.spell(&format!("SET GLOBAL rpl_semi_sync_source_timeout = 3600000; SET GLOBAL rpl_semi_sync_source_enabled = {state}"));
            self.operator(PRIMARY).run(&sql).await;
        }
    }

    /// By the servers' own account, appliers included.
    pub async fn waiting(&mut self) -> Vec<(&'static str, String)> {
        let mut waiting = Vec::new();
        for target in [PRIMARY, REPLICA] {
            let ids = self.operator(target).waiting_ids().await;
            waiting.extend(ids.into_iter().map(|id| (target, id)));
        }
        waiting
    }

    async fn committing(&mut self) -> Vec<String> {
        let sql = self.kind.pick("SELECT pid FROM pg_stat_activity WHERE wait_event = 'SyncRep'", "SELECT id FROM information_schema.processlist \
             WHERE state LIKE 'Waiting for semi-sync%' OR state IN ('waiting for handler commit', 'Commit')");
        match self.extra {
            Extra::StalledCommit => self.operator(PRIMARY).column(sql).await,
            _ => Vec::new(),
        }
    }

    pub async fn unsafe_to_end(&mut self) -> Vec<String> {
        let backup = self.players.last().filter(|_| self.extra == Extra::Backup);
        let backup = backup.map(|player| player.session.id().to_owned());
        self.committing().await.into_iter().chain(backup).collect()
    }

    /// Until every statement has ended or waits. MySQL may retry one for ever, so this gives up after a while.
    pub async fn settle(&mut self) {
        let began = Instant::now();
        eventually("the scene to come to rest", async || {
            tokio::time::sleep(Duration::from_millis(5)).await;
            let (waiting, committing) =
                match self.players.iter().any(|one| one.session.is_running()) {
                    true => (self.waiting().await, self.committing().await),
                    false => Default::default(),
                };
            let mut is_at_rest = true;
            for Player {
                target,
                session,
                has_started,
            } in &mut self.players
            {
                if *has_started && !session.is_running() {
                    *has_started = false;
                    let _ = session.finish().await;
                }
                let id = session.id().to_owned();
                is_at_rest &= !*has_started
                    || *target == PRIMARY && committing.contains(&id)
                    || waiting.contains(&(*target, id));
            }
            ensure(
                is_at_rest || began.elapsed() > Duration::from_secs(5),
                waiting,
            )
        })
        .await;
    }

    pub async fn follow(&mut self, action: &Action) {
        let (kind, id) = (self.kind, action.session.clone().unwrap_or_default());
        if action.kind == ActionKind::RollbackPrepared {
            let operator = self.operator(&action.target);
            operator.run(&action.sql).await;
            let left = operator
                .rows(kind.pick("SELECT gid FROM pg_prepared_xacts", "XA RECOVER"))
                .await;
            assert!(left.is_empty(), "{PREPARED} is still prepared");
            return self.rolled_back.push(0);
        }
        let is_it = |one: &Player| one.target == action.target && one.session.id() == id;
        let player = self
            .players
            .iter()
            .position(is_it)
            .unwrap_or_else(|| panic!("aimed outside the scene: {action:#?}"));
        assert!(
            action.target == REPLICA || !self.committing().await.contains(&id),
            "aimed at a commit: {action:#?}"
        );
        if self.extra == Extra::Backup && player + 1 == self.players.len() {
            assert!(
                action
                    .risk
                    .as_ref()
                    .is_some_and(|risk| risk.contains("backup")),
                "{action:#?}"
            );
        }
        let invalid = "SELECT count(*) FROM pg_index WHERE NOT indisvalid";
        let building = format!(
            "SELECT count(*) FROM pg_stat_progress_create_index WHERE pid = {id} AND command LIKE '%CONCURRENTLY' AND index_relid <> 0"
        );
        let operator = self.operator(&action.target);
        if kind.is_postgres()
            && operator.value(invalid).await != "0"
            && operator.value(&building).await != "0"
        {
            assert!(
                action
                    .risk
                    .as_ref()
                    .is_some_and(|risk| risk.contains("invalid index")),
                "{action:#?}"
            );
        }
        operator.run(&action.sql).await;
        if action.kind == ActionKind::Cancel {
            let Player {
                session,
                has_started,
                ..
            } = &mut self.players[player];
            if std::mem::take(has_started) {
                let _ = session.finish().await;
            }
            let answer = session.try_run("SELECT 1").await;
            // PostgreSQL refuses all else in the transaction that the cancel has failed.
            assert!(
                answer
                    .as_ref()
                    .err()
                    .is_none_or(|error| error.code == "25P02"),
                "the session is gone: {answer:?}"
            );
            return;
        }
        assert_eq!(action.kind, ActionKind::Terminate);
        let stands = kind.pick(format!("SELECT pid FROM pg_stat_activity WHERE pid = {id}"), format!("SELECT processlist_id FROM performance_schema.threads WHERE processlist_id = {id} AND {id} NOT IN \
                 (SELECT trx_mysql_thread_id FROM information_schema.innodb_trx WHERE trx_state = 'ROLLING BACK')"));
        eventually("the session to be gone, or rolling back", async || {
            // InnoDB's list is refreshed only after a pause.
            tokio::time::sleep(Duration::from_millis(kind.pick(0, 110))).await;
            let left = self.operator(&action.target).rows(&stands).await;
            ensure(left.is_empty(), left)
        })
        .await;
        if action.target == PRIMARY && action.effect.contains("rolls its transaction back") {
            self.rolled_back.push(player);
        }
    }

    /// The replica answers again, or the backup ends by itself.
    pub async fn lift(&mut self) {
        match self.extra {
            Extra::StalledCommit if self.kind.is_postgres() => {
                let release = "SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'";
                self.operator(PRIMARY).run(release).await;
            }
            Extra::StalledCommit => self.set_semi_sync("OFF").await,
            Extra::Backup => {
                let id = self.players.last().unwrap().session.id().to_owned();
                self.pair.primary.end(&id).await;
            }
            Extra::Applier | Extra::Rollback | Extra::IndexBuild => return,
        }
        eventually("the commits to end", async || {
            let left = self.committing().await;
            ensure(left.is_empty(), left)
        })
        .await;
    }

    /// Ends the scene, checks the promised rollbacks and that replication still runs, and restores the tables.
    pub async fn clear(&mut self) {
        for (target, server) in [
            (PRIMARY, &self.pair.primary),
            (REPLICA, &*self.pair.replica),
        ] {
            let is_playing = |id: &str| {
                self.players
                    .iter()
                    .any(|one| one.target == target && one.session.id() == id)
            };
            server.end_where(is_playing).await;
        }
        self.players.clear();
        let (kind, rolled_back) = (self.kind, std::mem::take(&mut self.rolled_back));
        let operator = self.operator(PRIMARY);
        let _none_is_left = operator
            .try_run(&format!(
                "{} '{PREPARED}'",
                kind.pick("ROLLBACK PREPARED", "XA ROLLBACK")
            ))
            .await;
        let marks = operator.column("SELECT id FROM marks").await;
        assert!(
            rolled_back
                .iter()
                .all(|player| !marks.contains(&player.to_string())),
            "{marks:?} outlive the rollback of {rolled_back:?}"
        );
        if kind.is_postgres() {
            operator.run("DROP INDEX IF EXISTS built").await;
        }
        let refill = |table| {
            format!(
                "DELETE FROM {table}; INSERT INTO {table} VALUES (10, 10, 0), (20, 10, 0), (30, 30, 0); "
            )
        };
        operator
            .run(&format!("{}DELETE FROM marks", TABLES.map(refill).concat()))
            .await;
        self.pair.until_caught_up().await;
    }
}
