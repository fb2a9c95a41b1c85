//! What 10,000 statements on 10,000 tables cost the fast poll, the server, the daemon's memory and the store.
//!
//! `cargo bench --bench growth [-- postgres_18|mysql_8_4]`. `GROWTH_SIZE` sets another number. It fails if the slow
//! reads, the memory or the store pass their limit.

#[path = "../tests/harness/mod.rs"]
mod harness;

use std::fs;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use dbtriage::config::{Settings, Target};
use dbtriage::diagnosis::Diagnostician;
use dbtriage::sample::{Moment, Sample, SlowSample, StatementId, Statements, Tally, Usage};
use dbtriage::source::{SlowScheduler, Source};
use dbtriage::store::{Store, unix_seconds};

use crate::harness::*;

const FEW: usize = 10;
const POLLS: usize = 31;
/// A poll that follows another within 110 ms waits for InnoDB's cache to expire.
const BETWEEN_POLLS: Duration = Duration::from_millis(120);
/// Half an hour at the default `slow_interval`.
const SLOW_ROUNDS: u32 = 60;
/// These run between two rounds, and so put statements whose text is yet to be read into the rankings.
const STATEMENTS_PER_ROUND: usize = 20;
const WEEK: Duration = Duration::from_secs(7 * 24 * 3600);
const WEEKS: u32 = 52;
const WEEKS_PER_SAVE: u32 = 4;

const MOST_CPU_PERCENT: f64 = 1.0;
const MOST_MEMORY_MB: f64 = 50.0;
const MOST_STORE_MB: f64 = 100.0;

/// A server with `size` tables, each with a secondary index and a statement of its own.
struct Stage {
    server: Server,
    client: Session,
    size: usize,
}

/// One target's fast poll and diagnoses, on top of the survey that a daemon would hold.
struct Watcher {
    source: Source,
    diagnostician: Diagnostician,
    slow: Arc<SlowSample>,
}

struct SlowReads {
    cpu_percent: f64,
    seconds_between_statement_reads: f64,
}

fn main() {
    let size = std::env::var("GROWTH_SIZE").map_or(10_000, |size| size.parse().unwrap());
    let filters: Vec<String> = (std::env::args().skip(1))
        .filter(|word| !word.starts_with('-'))
        .collect();
    println!(
        "| Target | Poll with {FEW}, ms | With {size} | Ratio | Slow reads, % of a core \
         | Statements read every, s | Peak memory, MB | A year's store, MB |"
    );
    println!("|---|---|---|---|---|---|---|---|");
    for kind in [Kind::Postgres18, Kind::Mysql84] {
        if filters.is_empty() || filters.iter().any(|word| kind.name().contains(word)) {
            block_on(measure(kind, size));
        }
    }
}

async fn measure(kind: Kind, size: usize) {
    let (few, mut many) = tokio::join!(Stage::set(kind, FEW), Stage::set(kind, size));
    let mut watchers = [Watcher::of(&few).await, Watcher::of(&many).await];
    let [few_ms, many_ms] = median_poll_ms(&mut watchers).await;
    let statements = watchers[1].slow.statements.clone().unwrap();
    drop((watchers, few));

    let SlowReads {
        cpu_percent,
        seconds_between_statement_reads,
    } = slow_reads(&mut many).await;

    let folder = Folder::new("growth");
    let store = Store::new(&Settings {
        state_dir: Some(folder.path().into()),
        ..Settings::default()
    });
    live_a_year(&many, &statements, &store).await;
    let store_mb = fs::metadata(store.path().unwrap()).unwrap().len() as f64 / 1e6;
    let memory_mb = peak_memory_mb(&mut many, &folder, &store).await;

    println!(
        "| `{}` | {few_ms:.2} | {many_ms:.2} | {:.2}x | {cpu_percent:.2} | {seconds_between_statement_reads:.0} \
         | {memory_mb:.1} | {store_mb:.1} |",
        kind.name(),
        many_ms / few_ms
    );
    assert!(cpu_percent < MOST_CPU_PERCENT, "the slow reads are costly");
    assert!(memory_mb < MOST_MEMORY_MB, "the daemon is too large");
    assert!(store_mb < MOST_STORE_MB, "the store is too large");
}

impl Stage {
    async fn set(kind: Kind, size: usize) -> Self {
        // With room for dbtriage's own statements.
        let most = size + 1000;
        let builder = Server::builder(kind);
        let server = match kind.engine() {
            Engine::Postgres => builder
                .setting(&format!("pg_stat_statements.max={most}"))
                .setting("shared_buffers=256MB")
                .setting("autovacuum=off"),
            Engine::Mysql => builder
                .setting(&format!("performance-schema-digests-size={most}"))
                .setting("innodb-buffer-pool-size=1G")
                .setting("innodb-file-per-table=0"),
        }
        .start()
        .await;
        let mut client = server.session("storefront").await;
        for number in 0..size {
            let columns = "id INT PRIMARY KEY, customer INT, total INT, note VARCHAR(50)";
            let table = format!("orders_{number}");
            let sql = server.pick(
                format!("CREATE TABLE {table} ({columns}); CREATE INDEX ON {table} (customer)"),
                format!("CREATE TABLE {table} ({columns}, INDEX (customer))"),
            );
            client.run(&sql).await;
        }
        let reset = server.pick(
            "CREATE EXTENSION pg_stat_statements; SELECT pg_stat_statements_reset()",
            "TRUNCATE performance_schema.events_statements_summary_by_digest",
        );
        client.run(reset).await;
        let mut stage = Self {
            server,
            client,
            size,
        };
        stage.run(0..size).await;
        stage
    }

    async fn run(&mut self, numbers: impl Iterator<Item = usize>) {
        for number in numbers {
            let sql = format!(
                "SELECT id, customer, total, note FROM orders_{} \
                 WHERE id BETWEEN 100 AND 200 AND total > 10 AND note <> 'void' ORDER BY id LIMIT 20",
                number % self.size
            );
            self.client.run(&sql).await;
        }
    }

    /// With the default settings.
    fn target(&self) -> Arc<Target> {
        Arc::new(Target::from_url(&self.server.url(), &Arc::default()).unwrap())
    }

    async fn connect(&self) -> (Source, SlowScheduler) {
        let mut source = Source::new(self.target());
        let server = source.poll().await.unwrap().server;
        let scheduler = SlowScheduler::new(source.slow_connection(), server);
        (source, scheduler)
    }

    /// A read that failed would be cheap, and prove nothing.
    fn assert_is_seen_in(&self, slow: &SlowSample) {
        let statements = (slow.statements.as_ref()).map(|read| read.totals.iter().len());
        assert!(
            statements >= Some(self.size) && slow.indexes.len() >= FEW,
            "{statements:?} statements: {:#?}",
            slow.coverage
        );
    }
}

impl Watcher {
    async fn of(stage: &Stage) -> Self {
        let (source, mut scheduler) = stage.connect().await;
        let slow = scheduler.read_what_is_due().await;
        stage.assert_is_seen_in(&slow);
        Self {
            source,
            diagnostician: Diagnostician::new(stage.target()),
            slow,
        }
    }

    async fn poll_ms(&mut self) -> f64 {
        let began = Instant::now();
        let mut sample = self.source.poll().await.unwrap();
        sample.attach(Arc::clone(&self.slow));
        let report = self.diagnostician.on_sample(sample, &[]);
        assert!(report.measures.statements.is_some());
        began.elapsed().as_secs_f64() * 1000.0
    }
}

/// They take turns, so that whatever else the machine does slows both.
async fn median_poll_ms(watchers: &mut [Watcher; 2]) -> [f64; 2] {
    let mut times_ms = [Vec::new(), Vec::new()];
    for _ in 0..POLLS {
        for (watcher, times_ms) in watchers.iter_mut().zip(&mut times_ms) {
            tokio::time::sleep(BETWEEN_POLLS).await;
            times_ms.push(watcher.poll_ms().await);
        }
    }
    times_ms.map(|times_ms| median(&times_ms))
}

/// A read's rest is counted in rounds, so these run back to back and each stands for one `slow_interval`.
async fn slow_reads(stage: &mut Stage) -> SlowReads {
    let (source, mut scheduler) = stage.connect().await;
    let mut readings = Vec::new();
    let before_ms = meters::server_cpu_ms(&stage.server);
    for round in 0..SLOW_ROUNDS as usize {
        let numbers = (round * STATEMENTS_PER_ROUND..).take(STATEMENTS_PER_ROUND);
        stage.run(numbers).await;
        source.slow_connection().note_work();
        let slow = scheduler.read_what_is_due().await;
        stage.assert_is_seen_in(&slow);
        readings.push(slow.statements.as_ref().unwrap().taken.monotonic_seconds);
    }
    let used_seconds = (meters::server_cpu_ms(&stage.server) - before_ms) / 1e3;
    readings.dedup();
    let seconds = (Settings::default().slow_interval * SLOW_ROUNDS).as_secs_f64();
    SlowReads {
        cpu_percent: 100.0 * used_seconds / seconds,
        seconds_between_statement_reads: seconds / readings.len() as f64,
    }
}

/// Replays the year up to last week for these statements. A trend is full after 24 readings, so one a week will do.
async fn live_a_year(stage: &Stage, statements: &Statements, store: &Store) {
    let mut diagnostician = Diagnostician::new(stage.target());
    let mut random = fastrand::Rng::with_seed(1);
    let began = SystemTime::now() - WEEK * (WEEKS + 1);
    let mut totals = Arc::clone(&statements.totals);
    for week in 0..=WEEKS {
        let a_week_on = |(id, mut usage): (StatementId, Usage)| {
            usage.add(Usage {
                calls: random.u64(9_000..11_000),
                work: random.u64(45_000_000..55_000_000),
                rows: random.u64(90_000..110_000),
                seconds: 10.0 + random.f64(),
                ..Usage::default()
            });
            (id, usage)
        };
        totals = Arc::new(totals.iter().map(a_week_on).collect::<Tally>());
        let taken = Moment {
            wall: began + WEEK * week,
            monotonic_seconds: (WEEK * week).as_secs_f64(),
        };
        let slow = Arc::new(SlowSample {
            statements: Some(Arc::new(Statements {
                taken,
                totals: Arc::clone(&totals),
                ..statements.clone()
            })),
            ..SlowSample::default()
        });
        let sample = Sample {
            taken,
            slow,
            ..Sample::default()
        };
        diagnostician.on_sample(sample, &[]);
        if week % WEEKS_PER_SAVE == 0 {
            let changes = diagnostician.baselines().take_changes(usize::MAX);
            store.save_baselines(TARGET, changes).await.unwrap();
            store.tidy(taken.wall).await.unwrap();
        }
    }
    store.close().await;
    assert!(baselines_run_since(store, began + WEEK * WEEKS).await >= stage.size);
}

/// Of a daemon that loads the year's baselines, sees every statement run, and stores them all again.
async fn peak_memory_mb(stage: &mut Stage, state_dir: &Folder, store: &Store) -> f64 {
    let began = SystemTime::now();
    let config = Config::watching(&stage.server).set("state_dir", state_dir.path().to_str());
    let daemon = Daemon::start(&config).await;
    eventually_within(PATIENCE * 10, "every baseline to be stored", async || {
        stage.run(0..stage.size).await;
        daemon.polls(10).await;
        let stored = baselines_run_since(store, began).await;
        ensure(stored >= stage.size, stored)
    })
    .await;
    daemon
        .json(&format!("/api/v1/targets/{TARGET}/statements"))
        .await;
    daemon.process.memory_mb("VmHWM")
}

async fn baselines_run_since(store: &Store, time: SystemTime) -> usize {
    let count = sqlx::query_scalar::<_, u32>("SELECT count(*) FROM baselines WHERE last_run >= ?1")
        .bind(unix_seconds(time));
    let count = store.read(|connection| Box::pin(count.fetch_one(connection)));
    count.await.unwrap() as usize
}
