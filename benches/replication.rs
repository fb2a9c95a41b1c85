//! What watching replication and the limits costs a server, and how soon a stalled commit shows.
//!
//! `cargo bench --bench replication [-- stall|rest|counters] [postgres_18|mysql_8_4]`. docs/performance.md has the method.

#[path = "../tests/harness/mod.rs"]
mod harness;

use std::sync::Arc;
use std::time::{Duration, Instant};

use dbtriage::config::{Settings, Target};
use dbtriage::source::{SlowScheduler, Source};

use crate::harness::*;

const STALLS: u32 = 10;
/// The resting servers are watched at this many times the default pace.
const HASTE: f64 = 5.0;
/// The counters, which are read least often, are then read once in this time.
const REST: Duration = Duration::from_secs(120);
const COLLECTORS: [&str; 5] = [
    "replication",
    "archiver",
    "freeze_ages",
    "id_counters",
    "temp_files",
];
const TABLES: usize = 10_000;
/// An hour at the default `slow_interval`.
const SLOW_ROUNDS: u32 = 120;

/// Those that the command line names, or all if it names none.
fn chosen<T: Copy>(all: &[T], name: fn(T) -> &'static str) -> Vec<T> {
    let is_named = |one: &T| std::env::args().any(|word| word == name(*one));
    let any = all.iter().any(is_named);
    all.iter()
        .copied()
        .filter(|one| !any || is_named(one))
        .collect()
}

fn main() {
    for part in chosen(&["stall", "rest", "counters"], |part| part) {
        for kind in chosen(&[Kind::Postgres18, Kind::Mysql84], Kind::name) {
            let figures = match part {
                "stall" => block_on(stall(kind)),
                "rest" => block_on(rest(kind)),
                _ => block_on(counters(kind)),
            };
            println!("{part}, {}: {figures}", kind.name());
        }
    }
}

async fn stall(kind: Kind) -> String {
    let pair = Pair::synchronous(kind).await;
    pair.primary.create_orders().await;
    let daemon = Daemon::start(&Config::defaults().target(TARGET, &pair.primary.url())).await;
    let is_open = |metrics: &Metrics| metrics.sum("findings", &[("kind", "commits_stalled")]) > 0.0;
    let (mut writer, mut seconds) = (pair.primary.session("checkout").await, Vec::new());
    let mut replica = pair.replica;
    for trial in 0..STALLS {
        replica.stop().await;
        daemon
            .metrics_where("no stall", |metrics| !is_open(metrics))
            .await;
        // The stalls begin at even steps across a tick.
        daemon.polls(1).await;
        tokio::time::sleep(Duration::from_secs(1) * trial / STALLS).await;
        let began = Instant::now();
        writer.start("UPDATE orders SET total = total + 1 WHERE id = 1");
        daemon.metrics_where("the stall", is_open).await;
        seconds.push(began.elapsed().as_secs_f64());
        replica.start_again().await;
        writer.finish().await.unwrap();
    }
    format!(
        "on /metrics after {:.2} s, and {:.2} s at most",
        median(&seconds),
        quantile(&seconds, 1.0)
    )
}

/// Two pairs rest side by side, and one is watched without the collectors.
async fn rest(kind: Kind) -> String {
    let (with, without) = tokio::join!(Pair::start(kind), Pair::start(kind));
    let hastened = |default: Duration| format!("{}ms", default.div_f64(HASTE).as_millis());
    let defaults = Settings::default();
    let mut config = Config::defaults()
        .set("interval", hastened(defaults.interval))
        .set("slow_interval", hastened(defaults.slow_interval))
        .set("window", hastened(defaults.window))
        .cluster(&with.primary, &with.replica);
    for (name, server) in [
        ("plain-primary", &without.primary),
        ("plain-replica", &*without.replica),
    ] {
        config = config
            .target(name, &server.url())
            .with("cluster", "plain")
            .with("disable_collectors", COLLECTORS.to_vec());
    }
    for pair in [&with, &without] {
        create_tables(&pair.primary, 10).await;
    }
    let daemon = Daemon::start(&config).await;
    daemon
        .metrics_where("the counters", |now| {
            now.matching("id_used_ratio", &[]).len() == 20
        })
        .await;
    daemon.polls(5).await;
    let servers = [
        &with.primary,
        &without.primary,
        &with.replica,
        &without.replica,
    ];
    let before = servers.map(meters::clients_cpu_ms);
    tokio::time::sleep(REST).await;
    let ms = |index: usize| {
        (meters::clients_cpu_ms(servers[index]) - before[index]) / REST.as_secs_f64() / HASTE
    };
    let compared = |with: f64, without: f64| {
        format!(
            "{with:.2} ms a tick against {without:.2} ({:.2}x)",
            with / without
        )
    };
    format!(
        "the primary spends {}, the replica {}",
        compared(ms(0), ms(1)),
        compared(ms(2), ms(3))
    )
}

/// Each has a counter that is in use, and the last is the fullest.
async fn create_tables(server: &Server, count: usize) {
    let mut client = server.session("migration").await;
    let id = server.pick("serial", "INT AUTO_INCREMENT");
    for number in 1..=count {
        let create = format!("CREATE TABLE orders_{number} (id {id} PRIMARY KEY, total INT)");
        client
            .run(&server.pick(
                format!("{create}; SELECT setval('orders_{number}_id_seq', {number})"),
                format!("{create} AUTO_INCREMENT = {}", number + 1),
            ))
            .await;
    }
    if server.kind().is_postgres() {
        // One statement for all would need a lock for each.
        for number in 1..=count {
            client
                .run(&format!(
                    "GRANT SELECT ON orders_{number}_id_seq TO {MONITOR_USER}"
                ))
                .await;
        }
        client
            .run(
                "ANALYZE pg_class, pg_attribute, pg_attrdef, pg_depend, pg_sequence, pg_constraint",
            )
            .await;
    }
    client.close().await;
}

/// A read's rest is counted in rounds, so these run back to back and each stands for one `slow_interval`.
async fn counters(kind: Kind) -> String {
    let settings = kind.pick(
        ["autovacuum=off", "shared_buffers=256MB"],
        ["innodb-file-per-table=0", "innodb-buffer-pool-size=1G"],
    );
    let server = settings
        .into_iter()
        .fold(Server::builder(kind), ServerBuilder::setting)
        .start()
        .await;
    create_tables(&server, TABLES).await;
    let mut source = Source::new(Arc::new(
        Target::from_url(&server.url(), &Arc::default()).unwrap(),
    ));
    let mut scheduler = SlowScheduler::new(
        source.slow_connection(),
        source.poll().await.unwrap().server,
    );
    let (before_ms, mut readings) = (meters::server_cpu_ms(&server), Vec::new());
    for _ in 0..SLOW_ROUNDS {
        source.slow_connection().note_work();
        let slow = scheduler.read_what_is_due().await;
        let last = slow
            .id_counters
            .first()
            .filter(|fullest| fullest.object.contains(&format!("_{TABLES}.")));
        readings.extend(last.map(|counter| counter.taken));
    }
    readings.dedup();
    let hour = Settings::default().slow_interval * SLOW_ROUNDS;
    let percent = (meters::server_cpu_ms(&server) - before_ms) / hour.as_millis() as f64 * 100.0;
    let figures = format!(
        "all slow reads take {percent:.2}% of a core, and each counter is read {} times an hour",
        readings.len()
    );
    assert!(percent < 1.0 && !readings.is_empty(), "{figures}");
    figures
}
