//! 500 targets with default settings. They are a few real servers, each under many names.

use std::time::{Duration, Instant};

use crate::harness::meters::process_cpu_ms;
use crate::harness::*;

const TARGETS: usize = 500;
/// A target sees the connections of its server's other names, so fewer servers would mean unusually long lists.
const SERVERS: usize = 20;
const CLIENTS_PER_SERVER: usize = 10;
const SCRAPE_INTERVAL: Duration = Duration::from_secs(5);
const WARM_UP: Duration = Duration::from_secs(20);
const SCRAPES: usize = 12;

pub async fn run(kinds: &[Kind]) {
    let (mut servers, mut clients) = (Vec::new(), Vec::new());
    for &kind in kinds.iter().cycle().take(SERVERS) {
        let server = Server::start(kind).await;
        server.create_orders().await;
        let unlimited = server.pick(
            "CREATE EXTENSION pg_stat_statements; ALTER ROLE dbtriage CONNECTION LIMIT -1",
            "ALTER USER dbtriage WITH MAX_USER_CONNECTIONS 0",
        );
        server.run(unlimited).await;
        for _ in 0..CLIENTS_PER_SERVER {
            clients.push(server.session("storefront").await);
        }
        servers.push(server);
    }
    let names = (0..TARGETS).zip(servers.iter().cycle());
    let config = names.fold(Config::defaults(), |config, (number, server)| {
        let url = format!("{}?sslmode=disable", server.url());
        config.target(&format!("db-{number}"), &url)
    });
    let daemon = Daemon::start(&config).await;
    let is_all_up = |metrics: &Metrics| metrics.sum("up", &[]) == TARGETS as f64;
    daemon.metrics_where("all to be up", is_all_up).await;
    // Until every target has had its first round of slow reads, and its second.
    tokio::time::sleep(WARM_UP).await;

    let before = daemon.metrics().await;
    let (began, cpu_ms) = (Instant::now(), process_cpu_ms(daemon.process.id()));
    let mut scrapes_ms = Vec::new();
    for _ in 0..SCRAPES {
        tokio::time::sleep(SCRAPE_INTERVAL).await;
        let asked = Instant::now();
        daemon.get("/metrics").await.ok();
        scrapes_ms.push(asked.elapsed().as_secs_f64() * 1e3);
    }
    let cores =
        (process_cpu_ms(daemon.process.id()) - cpu_ms) / 1e3 / began.elapsed().as_secs_f64();
    let after = daemon.metrics().await;
    assert!(is_all_up(&after));
    let added = |name| after.sum(name, &[]) - before.sum(name, &[]);
    println!(
        "| Targets | Polls | Missed | Missed while starting | Cores | Peak memory, MB | Series | Scrape, ms |"
    );
    println!("|---|---|---|---|---|---|---|---|");
    println!(
        "| {TARGETS} | {} | {} | {} | {cores:.2} | {:.0} | {} | {:.0} |",
        added("polls_total"),
        added("polls_missed_total"),
        before.sum("polls_missed_total", &[]),
        daemon.process.memory_mb("VmHWM"),
        after.series.len(),
        median(&scrapes_ms),
    );
}
