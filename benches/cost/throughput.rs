//! The throughput of sysbench and pgbench, in rounds with the daemon running and with it stopped.

use std::time::{Duration, Instant};

use crate::harness::*;

/// Many short rounds, since a machine's speed wanders from second to second.
const PAIRS: usize = 150;
const ROUND: Duration = Duration::from_secs(1);
const TABLES: [&str; 2] = ["--tables=2", "--table-size=10000"];
const TIME: &str = "--time=400";

pub async fn run(kinds: &[Kind]) {
    println!("| Server | Transactions a second without | With | Lost | 95% interval |");
    println!("|---|---|---|---|---|");
    for &kind in kinds {
        let server = Server::start(kind).await;
        let _load = if kind.is_postgres() {
            server.run("CREATE EXTENSION pg_stat_statements").await;
            Pgbench::prepare(&server, &["--scale=4"]);
            let pgbench = Pgbench::start_builtin(&server, &["--client=4", TIME]);
            (Some(pgbench), None)
        } else {
            Sysbench::prepare(&server, &TABLES);
            let arguments = [&TABLES[..], &["--threads=4", "--db-ps-mode=disable", TIME]].concat();
            (None, Some(Sysbench::start(&server, &arguments)))
        };
        let daemon = Daemon::start(&Config::defaults().target(TARGET, &server.url())).await;
        daemon.polls(5).await;
        let mut admin = server.admin().await;

        // Stopping the process keeps its connections and its slow schedule, as if it had run all along.
        let mut rate = async |signal: &str| {
            daemon.process.signal(signal);
            transactions_per_second(&mut admin).await
        };
        let mut pairs = Vec::new();
        for pair in 0..PAIRS {
            // The order alternates, so that a drift in the server's speed cancels out.
            pairs.push(if pair % 2 == 0 {
                (rate("STOP").await, rate("CONT").await)
            } else {
                let with = rate("CONT").await;
                (rate("STOP").await, with)
            });
        }
        let (without, with): (Vec<f64>, Vec<f64>) = pairs.iter().copied().unzip();
        // A mean of each pair's own ratio would lean in our favour.
        let usual = mean(&without);
        let lost: Vec<f64> = (pairs.iter())
            .map(|(without, with)| 100.0 * (without - with) / usual)
            .collect();
        let squares: Vec<f64> = lost.iter().map(|one| (one - mean(&lost)).powi(2)).collect();
        let standard_error = (mean(&squares) / (PAIRS - 1) as f64).sqrt();
        println!(
            "| `{}` | {:.0} | {:.0} | {:.1}% | ±{:.1}% |",
            kind.name(),
            mean(&without),
            mean(&with),
            mean(&lost),
            1.98 * standard_error,
        );
    }
}

async fn transactions_per_second(admin: &mut Session) -> f64 {
    // Both count only the load's transactions, and are current to the moment.
    let count = admin.kind().pick(
        "SELECT pg_snapshot_xmax(pg_current_snapshot())",
        "SELECT count_star FROM performance_schema.events_statements_summary_global_by_event_name
         WHERE event_name = 'statement/sql/commit'",
    );
    let mut read = async || admin.value(count).await.parse::<f64>().unwrap();
    let (before, began) = (read().await, Instant::now());
    tokio::time::sleep(ROUND).await;
    let transactions = read().await - before;
    assert!(transactions > 0.0, "the load has stopped");
    transactions / began.elapsed().as_secs_f64()
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}
