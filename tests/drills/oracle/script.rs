//! Random scenes. A seed and a kind of server always give the same script.

use std::fmt;

use fastrand::Rng;

use crate::harness::Kind;

/// A session, by its place in the script.
pub type Actor = usize;

/// `items` has a foreign key to `orders`. Each holds the ids 10, 20 and 30.
pub const TABLES: [&str; 3] = ["orders", "items", "stock"];

/// The gid or XID of a scene's one prepared transaction.
pub const PREPARED: &str = "scene";

pub struct Script {
    pub actors: usize,
    /// Prepares its transaction in the first step, and leaves.
    pub prepared: Option<Actor>,
    /// An actor that is waiting when its turn comes misses that step.
    pub steps: Vec<(Actor, String)>,
}

impl Script {
    pub fn new(kind: Kind, seed: u64) -> Script {
        let mut rng = Rng::with_seed(seed);
        let mut tables = TABLES;
        rng.shuffle(&mut tables);
        let has_prepared = rng.u8(..8) == 0;
        let mut author = Author {
            kind,
            // Under the global read lock, a prepared transaction could not be ended.
            allows_read_lock: !has_prepared,
            row_percent: [25, 55, 90][rng.usize(..3)],
            tables,
            rng,
        };
        let actors = author.rng.usize(4..=7);
        let prepared = has_prepared.then_some(0);
        let mut steps = Vec::from_iter(prepared.map(|actor| (actor, author.prepared())));

        // Parts begin one after another, and then overlap, so that early actors come to wait for later ones.
        let mut parts = Vec::new();
        let mut waiting_to_begin = steps.len()..actors;
        while !(parts.is_empty() && waiting_to_begin.is_empty()) {
            let mut turn = author.rng.usize(..=parts.len());
            if turn == parts.len() || author.rng.u8(..3) == 0 {
                let Some(actor) = waiting_to_begin.next() else {
                    continue;
                };
                turn = parts.len();
                parts.push((actor, author.part(actor).into_iter()));
            }
            let (actor, part) = &mut parts[turn];
            steps.extend(part.next().map(|sql| (*actor, sql)));
            parts.retain(|(_, part)| part.len() > 0);
        }
        Script {
            actors,
            prepared,
            steps,
        }
    }
}

impl fmt::Display for Script {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut steps = self.steps.iter();
        steps.try_for_each(|(actor, sql)| writeln!(f, "  {actor}: {sql}"))
    }
}

struct Author {
    kind: Kind,
    rng: Rng,
    /// The first is where most of the action is, so that statements meet.
    tables: [&'static str; 3],
    allows_read_lock: bool,
    /// How much of the scene is about rows, which table locks would otherwise keep everyone from reaching.
    row_percent: u8,
}

impl Author {
    /// One of `templates`, with its `{table}`, `{other}` table, `{row}`, `{gap}` and advisory `{key}` filled in.
    fn one_of(&mut self, templates: &[&str]) -> String {
        let rng = &mut self.rng;
        let table = [0, 0, 0, 0, 0, 1, 1, 2][rng.usize(..8)];
        let row = [10, 10, 10, 20, 20, 30][rng.usize(..6)];
        templates[rng.usize(..templates.len())]
            .replace("{table}", self.tables[table])
            .replace("{other}", self.tables[usize::from(table == 0)])
            .replace("{row}", &row.to_string())
            .replace("{gap}", &(row + rng.u8(4..=5)).to_string())
            .replace("{key}", &rng.u8(1..=2).to_string())
    }

    fn is_about_rows(&mut self) -> bool {
        self.rng.u8(..100) < self.row_percent
    }

    /// What one actor runs.
    fn part(&mut self, actor: Actor) -> Vec<String> {
        let kind = self.kind;
        let in_transaction =
            actor == 0 || self.is_about_rows() || self.rng.u8(..4) < kind.pick(3, 1);
        if in_transaction {
            return self.transaction();
        }
        let mut part = Vec::new();
        if self.rng.u8(..3) == 0 {
            part.push(self.one_of(kind.pick(POSTGRES_SESSION_ADVISORY, MYSQL_ADVISORY)));
        }
        part.push(match self.rng.u8(..10) {
            _ if kind.is_postgres() => self.one_of(POSTGRES_ALONE),
            0 if self.allows_read_lock => {
                // On MariaDB a second one waits for the first, and not by way of a lock.
                self.allows_read_lock = !kind.is_mariadb();
                "FLUSH TABLES WITH READ LOCK".into()
            }
            1 if kind.is_mysql_8_or_later() => "LOCK INSTANCE FOR BACKUP".into(),
            0..=5 => self.one_of(MYSQL_TABLES),
            _ => self.one_of(MYSQL_DDL),
        });
        if self.rng.u8(..4) == 0 {
            part.push(self.one_of(kind.pick(POSTGRES_SESSION_ADVISORY, MYSQL_ADVISORY)));
        }
        part
    }

    fn transaction(&mut self) -> Vec<String> {
        let length = self.rng.usize(1..=3);
        let mut part: Vec<_> = (0..length).map(|_| self.statement()).collect();
        if self.kind.is_mariadb() {
            // This gets it an id. MariaDB numbers all read-only transactions 0, and dbtriage can only guess among those.
            part[0].insert_str(0, "SELECT * FROM unused FOR UPDATE; ");
        }
        part[0].insert_str(0, "BEGIN; ");
        if !self.kind.is_postgres() && self.rng.u8(..10) == 0 {
            // It waits under the global read lock.
            part.push("COMMIT".into());
        }
        part
    }

    fn statement(&mut self) -> String {
        let choices = match (self.is_about_rows(), self.rng.u8(..10)) {
            (true, 0..=5) => (ROWS, ROWS),
            (true, _) => (POSTGRES_ROWS, MYSQL_ROWS),
            (false, 0..=2) => (POSTGRES_ADVISORY, MYSQL_ADVISORY),
            (false, 3..=7) => (POSTGRES_TABLES, READ),
            (false, _) => (POSTGRES_DDL, ROWS),
        };
        self.one_of(self.kind.pick(choices.0, choices.1))
    }

    fn prepared(&mut self) -> String {
        let write = self.one_of(&["UPDATE {table} SET total = total + 1 WHERE id = {row}"]);
        if self.kind.is_postgres() {
            let more = self.statement();
            return format!("BEGIN; {write}; {more}; PREPARE TRANSACTION '{PREPARED}'");
        }
        format!("XA START '{PREPARED}'; {write}; XA END '{PREPARED}'; XA PREPARE '{PREPARED}'")
    }
}

type Templates = &'static [&'static str];

const READ: Templates = &["SELECT * FROM {table}"];

const ROWS: Templates = &[
    "UPDATE {table} SET total = total + 1 WHERE id = {row}",
    "UPDATE {table} SET total = total + 1 WHERE id = {row}",
    "SELECT * FROM {table} WHERE id = {row} FOR UPDATE",
    "SELECT * FROM {table} WHERE id >= {row} ORDER BY id FOR UPDATE",
    "SELECT * FROM {table} WHERE id = {gap} FOR UPDATE",
    "INSERT INTO {table} VALUES ({gap}, {row}, 0)",
    "INSERT INTO {table} VALUES ({gap}, {row}, 0)",
    "DELETE FROM {table} WHERE id = {row}",
];

const POSTGRES_ROWS: Templates = &[
    "SELECT * FROM {table} WHERE id = {row} FOR KEY SHARE",
    "SELECT * FROM {table} WHERE id = {row} FOR SHARE",
    "SELECT * FROM {table} WHERE id = {row} FOR SHARE",
    "SELECT * FROM {table} WHERE id = {row} FOR NO KEY UPDATE",
    "INSERT INTO {table} VALUES ({gap}, {row}, 0) ON CONFLICT (id) DO UPDATE SET total = 1",
];

const POSTGRES_TABLES: Templates = &[
    "SELECT * FROM {table}",
    "LOCK {table} IN ACCESS SHARE MODE",
    "LOCK {table} IN ROW SHARE MODE",
    "LOCK {table} IN ROW EXCLUSIVE MODE",
    "LOCK {table} IN SHARE UPDATE EXCLUSIVE MODE",
    "LOCK {table} IN SHARE MODE",
    "LOCK {table} IN SHARE ROW EXCLUSIVE MODE",
    "LOCK {table} IN EXCLUSIVE MODE",
    "LOCK {table} IN ACCESS EXCLUSIVE MODE",
];

const POSTGRES_DDL: Templates = &[
    "ALTER TABLE {table} ADD COLUMN IF NOT EXISTS note text",
    "ALTER TABLE {table} ALTER total SET STATISTICS 50",
    "ALTER TABLE {table} ADD FOREIGN KEY (parent) REFERENCES {other} NOT VALID",
    "CREATE INDEX ON {table} (total)",
    "DROP TABLE {table} CASCADE",
];

const POSTGRES_ALONE: Templates = &[
    "CREATE INDEX CONCURRENTLY IF NOT EXISTS built ON {table} (total)",
    "ALTER TABLE {table} ALTER total SET DEFAULT 0",
    "VACUUM (TRUNCATE false) {table}",
];

const POSTGRES_ADVISORY: Templates = &[
    "SELECT pg_advisory_xact_lock({key})",
    "SELECT pg_advisory_xact_lock_shared({key})",
];

const POSTGRES_SESSION_ADVISORY: Templates = &[
    "SELECT pg_advisory_lock({key})",
    "SELECT pg_advisory_lock_shared({key})",
];

const MYSQL_ROWS: Templates = &[
    "SELECT * FROM {table} WHERE id = {row} LOCK IN SHARE MODE",
    "SELECT * FROM {table} WHERE id = {row} LOCK IN SHARE MODE",
    "SELECT * FROM {table} WHERE id >= {row} LOCK IN SHARE MODE",
    "SELECT * FROM {table} WHERE id = {gap} LOCK IN SHARE MODE",
    "UPDATE LOW_PRIORITY {table} SET total = total + 1 WHERE id = {row}",
    "INSERT INTO {table} VALUES ({gap}, {row}, 0) ON DUPLICATE KEY UPDATE total = 1",
];

const MYSQL_TABLES: Templates = &[
    "LOCK TABLES {table} READ",
    "LOCK TABLES {table} WRITE",
    "LOCK TABLES {table} READ, {other} WRITE",
    "LOCK TABLES {table} WRITE, {other} READ",
    "FLUSH TABLES {table} WITH READ LOCK",
];

/// None of these changes what a later scene finds.
const MYSQL_DDL: Templates = &[
    "ALTER TABLE {table} ALTER total SET DEFAULT 0",
    "ALTER TABLE {table} COMMENT 'altered'",
    "ALTER TABLE {table} FORCE, ALGORITHM = COPY",
    "ALTER TABLE {table} FORCE, LOCK = EXCLUSIVE",
    "RENAME TABLE {table} TO aside, aside TO {table}",
];

const MYSQL_ADVISORY: Templates = &["SELECT GET_LOCK('key {key}', 3600)"];
