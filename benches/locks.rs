//! What a poll costs in the worst lock incidents, beside the usual queries on the same server.
//!
//! `cargo bench --bench locks [-- pile_up|hot_row|million_locks]`. Every poll's answer is checked too.

#[path = "../tests/harness/mod.rs"]
mod harness;

use std::sync::Arc;
use std::time::{Duration, Instant};

use dbtriage::config::Target;
use dbtriage::diagnosis::Diagnostician;
use dbtriage::source::Source;

use crate::harness::*;

const POLLS: usize = 9;
/// A poll that follows another within 110 ms waits for InnoDB's cache to expire. The daemon's are a second apart.
const BETWEEN_POLLS: Duration = Duration::from_millis(200);
const BYSTANDER_ROUNDS: usize = 3;
const BYSTANDER_ROUND: Duration = Duration::from_secs(3);

/// The staged waiters stay for as long as they are measured, as PostgreSQL's do by default.
const PATIENT: &str = "SET innodb_lock_wait_timeout = 3600";

const BLOCKING_PIDS: &str =
    "SELECT pid, pg_blocking_pids(pid) FROM pg_stat_activity WHERE wait_event_type = 'Lock'";

fn main() {
    let filters: Vec<String> = std::env::args()
        .skip(1)
        .filter(|word| !word.starts_with('-'))
        .collect();
    let is_chosen =
        |name: &str| filters.is_empty() || filters.iter().any(|filter| name.contains(filter));
    block_on(async {
        if is_chosen("pile_up") {
            print_header(&["Server", "Poll, ms", "Usual query", "Its time, ms", "Ratio"]);
            for kind in [Kind::Mysql84, Kind::Postgres18] {
                pile_up(kind).await;
            }
        }
        if is_chosen("hot_row") {
            print_header(&[
                "Server",
                "Waiters",
                "Poll, ms",
                "Usual query",
                "Its time, ms",
            ]);
            for kind in [Kind::Mysql84, Kind::Mysql96, Kind::Postgres18] {
                hot_row(kind).await;
            }
        }
        if is_chosen("million_locks") {
            print_header(&[
                "Server",
                "Row locks",
                "Without dbtriage, ms",
                "With dbtriage, ms",
                "During a scan of `data_locks`, ms",
            ]);
            for kind in [Kind::Mysql80, Kind::Mysql84] {
                million_locks(kind).await;
            }
        }
    });
}

async fn pile_up(kind: Kind) {
    let server = roomy_server(kind).await;
    let mut holders = sessions(&server, "checkout", 20).await;
    for holder in &mut holders {
        holder.run("BEGIN; SELECT * FROM orders").await;
    }
    let mut readers = sessions(&server, "storefront", 1000).await;
    let mut migration = server.session("migration").await;
    migration
        .start_blocked("ALTER TABLE orders ADD coupon INT")
        .await;
    for reader in &mut readers {
        reader.start("SELECT note FROM orders WHERE id = 3");
    }
    server.until_waiting(&readers).await;

    let poll_ms = time_poll(&server, &holders, readers.len() + 1).await;
    let (name, sql) = kind.pick(
        ("pg_blocking_pids", BLOCKING_PIDS),
        (
            "sys.schema_table_lock_waits",
            "SELECT * FROM sys.schema_table_lock_waits",
        ),
    );
    let usual_ms = time_query(&server, sql).await;
    let ratio = usual_ms / poll_ms;
    println!(
        "| {} | {poll_ms:.1} | `{name}` | {usual_ms:.1} | {ratio:.1} |",
        kind.name()
    );
}

async fn hot_row(kind: Kind) {
    const UPDATE: &str = "UPDATE orders SET total = total + 1 WHERE id = 1";
    let server = roomy_server(kind).await;
    let mut holders = sessions(&server, "checkout", 1).await;
    holders[0].run(&format!("BEGIN; {UPDATE}")).await;
    let mut admin = server.admin().await;
    let mut waiters = Vec::new();
    for count in [50, 100, 500, 1000] {
        for mut waiter in sessions(&server, "storefront", count - waiters.len()).await {
            waiter.start(UPDATE);
            waiters.push(waiter);
        }
        // On PostgreSQL, until each has also had its one check for a deadlock. benches/load.rs watches those.
        let waiting = kind.pick(
            "SELECT count(*) FROM pg_stat_get_activity(NULL)
             WHERE wait_event_type = 'Lock' AND state_change < clock_timestamp() - interval '1.5 s'",
            "SELECT variable_value FROM performance_schema.global_status
             WHERE variable_name = 'Innodb_row_lock_current_waits'",
        );
        eventually_within(5 * PATIENCE, "the queue to form", async || {
            let waiting = admin.value(waiting).await;
            ensure(waiting == count.to_string(), waiting)
        })
        .await;

        let poll_ms = time_poll(&server, &holders, count).await;
        let (name, sql) = kind.pick(
            ("pg_blocking_pids", BLOCKING_PIDS),
            (
                "data_lock_waits",
                "SELECT requesting_thread_id, blocking_thread_id FROM performance_schema.data_lock_waits",
            ),
        );
        let usual_ms = time_query(&server, sql).await;
        println!(
            "| {} | {count} | {poll_ms:.1} | `{name}` | {usual_ms:.1} |",
            kind.name()
        );
    }
}

async fn million_locks(kind: Kind) {
    let server = roomy_server(kind).await;
    server
        .run(
            "CREATE TABLE events (id INT PRIMARY KEY, state INT);
             INSERT INTO events
             WITH RECURSIVE n (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 999)
             SELECT 1000 * a.i + b.i AS id, 1000 * a.i + b.i FROM n AS a, n AS b ORDER BY id",
        )
        .await;
    let mut holder = server.session("cleanup").await;
    holder
        .run("BEGIN; UPDATE events SET state = 0 WHERE state = 5")
        .await;
    let mut waiter = server.session("checkout").await;
    waiter.run(PATIENT).await;
    waiter
        .start_blocked("UPDATE events SET state = 1 WHERE id = 7")
        .await;
    let mut bystander = server.session("storefront").await;

    // In turns, so that whatever else the machine does falls on both.
    let (mut alone_ms, mut watched_ms) = (Vec::new(), Vec::new());
    let config = Config::defaults().target(TARGET, &server.verified_url());
    for _ in 0..BYSTANDER_ROUNDS {
        alone_ms.push(slowest_commit_ms(&mut bystander).await);
        let daemon = Daemon::start(&config).await;
        watched_ms.push(slowest_commit_ms(&mut bystander).await);
        let finding = daemon.finding("wide_lock").await;
        assert_eq!(finding["cause"], "unindexed_write");
        assert_eq!(culprit_ids(&finding), [holder.id()]);
    }
    let mut scanner = server.admin().await;
    scanner.start("SELECT count(*) FROM performance_schema.data_locks");
    let mut scanned_ms: f64 = 0.0;
    while scanner.is_running() {
        scanned_ms = scanned_ms.max(slowest_commit_ms(&mut bystander).await);
    }
    let locks = &scanner.finish().await.unwrap()[0][0];
    let list =
        |times_ms: &[f64]| Vec::from_iter(times_ms.iter().map(|ms| format!("{ms:.1}"))).join(", ");
    println!(
        "| {} | {locks} | {} | {} | {scanned_ms:.1} |",
        kind.name(),
        list(&alone_ms),
        list(&watched_ms)
    );
}

fn print_header(columns: &[&str]) {
    println!(
        "\n| {} |\n|{}",
        columns.join(" | "),
        "---|".repeat(columns.len())
    );
}

async fn roomy_server(kind: Kind) -> Server {
    let server = Server::builder(kind)
        .tls()
        .setting("max_connections=1100")
        .start()
        .await;
    server.create_orders().await;
    server
}

async fn sessions(server: &Server, application: &str, count: usize) -> Vec<Session> {
    let mut sessions = Vec::new();
    for _ in 0..count {
        let mut session = server.session(application).await;
        if !server.kind().is_postgres() {
            session.run(PATIENT).await;
        }
        sessions.push(session);
    }
    sessions
}

/// All of a tick: every query, the graph and the findings.
async fn time_poll(server: &Server, holders: &[Session], waiters: usize) -> f64 {
    // Only the binary can trust a given CA, and a login is not timed.
    let url = format!("{}?sslmode=require", server.url());
    let target = Arc::new(Target::from_url(&url, &Arc::default()).unwrap());
    let mut diagnostician = Diagnostician::new(Arc::clone(&target));
    let mut source = Source::new(target);
    let mut times_ms = Vec::new();
    for _ in 0..POLLS {
        tokio::time::sleep(BETWEEN_POLLS).await;
        let start = Instant::now();
        let locks = diagnostician
            .on_sample(source.poll().await.unwrap(), &[])
            .locks;
        times_ms.push(ms_since(start));
        assert!(
            holders
                .iter()
                .all(|holder| locks.roots.iter().any(|root| root == holder.id()))
        );
        assert_eq!(locks.sessions.len(), holders.len() + waiters);
        assert!(locks.unseen_holders.is_empty());
    }
    source.close().await;
    median(&times_ms)
}

async fn time_query(server: &Server, sql: &str) -> f64 {
    let mut admin = server.admin().await;
    let mut times_ms = Vec::new();
    for _ in 0..3 {
        let start = Instant::now();
        let rows = admin.rows(sql).await;
        times_ms.push(ms_since(start));
        assert!(!rows.is_empty());
    }
    median(&times_ms)
}

/// About 500 commits a second, which leaves the processors free and misses no stall longer than 2 ms.
async fn slowest_commit_ms(bystander: &mut Session) -> f64 {
    let round = Instant::now();
    let mut slowest_ms: f64 = 0.0;
    while round.elapsed() < BYSTANDER_ROUND {
        let start = Instant::now();
        bystander
            .run("UPDATE orders SET total = total + 1 WHERE id = 1")
            .await;
        slowest_ms = slowest_ms.max(ms_since(start));
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
    slowest_ms
}

fn ms_since(start: Instant) -> f64 {
    start.elapsed().as_secs_f64() * 1000.0
}
