//! Lock incidents beyond the plain pile-up, each beside its healthy look-alike.

mod blind_spots;
mod blocking_ddl;
mod cycles;
mod deadlocks;
mod levels;
mod metadata_deadlocks;
mod prepared;
mod queues;
mod record;
mod server_wide;
mod untracked;
mod wide_locks;

use serde_json::Value;

use crate::harness::*;

/// A session that has run `sql` and stays as it is.
async fn holding(server: &Server, application: &str, sql: &str) -> Session {
    let mut session = server.session(application).await;
    session.run(sql).await;
    session
}

/// A session whose `sql` waits for a lock.
async fn blocked(server: &Server, application: &str, sql: &str) -> Session {
    let mut session = server.session(application).await;
    session.start_blocked(sql).await;
    session
}

/// Waits for a finding that names `culprit` first.
async fn blaming(daemon: &Daemon, kind: &str, culprit: &str) -> Value {
    daemon
        .finding_where(kind, |finding| finding["culprits"][0]["id"] == culprit)
        .await
}

fn edge<'a>(locks: &'a Value, waiter: &Session, blocker: &str) -> Option<&'a Value> {
    locks["waits"]
        .as_array()?
        .iter()
        .find(|wait| wait["waiter"] == waiter.id() && wait["blocker"] == blocker)
}

/// Waits until the graph has that edge, and returns it.
async fn until_edge(daemon: &Daemon, waiter: &Session, blocker: &str) -> Value {
    let locks = daemon
        .locks_where(TARGET, |locks| edge(locks, waiter, blocker).is_some())
        .await;
    edge(&locks, waiter, blocker).unwrap().clone()
}

async fn run_first_action(server: &Server, finding: &Value) {
    server
        .run(finding["actions"][0]["sql"].as_str().unwrap())
        .await;
}

/// `SELECT` of the numbers from 1 to `count`, as `n`; up to 100,000, on every server.
fn numbers(count: u32) -> String {
    let digits = (0..10)
        .map(|digit| format!("SELECT {digit} AS d"))
        .collect::<Vec<_>>()
        .join(" UNION ALL ");
    let tables = ["a", "b", "c", "d", "e"]
        .map(|name| format!("({digits}) {name}"))
        .join(", ");
    format!(
        "SELECT n FROM (SELECT 1 + a.d + 10 * b.d + 100 * c.d + 1000 * d.d + 10000 * e.d AS n FROM {tables}) numbers WHERE n <= {count} ORDER BY n"
    )
}

/// `users (id, score)` with that many rows, and an empty `visits (id, user_id)`.
async fn create_users_and_visits(server: &Server, users: u32) {
    server
        .run(&format!(
            "CREATE TABLE users (id INT PRIMARY KEY, score INT);
             INSERT INTO users SELECT n, n FROM ({}) AS all_users;
             CREATE TABLE visits (id INT PRIMARY KEY, user_id INT)",
            numbers(users)
        ))
        .await;
}

const ADD_FOREIGN_KEY: &str = "ALTER TABLE visits ADD FOREIGN KEY (user_id) REFERENCES users (id)";
