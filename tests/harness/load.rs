//! A server's worst minutes, for drills and, at full size, for benchmarks.

use tokio::task::JoinSet;

use super::{Server, Session};

/// Clients that run a statement again and again, whether or not it fails, until this is dropped.
pub struct Repeaters {
    idle: Vec<Session>,
    running: JoinSet<()>,
}

impl Repeaters {
    /// Each has run `set_up`.
    pub async fn connect(server: &Server, count: usize, set_up: &str) -> Repeaters {
        let mut idle = Vec::new();
        for _ in 0..count {
            let mut session = server.session("storefront").await;
            session.run(set_up).await;
            idle.push(session);
        }
        Repeaters {
            idle,
            running: JoinSet::new(),
        }
    }

    /// `sql` gives each one's statement, by its number.
    pub fn start(&mut self, sql: impl Fn(usize) -> String) {
        for (number, mut session) in self.idle.drain(..).enumerate() {
            let sql = sql(number);
            self.running.spawn(async move {
                // An error without a code is a lost connection.
                while !session
                    .try_run(&sql)
                    .await
                    .is_err_and(|error| error.code.is_empty())
                {}
            });
        }
    }
}

/// Readers whose open transactions have each locked every one of that many partitions, or on MySQL tables.
pub async fn hold_many_locks(server: &Server, readers: usize, tables: usize) -> Vec<Session> {
    let mut builder = server.session("migration").await;
    let create = |n| {
        server.pick(
            format!("CREATE TABLE t{n} PARTITION OF events FOR VALUES IN ({n})"),
            format!("CREATE TABLE t{n} (a INT)"),
        )
    };
    if server.kind().is_postgres() {
        builder
            .run("CREATE TABLE events (a INT) PARTITION BY LIST (a)")
            .await;
    }
    for batch in Vec::from_iter((0..tables).map(create)).chunks(100) {
        builder.run(&batch.join(";")).await;
    }
    builder.close().await;
    let reads = Vec::from_iter((0..tables).map(|n| format!("SELECT a FROM t{n}")));
    let read = server.pick(
        "LOCK TABLE events IN ACCESS SHARE MODE".to_owned(),
        reads.join(" UNION ALL "),
    );
    let mut sessions = Vec::new();
    for _ in 0..readers {
        let mut reader = server.session("report").await;
        reader.run(&format!("BEGIN; {read}")).await;
        sessions.push(reader);
    }
    sessions
}

pub async fn idle_after_long_statements(
    server: &Server,
    count: usize,
    bytes: usize,
) -> Vec<Session> {
    let mut sessions = Vec::new();
    for _ in 0..count {
        let mut session = server.session("upload").await;
        session
            .run(&format!("SELECT length('{}')", "x".repeat(bytes)))
            .await;
        sessions.push(session);
    }
    sessions
}
