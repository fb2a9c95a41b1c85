//! The server is the oracle for advice: each drill runs the very statement that is offered, and checks what its
//! `effect` and `risk` promise.
//!
//! A drill anywhere gets a statement through [`offered`]. `tests/manual` fails for a kind of action that none asks for.

mod commits;
mod queues;
mod replicas;
mod sessions;
mod settings;

pub use dbtriage::report::ActionKind;
use serde_json::Value;

use crate::harness::*;

/// A finding's actions of one kind.
pub fn actions(finding: &Value, kind: ActionKind) -> Vec<&Value> {
    let all = finding["actions"].as_array().expect("a list of actions");
    Vec::from_iter(all.iter().filter(|one| one["kind"] == kind.to_string()))
}

/// The statement of a finding's first action of that kind.
pub fn offered(finding: &Value, kind: ActionKind) -> &str {
    let first = actions(finding, kind).into_iter().next();
    text(&first.unwrap_or_else(|| panic!("no {kind} in {finding:#}"))["sql"])
}

/// Each action's kind and session.
fn aims(finding: &Value) -> Vec<(&str, &str)> {
    let all = finding["actions"].as_array().expect("a list of actions");
    Vec::from_iter(
        all.iter()
            .map(|one| (text(&one["kind"]), text(&one["session"]))),
    )
}

/// Empty for null.
fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

#[track_caller]
fn assert_says(value: &Value, words: &str) {
    assert!(text(value).contains(words), "{value} lacks {words:?}");
}

async fn holding(server: &Server, application: &str, sql: &str) -> Session {
    let mut session = server.session(application).await;
    session.run(sql).await;
    session
}

async fn blocked(server: &Server, application: &str, sql: &str) -> Session {
    let mut session = server.session(application).await;
    session.start_blocked(sql).await;
    session
}

/// Waits for a finding that has that many waiters and names `culprit` first.
async fn queue(daemon: &Daemon, kind: &str, waiters: usize, culprit: &str) -> Value {
    let is_it =
        |one: &Value| one["evidence"]["waiters"] == waiters && one["culprits"][0]["id"] == culprit;
    daemon.finding_where(kind, is_it).await
}

async fn total(server: &Server, id: u32) -> String {
    let sql = format!("SELECT total FROM orders WHERE id = {id}");
    server.run(&sql).await.remove(0).remove(0)
}

/// `big (id, n)`, with two to the power of `doublings` rows.
pub async fn create_big(server: &Server, doublings: u32) {
    let mut session = holding(
        server,
        "",
        "CREATE TABLE big (id INT PRIMARY KEY, n INT); INSERT INTO big VALUES (0, 0)",
    )
    .await;
    for step in 0..doublings {
        session
            .run(&format!(
                "INSERT INTO big SELECT id + {}, n FROM big",
                1 << step
            ))
            .await;
    }
    session.close().await;
}

const METADATA: &str = "metadata_lock_queue";
const ROW: &str = "row_lock_queue";
const READ: &str = "BEGIN; SELECT * FROM orders";
const ALTER: &str = "ALTER TABLE orders ADD coupon INT";
