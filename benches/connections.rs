//! How a poll's time, the daemon's memory and the number of series grow with ten times the connections.
//!
//! `cargo bench --bench connections [-- postgres_18|mysql_8_4|pgbouncer]`. It fails if the series grow at all.

#[path = "../tests/harness/mod.rs"]
mod harness;

use std::sync::Arc;
use std::time::{Duration, Instant};

use dbtriage::config::Target;
use dbtriage::diagnosis::Diagnostician;
use dbtriage::source::Source;

use crate::harness::*;

const POLLS: usize = 15;
/// A poll that follows another within 110 ms waits for InnoDB's cache to expire.
const BETWEEN_POLLS: Duration = Duration::from_millis(150);
const APPLICATIONS: usize = 5;
/// Enough for the quick config's window to fill, and for the allocator to settle.
const DAEMON_POLLS: usize = 20;

struct Figures {
    poll_ms: f64,
    memory_mb: f64,
    series: usize,
}

fn main() {
    let filters: Vec<String> = std::env::args()
        .skip(1)
        .filter(|word| !word.starts_with('-'))
        .collect();
    let is_chosen =
        |name: &str| filters.is_empty() || filters.iter().any(|filter| name.contains(filter));
    println!("| Target | Connections | Poll, ms | Growth | Peak memory, MB | Growth | Series |");
    println!("|---|---|---|---|---|---|---|");
    block_on(async {
        for kind in [Kind::Postgres18, Kind::Mysql84] {
            if is_chosen(kind.name()) {
                let server = Server::builder(kind)
                    .setting("max_connections=1500")
                    .start()
                    .await;
                compare(kind.name(), &server.url(), server.login(""), [100, 1000]).await;
            }
        }
        if is_chosen("pgbouncer") {
            let server = Server::start(Kind::Postgres18).await;
            let pooler = PgBouncer::start(&server, &["max_client_conn = 3000"]).await;
            compare("pgbouncer", &pooler.url(), pooler.login(""), [200, 2000]).await;
        }
    });
}

async fn compare(name: &str, url: &str, login: Login, counts: [usize; 2]) {
    let mut sessions = Vec::new();
    let mut smaller: Option<Figures> = None;
    for count in counts {
        while sessions.len() < count {
            let login = Login {
                application: format!("service-{}", sessions.len() % APPLICATIONS),
                ..login.clone()
            };
            sessions.push(login.connect().await);
        }
        let poll_ms = median_poll_ms(url, count).await;
        let (memory_mb, series) = daemon_figures(url, count).await;
        let growth = |now: f64, then: fn(&Figures) -> f64| {
            smaller.as_ref().map_or(String::new(), |smaller| {
                format!("{:.1}x", now / then(smaller))
            })
        };
        println!(
            "| `{name}` | {count} | {poll_ms:.1} | {} | {memory_mb:.1} | {} | {series} |",
            growth(poll_ms, |figures| figures.poll_ms),
            growth(memory_mb, |figures| figures.memory_mb),
        );
        assert!(
            smaller.is_none_or(|smaller| series <= smaller.series),
            "the series have grown"
        );
        smaller = Some(Figures {
            poll_ms,
            memory_mb,
            series,
        });
    }
}

/// The queries and every diagnosis. The first poll, which logs in, is left out.
async fn median_poll_ms(url: &str, count: usize) -> f64 {
    let target = Arc::new(Target::from_url(url, &Arc::default()).unwrap());
    let (mut source, mut diagnostician) =
        (Source::new(Arc::clone(&target)), Diagnostician::new(target));
    let mut times_ms = Vec::new();
    for _ in 0..=POLLS {
        let began = Instant::now();
        let report = diagnostician.on_sample(source.poll().await.unwrap(), &[]);
        times_ms.push(began.elapsed().as_secs_f64() * 1000.0);
        let applications = report.measures.connections.applications.iter();
        let staged = applications.filter(|held| held.application.starts_with("service-"));
        assert_eq!(staged.map(|held| held.total).sum::<u64>(), count as u64);
        tokio::time::sleep(BETWEEN_POLLS).await;
    }
    source.close().await;
    median(&times_ms[1..])
}

/// The peak resident memory of a daemon that watches only this target, and the series in its scrape.
async fn daemon_figures(url: &str, count: usize) -> (f64, usize) {
    let daemon = Daemon::start(&Config::quick().target(TARGET, url)).await;
    daemon.polls(DAEMON_POLLS).await;
    let metrics = daemon.metrics().await;
    assert_eq!(metrics.sum("sessions", &[("user", APP_USER)]), count as f64);
    (daemon.process.memory_mb("VmHWM"), metrics.series.len())
}
