//! Replicas that lag or break, and the WAL that is kept for them.

mod binlog;
mod links;
mod preflight;
mod standby;
mod wal;

use serde_json::Value;

use crate::advice::{ActionKind, actions, offered};
use crate::harness::*;

const LAG: &str = "replication_lag";
const BROKEN: &str = "replication_broken";
const WAL: &str = "wal_retained";
const ALL: &[&str] = &[LAG, BROKEN, WAL];
/// At a poll every 250 ms, these outlast the threshold.
const QUIET_POLLS: usize = 12;
const WRITE: &str = "UPDATE orders SET total = total + 1 WHERE id = 1";

fn quick(config: Config) -> Config {
    config.threshold("replication_lag", "2s")
}

async fn caused_by(daemon: &Daemon, kind: &str, cause: &str) -> Value {
    daemon
        .finding_where(kind, |one| one["cause"] == cause)
        .await
}

/// Asserts that the trouble is reported once, whichever ends are watched.
async fn assert_only(daemon: &Daemon, finding: &Value) {
    daemon.polls(2).await;
    let mut open = daemon.findings().await;
    open.retain(|one| ALL.iter().any(|kind| one["kind"] == *kind));
    assert_eq!(
        Vec::from_iter(open.iter().map(|one| &one["id"])),
        [&finding["id"]]
    );
}

async fn until_healthy(daemon: &Daemon, pair: &Pair) {
    pair.until_caught_up().await;
    daemon
        .until_metric("replication_lag_seconds", &[("replica", REPLICA)], 0.0)
        .await;
    for kind in ALL {
        daemon.until_closed(kind).await;
    }
}

/// Has a MySQL replica that has caught up read on from where it is, with these further options.
async fn change_source(pair: &Pair, options: &str) {
    let kind = pair.primary.kind();
    pair.until_caught_up().await;
    let log = pair.primary.run("SHOW BINARY LOGS").await.pop().unwrap();
    let change = if kind.is_mysql_8_or_later() {
        "CHANGE REPLICATION SOURCE"
    } else {
        "CHANGE MASTER"
    };
    let sql = format!(
        "STOP REPLICA; {change} TO {options}, SOURCE_LOG_FILE = '{}', SOURCE_LOG_POS = {}; START REPLICA",
        log[0], log[1]
    );
    pair.replica.run(&kind.spell(&sql)).await;
}

async fn reconfigure(server: &Server, setting: &str) {
    server.run(&format!("ALTER SYSTEM SET {setting}")).await;
    server.run("SELECT pg_reload_conf()").await;
}
