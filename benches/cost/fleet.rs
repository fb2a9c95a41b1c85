//! 500 targets with default settings, TLS and SCRAM. They are a few real servers, each under many names.

use std::time::{Duration, Instant};

use crate::harness::meters::process_cpu_ms;
use crate::harness::*;

const TARGETS: usize = 500;
const CLIENTS_PER_SERVER: usize = 10;
const SCRAPE_INTERVAL: Duration = Duration::from_secs(5);
const START: Duration = Duration::from_secs(60);
const SCRAPES: usize = 12;

pub async fn run(kinds: &[Kind]) {
    println!(
        "| Servers | All up after, s | Called down | Logins | Polls | Missed | Cores | Peak memory, MB | Series | Scrape, ms |"
    );
    println!("|---|---|---|---|---|---|---|---|---|---|");
    for servers in [20, 5] {
        fleet(kinds, servers).await;
    }
}

/// To `shop` on PostgreSQL, which is the URL's database.
async fn logins(servers: &[Server]) -> usize {
    let mut total = 0;
    for server in servers {
        let count = server.pick(
            "SELECT sessions FROM pg_stat_database WHERE datname = 'shop'",
            "SELECT variable_value FROM performance_schema.global_status WHERE variable_name = 'Connections'",
        );
        let mut admin = server.admin().await;
        total += admin.value(count).await.parse::<usize>().unwrap();
        admin.close().await;
    }
    total
}

async fn fleet(kinds: &[Kind], server_count: usize) {
    let (mut servers, mut clients) = (Vec::new(), Vec::new());
    for &kind in kinds.iter().cycle().take(server_count) {
        let server = Server::builder(kind)
            .tls()
            .setting("max_connections=300")
            .start()
            .await;
        server.create_orders().await;
        server.lift_monitor_limit().await;
        if kind.is_postgres() {
            server.run("CREATE EXTENSION pg_stat_statements").await;
        }
        for _ in 0..CLIENTS_PER_SERVER {
            clients.push(server.session("storefront").await);
        }
        servers.push(server);
    }
    let names = (0..TARGETS).zip(servers.iter().cycle());
    let config = names.fold(Config::defaults(), |config, (number, server)| {
        config.target(&format!("db-{number}"), &server.verified_url())
    });
    let (earlier_logins, began) = (logins(&servers).await, Instant::now());
    let daemon = Daemon::start(&config).await;
    let ready_seconds = began.elapsed().as_secs_f64();
    let is_all_up = |metrics: &Metrics| metrics.sum("up", &[]) == TARGETS as f64;
    let up_seconds = if is_all_up(&daemon.metrics().await) {
        ready_seconds
    } else {
        daemon.metrics_where("all to be up", is_all_up).await;
        began.elapsed().as_secs_f64()
    };
    tokio::time::sleep(START.saturating_sub(began.elapsed())).await;
    let start_logins = logins(&servers).await - earlier_logins;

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
        "| {server_count} | {up_seconds:.0} | {} | {start_logins} | {} | {} | {cores:.2} | {:.0} | {} | {:.0} |",
        daemon.log().matches("kind=target_down").count(),
        added("polls_total"),
        added("polls_missed_total"),
        daemon.process.memory_mb("VmHWM"),
        after.series.len(),
        median(&scrapes_ms),
    );
}
