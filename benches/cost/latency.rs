//! From the start of a wait until `/metrics` names its root, with default settings.

use std::time::{Duration, Instant};

use crate::harness::*;

const TRIALS: u32 = 20;
const BETWEEN_SCRAPES: Duration = Duration::from_millis(10);

pub async fn run(kinds: &[Kind]) {
    println!("| Server | Wait | Median, s | Longest, s |\n|---|---|---|---|");
    for &kind in kinds {
        let server = Server::start(kind).await;
        server.create_orders().await;
        let daemon = Daemon::start(&Config::defaults().target(TARGET, &server.url())).await;
        for (layer, blocked) in [
            ("metadata", "ALTER TABLE orders ALTER total SET DEFAULT 1"),
            ("row", "UPDATE orders SET total = 2 WHERE id = 1"),
        ] {
            let mut seconds = Vec::new();
            for trial in 0..TRIALS {
                // The waits begin at even steps across a tick.
                let phase = Duration::from_secs(1) * trial / TRIALS;
                seconds.push(until_named(&server, &daemon, blocked, phase).await);
            }
            let (middle, longest) = (median(&seconds), quantile(&seconds, 1.0));
            println!(
                "| `{}` | {layer} | {middle:.2} | {longest:.2} |",
                kind.name()
            );
        }
    }
}

async fn until_named(server: &Server, daemon: &Daemon, blocked: &str, phase: Duration) -> f64 {
    let waiters = |metrics: &Metrics| {
        metrics.sum("root_blocker_waiters", &[("application_name", "checkout")])
    };
    let mut holder = server.session("checkout").await;
    let mut waiter = server.session("refunds").await;
    holder
        .run("BEGIN; UPDATE orders SET total = 1 WHERE id = 1")
        .await;
    (daemon.metrics_where("no root", |metrics| waiters(metrics) == 0.0)).await;
    tokio::time::sleep(phase).await;

    let began = Instant::now();
    waiter.start(blocked);
    while waiters(&daemon.metrics().await) == 0.0 {
        assert!(began.elapsed() < PATIENCE, "the root is never named");
        tokio::time::sleep(BETWEEN_SCRAPES).await;
    }
    let seconds = began.elapsed().as_secs_f64();
    holder.run("ROLLBACK").await;
    waiter.finish().await.unwrap();
    seconds
}
