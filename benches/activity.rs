//! The size and speed of the history of sessions, and what it adds to a poll. docs/performance.md has the method.
//!
//! `cargo bench --bench activity [-- store|fleet|poll]`.

#[path = "../tests/harness/mod.rs"]
mod harness;

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use dbtriage::activity::{History, Request};
use dbtriage::config::{Settings, Target};
use dbtriage::report::{ActiveSession, ActiveSessions, KeyedStatement, SessionClass};
use dbtriage::sample::{SessionId, StatementId};
use sqlx::{Connection, Executor, SqliteConnection};

use crate::harness::meters::{clients_cpu_ms, process_cpu_ms};
use crate::harness::*;

const HOUR: u64 = 3600;
const DAY: u64 = 24 * HOUR;
const STATEMENTS: usize = 500;
/// These are played, and then copied into the rest of the month.
const PLAYED_HOURS: u64 = 2;

fn main() {
    let parts = ["store", "fleet", "poll"];
    let is_named = |part: &str| std::env::args().any(|word| word == part);
    let is_chosen = |part| is_named(part) || !parts.into_iter().any(is_named);
    block_on(async {
        if is_chosen("store") {
            println!(
                "| Sessions | Statements | A day's seconds, MB | A month, MB | In `other`, by statement | By host | An hour, ms | A month, ms | CPU a poll, ms |"
            );
            println!("|---|---|---|---|---|---|---|---|---|");
            for (sessions, skew) in [(50, 1.0), (50, 0.0), (500, 1.0)] {
                store(sessions, skew).await;
            }
        }
        if is_chosen("fleet") {
            fleet().await;
        }
        if is_chosen("poll") {
            println!(
                "\n| Server | Server CPU a poll without, ms | With | Ratio | Own CPU without, ms | With |\n|---|---|---|---|---|---|"
            );
            for kind in [Kind::Postgres18, Kind::Mysql84] {
                poll(kind).await;
            }
        }
    });
}

fn at(seconds: u64) -> SystemTime {
    UNIX_EPOCH + Duration::from_secs(20_000 * DAY + seconds)
}

fn history_in(folder: &Folder) -> (Arc<History>, Target) {
    let settings = Arc::new(Settings {
        state_dir: Some(folder.path().into()),
        ..Settings::default()
    });
    (
        Arc::new(History::new(&settings)),
        Target::from_url("postgres://db", &settings).unwrap(),
    )
}

/// Each statement belongs to one of ten applications, which has eight hosts. The nth is drawn with weight 1/n^skew.
fn workload(skew: f64) -> impl FnMut() -> ActiveSession {
    let statement = |n| {
        let text = format!(
            "SELECT {} FROM table_{n} WHERE id = ?",
            ["a_column_name"; 12].join(", ")
        );
        Arc::new(KeyedStatement {
            key: StatementId::of("shop", &text),
            text: Some(text),
        })
    };
    let statements: Vec<_> = (0..STATEMENTS).map(statement).collect();
    let weights = (1..=STATEMENTS).map(|n| (n as f64).powf(-skew));
    let bounds: Vec<f64> = weights
        .scan(0.0, |sum, weight| {
            *sum += weight;
            Some(*sum)
        })
        .collect();
    let mut random = fastrand::Rng::with_seed(1);
    move || {
        let drawn = random.f64() * bounds[STATEMENTS - 1];
        let place = bounds.partition_point(|bound| *bound < drawn);
        let wait = match random.u8(..100) {
            ..60 => "running",
            60..85 => "DataFileRead",
            85..95 => "WALWrite",
            95..98 => "BufferContent",
            _ => "ClientWrite",
        };
        ActiveSession {
            id: SessionId::Connection(1),
            class: SessionClass::Client,
            is_stuck: false,
            statement: Some(Arc::clone(&statements[place])),
            wait: wait.into(),
            application: format!("service-{}", place % 10).into(),
            user: format!("user_{}", place % 10).into(),
            database: "shop".into(),
            host: format!("10.0.{}.{}", place % 10, random.u8(..8)).into(),
            root_blocker: None,
        }
    }
}

/// Copies the played hours' blocks of `units` up to `until`, and returns the file's size in MB.
async fn repeat(folder: &Folder, units: &str, until: u64) -> f64 {
    let (file, played) = (folder.join("activity.db"), PLAYED_HOURS * HOUR);
    let mut connection = SqliteConnection::connect(file.to_str().unwrap())
        .await
        .unwrap();
    let copy = format!(
        "WITH RECURSIVE shifts(later) AS (SELECT {played} UNION ALL SELECT later + {played} FROM shifts WHERE later + {played} < {until})
         SELECT id, later, block FROM shifts, blocks WHERE unit IN ({units})"
    );
    let blocks: Vec<(i64, i64, Vec<u8>)> = sqlx::query_as(sqlx::AssertSqlSafe(copy))
        .fetch_all(&mut connection)
        .await
        .unwrap();
    connection.execute("BEGIN").await.unwrap();
    for (id, later, bytes) in blocks {
        let mut block = dbtriage::activity::Block::from_deflated(&bytes).unwrap();
        block
            .slices
            .iter_mut()
            .for_each(|slice| slice.second += later);
        let insert = "INSERT INTO blocks SELECT NULL, target, unit, since + ?2, until + ?2, 0, ?3 FROM blocks WHERE id = ?1";
        sqlx::query(insert)
            .bind(id)
            .bind(later)
            .bind(block.into_deflated())
            .execute(&mut connection)
            .await
            .unwrap();
    }
    connection.execute("COMMIT").await.unwrap();
    connection.close().await.unwrap();
    file.metadata().unwrap().len() as f64 / 1e6
}

async fn store(sessions: usize, skew: f64) {
    let folder = Folder::new("activity");
    let (history, target) = history_in(&folder);
    let (mut session, played) = (workload(skew), PLAYED_HOURS * HOUR);
    let before_ms = process_cpu_ms(std::process::id());
    for second in 1..=played {
        let sessions = (0..sessions).map(|_| session()).collect();
        history.add_poll(
            &target,
            at(second - 1),
            &ActiveSessions {
                sessions,
                ..Default::default()
            },
        );
        if second % 5 == 0 {
            history.save(None).await.unwrap();
        }
        while second % 300 == 0 && !history.compact(at(second)).await.unwrap() {}
    }
    let poll_ms = (process_cpu_ms(std::process::id()) - before_ms) / played as f64;
    history.close().await;
    let day_mb = repeat(&folder, "1", DAY).await;
    let month_mb = repeat(&folder, "60, 3600", 30 * DAY).await;
    // The seconds that are kept lie in the first day here, so one of its hours is the dearest to ask about.
    let ask = async |query, since, until| {
        let request = Request::from_query(query)
            .unwrap()
            .between(at(since), at(until));
        let (mut times_ms, mut other) = (Vec::new(), 0.0);
        for _ in 0..3 {
            let began = Instant::now();
            let answer = history
                .answer(&target.name, &request, at(30 * DAY))
                .await
                .unwrap();
            times_ms.push(began.elapsed().as_secs_f64() * 1e3);
            assert_eq!(
                answer.session_seconds,
                (until - since) as f64 * sessions as f64
            );
            other = 100.0 * answer.mean_of("other").unwrap() / sessions as f64;
        }
        (median(&times_ms), other)
    };
    let (hour_ms, _) = ask("", 5 * HOUR + 70, 6 * HOUR + 70).await;
    let (month_ms, other) = ask("", 0, 30 * DAY).await;
    let (_, other_hosts) = ask("by=host", 0, 3 * DAY).await;
    let spread = if skew == 0.0 { "all alike" } else { "1/n" };
    println!(
        "| {sessions} | {spread} | {day_mb:.1} | {month_mb:.0} | {other:.1}% | {other_hosts:.1}% | {hour_ms:.0} | {month_ms:.0} | {poll_ms:.2} |"
    );
}

/// The bytes that this process has passed to `write` and its kin.
fn written_bytes() -> f64 {
    let counters = std::fs::read_to_string("/proc/self/io").unwrap();
    counters
        .lines()
        .find_map(|line| line.strip_prefix("wchar: "))
        .unwrap()
        .parse()
        .unwrap()
}

async fn fleet() {
    let folder = Folder::new("activity");
    let (history, target) = history_in(&folder);
    let targets: Vec<_> = (0..500)
        .map(|n| Target {
            name: format!("orders-{n}"),
            ..target.clone()
        })
        .collect();
    let before = written_bytes();
    for second in 1..=HOUR {
        for target in &targets {
            history.add_poll(target, at(second - 1), &ActiveSessions::default());
        }
        if second % 5 == 0 {
            history.save(None).await.unwrap();
            history.keep_within_cap().await.unwrap();
        }
        if second % 300 == 0 {
            while !history.compact(at(second)).await.unwrap() {}
            history.expire(at(second)).await.unwrap();
        }
    }
    history.close().await;
    let minute_mb = (written_bytes() - before) / 60e6;
    let file_mb = folder.join("activity.db").metadata().unwrap().len() as f64 / 1e6;
    println!(
        "\n500 resting targets write {minute_mb:.2} MB a minute, and their first hour takes {file_mb:.1} MB."
    );
}

/// Fifty sessions sleep in statements of their own, so that all of the server's CPU is the polls'.
async fn poll(kind: Kind) {
    let server = Server::start(kind).await;
    let mut sleepers = Vec::new();
    for n in 0..50 {
        let mut session = server.session("storefront").await;
        let columns = vec!["length('a literal')"; 1 + n % 20].join(", ");
        session.start(&format!(
            "SELECT {}(3000), {columns}",
            server.pick("pg_sleep", "SLEEP")
        ));
        sleepers.push(session);
    }
    let config = Config::defaults()
        .set("interval", "50ms")
        .set("slow_interval", "1h")
        .threshold("long_transaction", "1h");
    let with = config.target(TARGET, &format!("{}?sslmode=disable", server.url()));
    let without = with.clone().with("disable_collectors", ["activity"]);
    let mut costs_ms = [[Vec::new(), Vec::new()], [Vec::new(), Vec::new()]];
    for _ in 0..5 {
        for (config, [server_ms, own_ms]) in [&without, &with].into_iter().zip(&mut costs_ms) {
            let daemon = Daemon::start(config).await;
            daemon.polls(10).await;
            let read = async || {
                let polls = daemon.metrics().await.sum("polls_total", &[]);
                [
                    polls,
                    clients_cpu_ms(&server),
                    process_cpu_ms(daemon.process.id()),
                ]
            };
            let before = read().await;
            tokio::time::sleep(Duration::from_secs(3)).await;
            let after = read().await;
            server_ms.push((after[1] - before[1]) / (after[0] - before[0]));
            own_ms.push((after[2] - before[2]) / (after[0] - before[0]));
        }
    }
    let [[without, own_without], [with, own_with]] =
        costs_ms.map(|costs| costs.map(|all| median(&all)));
    println!(
        "| `{}` | {without:.2} | {with:.2} | {:.2} | {own_without:.2} | {own_with:.2} |",
        kind.name(),
        with / without
    );
}
