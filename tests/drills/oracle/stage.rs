//! Plays scripts on a server, ends sessions, and says who waits. Nothing here asks dbtriage.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use futures_util::future::join_all;

use super::script::{Actor, PREPARED, Script, TABLES};
use crate::harness::*;

/// Half a second of a processor's time, which no statement on three rows needs.
const SPINNING_MS: f64 = 500.0;

pub type Actors = BTreeSet<Actor>;

/// Who waits after each step, and the error that each statement has ended with. Equal for a true replay.
#[derive(Debug, Default, PartialEq)]
pub struct Course {
    waiting: Vec<Actors>,
    pub errors: BTreeSet<(Actor, String)>,
}

struct Player {
    session: Session,
    /// The operating system's id of a MySQL session's thread.
    thread: Option<String>,
    awaits_answer: bool,
}

pub struct Stage {
    pub server: Server,
    pub course: Course,
    admin: Session,
    stagehand: Session,
    players: BTreeMap<Actor, Player>,
    prepared: Option<Actor>,
}

impl Stage {
    /// Neither a timeout nor a deadlock detector that runs in the background may change a scene under us.
    pub async fn new(kind: Kind) -> Stage {
        let settings = kind.pick(
            ["deadlock_timeout=1h", "autovacuum=off"],
            [
                "innodb-deadlock-detect=OFF",
                "innodb-lock-wait-timeout=3600",
            ],
        );
        let builder = Server::builder(kind);
        let server = builder
            .setting(settings[0])
            .setting(settings[1])
            .start()
            .await;
        let mut stagehand = server.session("stagehand").await;
        for table in TABLES.into_iter().chain(["unused"]) {
            let columns = "id INT PRIMARY KEY, parent INT, total INT";
            stagehand
                .run(&format!("CREATE TABLE {table} ({columns})"))
                .await;
        }
        // MySQL 5.7.20 can crash when an INSERT is killed while it waits for the parent's row.
        if kind != Kind::Mysql57 {
            stagehand
                .run("ALTER TABLE items ADD CONSTRAINT of_order FOREIGN KEY (parent) REFERENCES orders (id)")
                .await;
        }
        if !kind.is_postgres() {
            stagehand.run("SET foreign_key_checks = 0").await;
        }
        Stage {
            admin: server.admin().await,
            course: Course::default(),
            players: BTreeMap::new(),
            prepared: None,
            stagehand,
            server,
        }
    }

    /// Clears the stage, and plays `script` from its start.
    pub async fn play(&mut self, script: &Script) {
        self.end(&self.cast()).await;
        self.restore_tables().await;
        self.course = Course::default();
        let entering = (0..script.actors).map(|_| Player::enter(&self.server));
        self.players = join_all(entering).await.into_iter().enumerate().collect();
        for (actor, sql) in &script.steps {
            let player = self.players.get_mut(actor).unwrap();
            if player.awaits_answer {
                continue;
            }
            if script.prepared == Some(*actor) {
                let is_prepared = player.session.try_run(sql).await.is_ok();
                self.end(&Actors::from([*actor])).await;
                self.prepared = is_prepared.then_some(*actor);
                continue;
            }
            player.session.start(sql);
            player.awaits_answer = true;
            let waiting = self.settle().await;
            self.course.waiting.push(waiting);
        }
    }

    async fn restore_tables(&mut self) {
        if self.server.kind().is_postgres() {
            self.stagehand.run("DROP INDEX IF EXISTS built").await;
        }
        let reads = TABLES.map(|table| format!("SELECT '{table}', id FROM {table}"));
        let rows = self.stagehand.rows(&reads.join(" UNION ALL ")).await;
        for table in TABLES {
            let ids = rows.iter().filter(|row| row[0] == table);
            let ids: BTreeSet<&str> = ids.map(|row| row[1].as_str()).collect();
            if ids != BTreeSet::from(["10", "20", "30"]) {
                // DELETE would leave records behind, which InnoDB locks until they are purged.
                let empty = format!("TRUNCATE {table} {}", self.server.pick("CASCADE", ""));
                let fill =
                    format!("INSERT INTO {table} VALUES (10, 10, 0), (20, 10, 0), (30, 30, 0)");
                self.stagehand.run(&format!("{empty}; {fill}")).await;
            }
        }
    }

    /// Everyone who has not been ended.
    pub fn cast(&self) -> Actors {
        self.players.keys().copied().chain(self.prepared).collect()
    }

    /// Who has this id, as the server or dbtriage spells it.
    pub fn actor(&self, id: &str) -> Option<Actor> {
        if id == "0" || id.starts_with("prepared:") {
            return self.prepared;
        }
        let mut players = self.players.iter();
        players.find_map(|(actor, player)| (player.session.id() == id).then_some(*actor))
    }

    /// Kills sessions and rolls a prepared transaction back. Returns who waits once all that has had its effect.
    pub async fn end(&mut self, actors: &Actors) -> Actors {
        let ended: Vec<Player> = actors
            .iter()
            .filter_map(|actor| self.players.remove(actor))
            .collect();
        let mut ids: Vec<String> = ended
            .iter()
            .map(|player| player.session.id().into())
            .collect();
        let mut pauses = Pauses::until("killed sessions are gone");
        while !ids.is_empty() {
            // Again at every round, since MySQL 5.7 overlooks a KILL that comes between two lock waits.
            for id in &ids {
                let kill = self.server.pick(
                    format!("SELECT pg_terminate_backend({id})"),
                    format!("KILL {id}"),
                );
                // The session may have gone by now.
                let _ = self.admin.try_run(&kill).await;
            }
            pauses.next().await;
            let list = self.server.pick(
                "SELECT pid FROM pg_stat_get_activity(NULL)",
                // SHOW PROCESSLIST drops a killed session before its locks are released.
                "SELECT processlist_id FROM performance_schema.threads",
            );
            let present = self.admin.column(list).await;
            ids.retain(|id| present.contains(id));
        }
        if self
            .prepared
            .take_if(|actor| actors.contains(actor))
            .is_some()
        {
            let rollback = self.server.pick("ROLLBACK PREPARED", "XA ROLLBACK");
            self.stagehand
                .run(&format!("{rollback} '{PREPARED}'"))
                .await;
        }
        self.settle().await
    }

    /// Waits until every statement has either ended or waits for a lock, and returns those that wait.
    pub async fn settle(&mut self) -> Actors {
        let mut pauses = Pauses::until("every statement has ended or waits");
        let mut first_cpu_ms = BTreeMap::new();
        loop {
            for (actor, player) in &mut self.players {
                if player.awaits_answer && !player.session.is_running() {
                    player.awaits_answer = false;
                    let error = player.session.finish().await.err();
                    self.course
                        .errors
                        .extend(error.map(|error| (*actor, error.code)));
                }
            }
            let unanswered = || {
                self.players
                    .iter()
                    .filter(|(_, player)| player.awaits_answer)
            };
            if unanswered().next().is_none() {
                return Actors::new();
            }
            let naps = || {
                unanswered()
                    .map(|(_, player)| player.nap())
                    .collect::<Option<Vec<_>>>()
            };
            if pauses.has_begun()
                && let Some(before) = naps()
            {
                let waiting = self.admin.waiting_ids().await;
                if unanswered()
                    .all(|(_, player)| waiting.iter().any(|id| id == player.session.id()))
                    && naps() == Some(before)
                {
                    return unanswered().map(|(actor, _)| *actor).collect();
                }
            }
            // MySQL retries a statement that loses a metadata deadlock as it opens its tables, for ever if
            // need be. Such a scene comes to rest only if we make that statement the victim.
            for (actor, player) in unanswered().filter(|_| pauses.has_begun()) {
                let cpu_ms = player.cpu_ms();
                if cpu_ms - *first_cpu_ms.entry(*actor).or_insert(cpu_ms) > SPINNING_MS {
                    self.admin
                        .run(&format!("KILL QUERY {}", player.session.id()))
                        .await;
                }
            }
            pauses.next().await;
        }
    }

    /// PostgreSQL's own account of who waits for whom.
    pub async fn blocking_pids(&mut self) -> BTreeSet<(Actor, Actor)> {
        let pairs = "SELECT pid, unnest(pg_blocking_pids(pid)) FROM pg_locks WHERE NOT granted";
        let pairs = self.admin.rows(pairs).await;
        pairs
            .iter()
            .filter_map(|pair| self.actor(&pair[0]).zip(self.actor(&pair[1])))
            .collect()
    }
}

impl Player {
    async fn enter(server: &Server) -> Player {
        let mut session = server.session("actor").await;
        let mut thread = None;
        if !server.kind().is_postgres() {
            let own = "SELECT thread_os_id FROM performance_schema.threads WHERE processlist_id";
            thread = Some(session.value(&format!("{own} = {}", session.id())).await);
        }
        Player {
            session,
            thread,
            awaits_answer: false,
        }
    }

    /// The time that a MySQL session's thread has run.
    fn cpu_ms(&self) -> f64 {
        self.thread.as_deref().map_or(0.0, meters::thread_cpu_ms)
    }

    /// Tells one sleep of the session's thread from the next; `None` while it is awake.
    ///
    /// A MySQL session that has been given its lock is shown as waiting until it gets a turn on a processor,
    /// and only the kernel knows better. On PostgreSQL, whoever hands a lock over also updates `pg_locks`.
    fn nap(&self) -> Option<String> {
        let Some(thread) = &self.thread else {
            return Some(String::new());
        };
        let status =
            std::fs::read_to_string(format!("/proc/{thread}/status")).expect("a thread's status");
        let switches = status.lines().filter(|line| line.contains("ctxt_switches"));
        status.contains("State:\tS").then(|| switches.collect())
    }
}

/// Between attempts. Most of these waits are over in a millisecond, which `eventually` would turn into fifty.
struct Pauses {
    what: &'static str,
    began: Option<Instant>,
}

impl Pauses {
    fn until(what: &'static str) -> Pauses {
        Pauses { what, began: None }
    }

    fn has_begun(&self) -> bool {
        self.began.is_some()
    }

    async fn next(&mut self) {
        let waited = self.began.get_or_insert_with(Instant::now).elapsed();
        assert!(waited < PATIENCE, "waited in vain until {}", self.what);
        tokio::time::sleep(waited.clamp(Duration::from_millis(1), Duration::from_millis(50))).await;
    }
}
