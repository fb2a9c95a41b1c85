//! One target with 100 idle connections, watched by dbtriage and then by the usual exporter, each once a second.

use std::time::{Duration, Instant};

use crate::harness::meters::{clients_cpu_ms, process_cpu_ms};
use crate::harness::*;

const IDLE_CONNECTIONS: usize = 100;
const WARM_UP_SECONDS: u32 = 10;
/// The rarest slow read comes once in this time, so each is averaged in at its true weight.
const MEASURED_SECONDS: u32 = 120;

/// CPU is for each second, which holds one scrape, and for dbtriage one poll too.
struct Cost {
    own_cpu_ms: f64,
    server_cpu_ms: f64,
    scrape_ms: f64,
    memory_mb: f64,
}

pub async fn run(kinds: &[Kind]) {
    println!("| Server | Figure | dbtriage | Peer | Ratio |\n|---|---|---|---|---|");
    for &kind in kinds {
        let server = Server::start(kind).await;
        server.create_orders().await;
        if kind.is_postgres() {
            server.run("CREATE EXTENSION pg_stat_statements").await;
        } else {
            (server.run("GRANT REPLICATION CLIENT ON *.* TO dbtriage")).await;
        }
        let mut idle = Vec::new();
        for _ in 0..IDLE_CONNECTIONS {
            idle.push(server.session("storefront").await);
        }

        // Without TLS, as the peers connect.
        let url = format!("{}?sslmode=disable", server.url());
        let daemon = Daemon::start(&Config::defaults().target(TARGET, &url)).await;
        let ours = measure(&server, &daemon.process, &daemon.address(), "dbtriage_up");
        let poll_cpu_ms = unscraped_cpu_ms(&daemon.process);
        let sessions = daemon.metrics().await.sum("sessions", &[]);
        assert_eq!(sessions, IDLE_CONNECTIONS as f64);
        drop(daemon);

        let (folder, port) = (Folder::new("exporter"), Port::free());
        let exporter = start_exporter(&server, &folder, &port).await;
        let up = server.pick("pg_up", "mysql_up");
        let peer = measure(&server, &exporter, &format!("127.0.0.1:{port}"), up);

        for (figure, ours, peer) in [
            (
                "Own CPU, a poll against a scrape, ms",
                poll_cpu_ms,
                peer.own_cpu_ms,
            ),
            (
                "Own CPU, both scraped each second, ms",
                ours.own_cpu_ms,
                peer.own_cpu_ms,
            ),
            ("Server CPU, ms", ours.server_cpu_ms, peer.server_cpu_ms),
            (
                "Time to answer a scrape, ms",
                ours.scrape_ms,
                peer.scrape_ms,
            ),
            ("Resident memory, MB", ours.memory_mb, peer.memory_mb),
        ] {
            let (name, times) = (kind.name(), peer / ours);
            println!("| `{name}` | {figure} | {ours:.2} | {peer:.2} | 1/{times:.1} |");
        }
    }
}

async fn start_exporter(server: &Server, folder: &Folder, port: &Port) -> Process {
    let mut command =
        programs::debian(server.pick("prometheus-postgres-exporter", "prometheus-mysqld-exporter"));
    let source = server.pick(
        format!("{}?sslmode=disable", server.url()),
        format!(
            "{MONITOR_USER}:{MONITOR_PASSWORD}@(127.0.0.1:{})/",
            server.port()
        ),
    );
    // These two collectors fail on the newer servers, and a failure would be charged to the peer.
    let flags = server.pick(
        "--no-collector.bgwriter",
        "--no-collect.slave_status --collect.info_schema.processlist --collect.info_schema.innodb_metrics",
    );
    command
        .env("DATA_SOURCE_NAME", source)
        .arg(format!("--web.listen-address=127.0.0.1:{port}"))
        .args(flags.split(' '));
    let mut process = Process::spawn(&mut command, folder.join("exporter.log"));
    let url = format!("http://127.0.0.1:{port}/metrics");
    process.until_ready(async || try_get(&url).await).await;
    process
}

fn unscraped_cpu_ms(daemon: &Process) -> f64 {
    let before_ms = process_cpu_ms(daemon.id());
    std::thread::sleep(Duration::from_secs(MEASURED_SECONDS.into()));
    (process_cpu_ms(daemon.id()) - before_ms) / f64::from(MEASURED_SECONDS)
}

fn measure(server: &Server, monitor: &Process, address: &str, up_metric: &str) -> Cost {
    // It keeps its connection, as Prometheus does.
    let client = ureq::Agent::config_builder()
        .proxy(None)
        .build()
        .new_agent();
    let url = format!("http://{address}/metrics");
    let scrape_for = |seconds: u32| -> Vec<f64> {
        let began = Instant::now();
        let one = |second: u32| {
            let asked = Instant::now();
            let body = client
                .get(&url)
                .call()
                .unwrap()
                .into_body()
                .read_to_string()
                .unwrap();
            let scrape_ms = asked.elapsed().as_secs_f64() * 1e3;
            let is_up = |line: &str| line.starts_with(up_metric) && line.ends_with(" 1");
            assert!(body.lines().any(is_up), "{body}");
            let due = began + Duration::from_secs(second.into());
            std::thread::sleep(due.saturating_duration_since(Instant::now()));
            scrape_ms
        };
        (1..=seconds).map(one).collect()
    };
    scrape_for(WARM_UP_SECONDS);
    let (own_ms, server_ms) = (process_cpu_ms(monitor.id()), clients_cpu_ms(server));
    let scrapes_ms = scrape_for(MEASURED_SECONDS);
    let seconds = f64::from(MEASURED_SECONDS);
    Cost {
        own_cpu_ms: (process_cpu_ms(monitor.id()) - own_ms) / seconds,
        server_cpu_ms: (clients_cpu_ms(server) - server_ms) / seconds,
        scrape_ms: median(&scrapes_ms),
        memory_mb: monitor.memory_mb("VmRSS"),
    }
}
