//! Whether recording delays polls, and whether a large store slows the pages.
//!
//! `cargo bench --bench recorder [-- polls|pages]`.

#[path = "../tests/harness/mod.rs"]
mod harness;

use std::collections::BTreeMap;
use std::time::{Duration, Instant, SystemTime};

use dbtriage::config::Settings;
use dbtriage::incident::{Filter, id_prefix};
use dbtriage::poll::{Fleet, Pollers};
use dbtriage::store::Store;

use crate::harness::*;

const TARGETS: usize = 10;
const ROUNDS: usize = 3;
const ROUND: Duration = Duration::from_secs(5);

const SMALL: u32 = 1000;
const LARGE: u32 = 100_000;
/// So that the large store spans 23 days, within the default retention.
const SPACING: Duration = Duration::from_secs(20);
const REQUESTS: usize = 41;

fn main() {
    let filters: Vec<String> = std::env::args()
        .skip(1)
        .filter(|word| !word.starts_with('-'))
        .collect();
    let is_chosen = |name: &str| filters.is_empty() || filters.iter().any(|filter| filter == name);
    block_on(async {
        if is_chosen("polls") {
            polls().await;
        }
        if is_chosen("pages") {
            pages().await;
        }
    });
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Load {
    NoIncident,
    Recording,
    StoreStalled,
}

async fn polls() {
    let server = Server::start(Kind::Postgres18).await;
    server.create_orders().await;
    (server.run("ALTER ROLE dbtriage CONNECTION LIMIT -1")).await;
    let _pile_up = PileUp::stage(&server, 20).await;
    let mut gaps_by_load: BTreeMap<Load, Vec<f64>> = BTreeMap::new();
    for _ in 0..ROUNDS {
        for load in [Load::NoIncident, Load::Recording, Load::StoreStalled] {
            let gaps = gaps_by_load.entry(load).or_default();
            gaps.extend(round(&server, load).await);
        }
    }
    println!("| Recorder | Polls | Median gap, ms | 99th percentile, ms | Ratio of the latter |");
    println!("|---|---|---|---|---|");
    let usual_ms = quantile(&gaps_by_load[&Load::NoIncident], 0.99);
    for (load, gaps) in &gaps_by_load {
        let name = match load {
            Load::NoIncident => "No incident",
            Load::Recording => "An incident on every target",
            Load::StoreStalled => "The same, and no write ends",
        };
        let (median_ms, late_ms) = (quantile(gaps, 0.5), quantile(gaps, 0.99));
        let (count, ratio) = (gaps.len(), late_ms / usual_ms);
        println!("| {name} | {count} | {median_ms:.1} | {late_ms:.1} | {ratio:.2} |");
    }
    println!();
}

/// The server's work is the same under every load; only the threshold differs.
async fn round(server: &Server, load: Load) -> Vec<f64> {
    let lock_wait = if load == Load::NoIncident {
        "1h"
    } else {
        "1ms"
    };
    let config = (Config::quick().set("slow_interval", "1m"))
        .threshold("lock_wait", lock_wait)
        .threshold("idle_in_transaction", "1h")
        .threshold("long_transaction", "1h");
    let config = (0..TARGETS).fold(config, |config, number| {
        config.target(&format!("db{number}"), &server.url())
    });
    let folder = Folder::new("recorder");
    let file = folder.write("dbtriage.toml", config.to_string());
    let config = dbtriage::config::Config::load(Some(&file), &[], &dbtriage::declared()).unwrap();
    let pollers = Pollers::start(&config, tokio::runtime::Handle::current());
    let fleet = &pollers.fleet;
    let filter = Filter {
        kind: Some(dbtriage::report::Kind::MetadataLockQueue),
        ..Filter::default()
    };
    let expected = if load == Load::NoIncident { 0 } else { TARGETS };
    eventually("the incidents", async || {
        let count = fleet.incidents(&filter).await.unwrap().incidents.len();
        ensure(fleet.is_ready() && count == expected, count)
    })
    .await;
    let stall = async {
        if load == Load::StoreStalled {
            let endless = (fleet.store).write::<()>(|_| Box::pin(std::future::pending()));
            endless.await.unwrap();
        }
        std::future::pending().await
    };
    let gaps = tokio::select! {
        gaps = gaps_ms(fleet) => gaps,
        never = stall => never,
    };
    pollers.stop().await;
    gaps
}

/// From the end of each poll to the end of the same target's next.
async fn gaps_ms(fleet: &Fleet) -> Vec<f64> {
    let start = Instant::now();
    let (mut latest, mut gaps) = (BTreeMap::new(), Vec::new());
    while start.elapsed() < ROUND {
        for report in fleet.reports() {
            assert!(report.sample.is_ok());
            let previous = latest.insert(report.target.name.clone(), report.polled);
            if let Some(previous) = previous.filter(|previous| *previous != report.polled) {
                gaps.push(
                    report
                        .polled
                        .duration_since(previous)
                        .unwrap()
                        .as_secs_f64()
                        * 1e3,
                );
            }
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    gaps
}

async fn pages() {
    let now = SystemTime::now();
    let port = Port::free();
    let mut stores = Vec::new();
    for count in [SMALL, LARGE] {
        let folder = Folder::new("recorder");
        fill(&folder, now, count).await;
        let config = (Config::defaults().set("state_dir", folder.join("state").to_str()))
            .target(TARGET, &format!("mysql://m@127.0.0.1:{port}"));
        let daemon = Daemon::start(&config).await;
        // It checks the whole file before its first write.
        eventually("the daemon's first incident", async || {
            let open = daemon.json("/api/v1/incidents?open=true").await;
            ensure(open["incidents"][0].is_object(), open)
        })
        .await;
        let old = format!("{}-00000000", id_prefix(now - count * 9 / 10 * SPACING));
        stores.push((daemon, old, folder));
    }
    println!("| Page | 1,000 incidents, ms | 100,000 incidents, ms | Ratio |");
    println!("|---|---|---|---|");
    for path in [
        "/api/v1/incidents",
        "/api/v1/incidents?before=OLD",
        "/api/v1/incidents?target=db3&kind=deadlock",
        "/api/v1/incidents?kind=wide_lock",
        "/api/v1/incidents?since=10m",
        "/api/v1/incidents?open=true",
        "/incidents",
    ] {
        let mut times_ms = [Vec::new(), Vec::new()];
        for _ in 0..REQUESTS {
            for ((daemon, old, _), times_ms) in stores.iter().zip(&mut times_ms) {
                let start = Instant::now();
                daemon.get(&path.replace("OLD", old)).await.ok();
                times_ms.push(start.elapsed().as_secs_f64() * 1e3);
            }
        }
        let [small_ms, large_ms] = times_ms.map(|times_ms| quantile(&times_ms, 0.5));
        let ratio = large_ms / small_ms;
        println!("| `{path}` | {small_ms:.2} | {large_ms:.2} | {ratio:.2} |");
    }
}

/// Saves the newest thousand, and has SQLite copy them into the past.
async fn fill(folder: &Folder, now: SystemTime, count: u32) {
    let store = Store::new(&Settings {
        state_dir: Some(folder.join("state")),
        ..Settings::default()
    });
    let newest = (1..=SMALL).map(|n| {
        let kind = ["row_lock_queue", "metadata_lock_queue", "deadlock"][n as usize % 3];
        recording(&format!("db{}", n % 5), kind, now - n * SPACING, SPACING)
    });
    store.save_recordings(newest.collect()).await.unwrap();
    let step = (SMALL * SPACING).as_secs();
    let span = (count * SPACING).as_secs();
    let copy = format!(
        "WITH RECURSIVE shifts(back) AS (SELECT 0 UNION ALL SELECT back + {step} FROM shifts WHERE back + {step} < {span}),
         copies AS (SELECT *, strftime('%Y%m%d-%H%M%S', opened - back, 'unixepoch') || substr(id, 16) AS copy
                    FROM shifts, incidents WHERE back > 0)
         INSERT INTO incidents
         SELECT copy, target, kind, finding, opened - back, ended - back, 0, replace(record, id, copy) FROM copies;
         INSERT OR IGNORE INTO timelines SELECT id, (SELECT record FROM timelines LIMIT 1) FROM incidents;"
    );
    let stored = store.write(|connection| {
        Box::pin(async {
            use sqlx::Executor;
            (connection.execute(sqlx::raw_sql(sqlx::AssertSqlSafe(copy)))).await?;
            let count = sqlx::query_scalar::<_, u32>("SELECT count(*) FROM incidents");
            count.fetch_one(connection).await
        })
    });
    assert_eq!(stored.await.unwrap(), count);
    store.close().await;
}
