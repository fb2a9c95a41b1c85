//! What a daemon with default settings sees, and costs the server, in that server's worst minutes.
//!
//! `cargo bench --bench load [-- retries|held_locks|brief_waits|long_statements]`. It logs in with TLS and SCRAM, or
//! MySQL's SHA-256. No setting is raised but the limits on connections and locks, and the one that a scene is about.

#[path = "../tests/harness/mod.rs"]
mod harness;

use std::time::{Duration, Instant};

use serde_json::Value;
use tokio::time::sleep;

use crate::harness::meters::{exact_cpu_ms, monitor_threads};
use crate::harness::*;

const KINDS: [Kind; 2] = [Kind::Postgres18, Kind::Mysql84];
const UPDATE: &str = "UPDATE orders SET total = total + 1 WHERE id = 1";
const LOOK_INTERVAL: Duration = Duration::from_millis(250);
/// One round of slow reads, and one reading of every idle session.
const ROUND: Duration = Duration::from_secs(30);

fn main() {
    rlimit::increase_nofile_limit(u64::MAX).unwrap();
    let words = Vec::from_iter(
        std::env::args()
            .skip(1)
            .filter(|word| !word.starts_with('-')),
    );
    let part = |name: &str, columns: &str| {
        let is_chosen = words.is_empty() || words.iter().any(|word| word == name);
        if is_chosen {
            println!(
                "\n| {columns} |\n|{}",
                "---|".repeat(columns.split('|').count())
            );
        }
        is_chosen
    };
    block_on(async {
        if part(
            "retries",
            "Server | Polls | Down | Missed | Alert fires after, s | Waiters counted, median | Root named | Of those, stale",
        ) {
            for kind in KINDS {
                retries(kind).await;
            }
        }
        if part(
            "held_locks",
            "Server | Locks held | Root after, s | Server CPU, % of a core | Temporary files",
        ) {
            for (kind, readers, tables) in [
                (KINDS[0], 20, 5000),
                (KINDS[0], 60, 5000),
                (KINDS[1], 100, 500),
            ] {
                held_locks(kind, readers, tables).await;
            }
        }
        if part(
            "brief_waits",
            "Server | Waiters, mean | A resting poll, ms | A poll under load, ms | Ratio | A lasting wait's root after, s",
        ) {
            for kind in KINDS {
                brief_waits(kind).await;
            }
        }
        if part(
            "long_statements",
            "`track_activity_query_size` | A poll, ms | `pg_stat_activity` without the text, ms",
        ) {
            for bytes in [4096, 65_536] {
                long_statements(bytes).await;
            }
        }
    });
}

async fn start(builder: ServerBuilder) -> Server {
    let server = builder.tls().setting("max_connections=1100").start().await;
    server.create_orders().await;
    server
}

/// Returns once the first slow reads are done.
async fn watch(server: &Server) -> Daemon {
    let daemon = Daemon::start(&Config::defaults().target(TARGET, &server.verified_url())).await;
    daemon
        .until_metric("collector_up", &[("collector", "settings")], 1.0)
        .await;
    daemon
}

async fn hold_the_row(server: &Server) -> Session {
    let mut holder = server.session("checkout").await;
    holder.run(&format!("BEGIN; {UPDATE}")).await;
    holder
}

/// Starts a waiter, which retries if it times out, and gives the seconds until `holder` is named as its root.
async fn time_root(server: &Server, daemon: &Daemon, holder: &Session) -> (Repeaters, f64) {
    let mut waiter = Repeaters::connect(server, 1, "SELECT 1").await;
    let began = Instant::now();
    waiter.start(|_| UPDATE.to_owned());
    let is_root = |locks: &Value| {
        locks["roots"]
            .as_array()
            .unwrap()
            .iter()
            .any(|id| id == holder.id())
    };
    daemon.locks_where(TARGET, is_root).await;
    (waiter, began.elapsed().as_secs_f64())
}

/// The server's CPU for the fast connection, and the waiters seen, as means over the polls of one round.
async fn poll_cost(server: &Server, daemon: &Daemon) -> (f64, f64) {
    let fast = [monitor_threads(server).await.remove(0)];
    let (before, cpu_ms) = (daemon.metrics().await, exact_cpu_ms(&fast));
    let mut waiters = 0.0;
    for _ in 0..ROUND.as_secs() {
        sleep(Duration::from_secs(1)).await;
        waiters += daemon.metrics().await.sum("lock_waiters", &[]);
    }
    let polls = daemon.metrics().await.sum("polls_total", &[]) - before.sum("polls_total", &[]);
    (
        (exact_cpu_ms(&fast) - cpu_ms) / polls,
        waiters / ROUND.as_secs_f64(),
    )
}

async fn retries(kind: Kind) {
    let server = start(Server::builder(kind)).await;
    let daemon = watch(&server).await;
    let prometheus = Prometheus::start(&daemon).await;
    let holder = hold_the_row(&server).await;
    let set_up = kind.pick(
        "SET lock_timeout = '5s'",
        "SET innodb_lock_wait_timeout = 5",
    );
    let mut crowd = Repeaters::connect(&server, 1000, set_up).await;
    let (before, began) = (daemon.metrics().await, Instant::now());
    crowd.start(|_| UPDATE.to_owned());

    let (mut fired_seconds, mut waiters, mut named, mut stale) = (None, Vec::new(), 0.0, 0.0);
    while began.elapsed() < 4 * ROUND {
        sleep(4 * LOOK_INTERVAL).await;
        let fires = |alert: &Value| {
            alert["state"] == "firing" && alert["labels"]["alertname"].to_string().contains("Lock")
        };
        if fired_seconds.is_none() && prometheus.alerts().await.iter().any(fires) {
            fired_seconds = Some(began.elapsed().as_secs_f64());
        }
        for finding in daemon.findings_of("row_lock_queue").await {
            waiters.push(finding["evidence"]["waiters"].as_f64().unwrap());
            assert!(
                culprit_ids(&finding).iter().all(|id| *id == holder.id()),
                "{finding:#}"
            );
            named += culprit_ids(&finding).len() as f64;
            if finding["culprits"][0]["stale_seconds"].is_u64() {
                assert_eq!(finding["actions"], serde_json::json!([]));
                stale += 1.0;
            }
        }
    }
    let after = daemon.metrics().await;
    let added = |name| after.sum(name, &[]) - before.sum(name, &[]);
    println!(
        "| `{}` | {} | {} | {} | {:.0} | {:.0} | {:.0}% | {:.0}% |",
        kind.name(),
        added("polls_total"),
        daemon.log().matches("kind=target_down").count(),
        added("polls_missed_total"),
        fired_seconds.unwrap_or(f64::INFINITY),
        median(&waiters),
        100.0 * named / waiters.len() as f64,
        100.0 * stale / named,
    );
}

async fn held_locks(kind: Kind, readers: usize, tables: usize) {
    let builder = Server::builder(kind);
    let server = start(kind.pick(
        builder.clone().setting("max_locks_per_transaction=400"),
        builder,
    ))
    .await;
    let _readers = hold_many_locks(&server, readers, tables).await;
    let daemon = watch(&server).await;
    let holder = hold_the_row(&server).await;
    let temporary_files = async || {
        let count = kind.pick(
            "SELECT sum(temp_files) FROM pg_stat_database",
            "SELECT sum(sum_created_tmp_disk_tables) FROM performance_schema.events_statements_summary_by_user_by_event_name WHERE user = 'dbtriage'",
        );
        server.run(count).await[0][0].parse::<u64>().unwrap()
    };
    let (threads, files) = (monitor_threads(&server).await, temporary_files().await);
    let (began, cpu_ms) = (Instant::now(), exact_cpu_ms(&threads));
    let (_waiter, root_seconds) = time_root(&server, &daemon, &holder).await;
    sleep(ROUND + ROUND / 2).await;
    let finding = daemon.finding("row_lock_queue").await;
    assert_eq!(finding["object"], server.object("orders"));
    assert_eq!(finding["actions"][0]["session"], holder.id());
    let percent = (exact_cpu_ms(&threads) - cpu_ms) / 10.0 / began.elapsed().as_secs_f64();
    println!(
        "| `{}` | {} | {root_seconds:.1} | {percent:.2} | {} |",
        kind.name(),
        readers * tables,
        temporary_files().await - files
    );
}

async fn brief_waits(kind: Kind) {
    let server = start(Server::builder(kind)).await;
    let mut clients = Repeaters::connect(&server, 64, "SELECT 1").await;
    let daemon = watch(&server).await;
    // Until the server has settled on its plans.
    daemon.polls(8).await;
    let (resting_ms, _) = poll_cost(&server, &daemon).await;
    let pause = kind.pick("SELECT pg_sleep(0.005)", "DO SLEEP(0.005)");
    clients.start(|number| {
        format!(
            "BEGIN; UPDATE orders SET total = total + 1 WHERE id = {}; {pause}; COMMIT",
            2 + number % 4
        )
    });
    let (busy_ms, waiters) = poll_cost(&server, &daemon).await;
    let holder = hold_the_row(&server).await;
    let (_waiter, root_seconds) = time_root(&server, &daemon, &holder).await;
    println!(
        "| `{}` | {waiters:.0} | {resting_ms:.2} | {busy_ms:.2} | {:.1} | {root_seconds:.1} |",
        kind.name(),
        busy_ms / resting_ms
    );
}

async fn long_statements(bytes: usize) {
    const READS: usize = 5;
    let server = start(
        Server::builder(Kind::Postgres18).setting(&format!("track_activity_query_size={bytes}")),
    )
    .await;
    let _idle = idle_after_long_statements(&server, 500, bytes).await;
    let daemon = watch(&server).await;
    let (poll_ms, _) = poll_cost(&server, &daemon).await;
    let mut admin = server.admin().await;
    let backend = [admin.id().to_owned()];
    let cpu_ms = exact_cpu_ms(&backend);
    for _ in 0..READS {
        admin.run("SELECT pid, state FROM pg_stat_activity").await;
    }
    println!(
        "| {bytes} | {poll_ms:.1} | {:.1} |",
        (exact_cpu_ms(&backend) - cpu_ms) / READS as f64
    );
}
