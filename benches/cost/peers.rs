//! Servers with 100 idle connections each, watched by dbtriage or by the usual exporter.
//!
//! Each watcher has a server to itself, so that the server's CPU is its doing alone. All are measured at once, under
//! the same load on the machine, and scraped in turn.

use std::time::{Duration, Instant};

use crate::harness::meters::{clients_cpu_ms, process_cpu_ms};
use crate::harness::*;

const IDLE_CONNECTIONS: usize = 100;
const WARM_UP_SECONDS: u32 = 15;
/// The rarest slow read comes once in this time, so each is averaged in at its true weight.
const MEASURED_SECONDS: u32 = 120;
const USUAL_SCRAPE_SECONDS: u32 = 15;

/// What mysqld_exporter needs to see the sessions and the history list, as dbtriage does.
const SESSION_COLLECTORS: [&str; 2] = [
    "--collect.info_schema.processlist",
    "--collect.info_schema.innodb_metrics",
];

enum Watcher {
    Ours(Daemon),
    Peer(Exporter),
}

struct Subject<'a> {
    watcher: Watcher,
    server: &'a Server,
    /// `None` if it is never scraped.
    scrape_seconds: Option<u32>,
}

/// CPU is for each second.
#[derive(Clone, Copy)]
struct Cost {
    own_cpu_ms: f64,
    server_cpu_ms: f64,
    scrape_ms: f64,
    gzip_scrape_ms: f64,
    memory_mb: f64,
}

pub async fn run(kinds: &[Kind]) {
    programs::folder("exporters_0_17");
    println!(
        "| Server | Figure | dbtriage | Peer | Ratio | Must | Goal |\n|---|---|---|---|---|---|---|"
    );
    for &kind in kinds {
        one_target(kind).await;
    }
}

fn row(server: &str, figure: &str, ours: f64, peer: f64, [must, goal]: [&str; 2]) {
    let ratio = match ours / peer {
        ratio if ratio < 0.3 => format!("1/{:.1}", 1.0 / ratio),
        ratio => format!("{ratio:.2}"),
    };
    println!("| {server} | {figure} | {ours:.2} | {peer:.2} | {ratio} | {must} | {goal} |");
}

async fn one_target(kind: Kind) {
    let mut servers = Vec::new();
    for _ in 0..kind.pick(5, 6) {
        servers.push(staged(kind).await);
    }
    let (unwatched, _idle) = staged(kind).await;
    let mut subjects = Vec::new();
    for (place, (server, _)) in servers.iter().enumerate() {
        let config = Config::defaults().target(TARGET, &without_tls(server));
        let flags = kind.pick(&[][..], &SESSION_COLLECTORS);
        let ours = async |config| Watcher::Ours(Daemon::start(&config).await);
        let peer = async |flags| Watcher::Peer(Exporter::with_flags(server, flags).await);
        let (watcher, scrape_seconds) = match place {
            0 => (ours(config).await, None),
            1 => (ours(config).await, Some(1)),
            2 => (peer(flags).await, Some(1)),
            3 => (
                ours(config.with("exporter_metrics", true)).await,
                Some(USUAL_SCRAPE_SECONDS),
            ),
            4 => (peer(flags).await, Some(USUAL_SCRAPE_SECONDS)),
            _ => (peer(&[]).await, Some(1)),
        };
        subjects.push(Subject {
            watcher,
            server,
            scrape_seconds,
        });
    }
    let costs = measure(&subjects, &unwatched);
    for subject in &subjects {
        if let Watcher::Ours(daemon) = &subject.watcher {
            assert_eq!(
                daemon.metrics().await.sum("sessions", &[]),
                IDLE_CONNECTIONS as f64
            );
        }
    }

    let [poll, ours, peer, exporting, usual] = [0, 1, 2, 3, 4].map(|place| costs[place]);
    let row =
        |figure, ours, peer, aims| row(&format!("`{}`", kind.name()), figure, ours, peer, aims);
    let (server_aims, none) = (kind.pick(["1/12", "1/30"], ["1/6", "1/15"]), ["", ""]);
    row(
        "Server CPU, a poll against a scrape, ms",
        poll.server_cpu_ms,
        peer.server_cpu_ms,
        server_aims,
    );
    if let Some(bare) = costs.get(5) {
        row(
            "The same, against the default collectors alone",
            poll.server_cpu_ms,
            bare.server_cpu_ms,
            none,
        );
    }
    row(
        "Own CPU, a poll against a scrape, ms",
        poll.own_cpu_ms,
        peer.own_cpu_ms,
        ["1/15", "1/30"],
    );
    row(
        "Own CPU, both scraped each second, ms",
        ours.own_cpu_ms,
        peer.own_cpu_ms,
        none,
    );
    row(
        "Time to answer a scrape, ms",
        ours.scrape_ms,
        peer.scrape_ms,
        ["1/20", "1/50"],
    );
    row(
        "The same with gzip, ms",
        ours.gzip_scrape_ms,
        peer.gzip_scrape_ms,
        none,
    );
    row(
        "Resident memory, MB",
        ours.memory_mb,
        peer.memory_mb,
        ["0.85", "0.5"],
    );
    row(
        "With `exporter_metrics`, both scraped every 15 s: server CPU a minute, ms",
        exporting.server_cpu_ms * 60.0,
        usual.server_cpu_ms * 60.0,
        [kind.pick("2", "3.5"), "1"],
    );
    row(
        "Likewise: own CPU a minute, ms",
        exporting.own_cpu_ms * 60.0,
        usual.own_cpu_ms * 60.0,
        none,
    );
    row(
        "Likewise: time to answer a scrape, ms",
        exporting.scrape_ms,
        usual.scrape_ms,
        none,
    );
}

/// One daemon for PostgreSQL, MySQL and PgBouncer, against their three exporters.
pub async fn three_targets() {
    let (postgres, _idle) = staged(Kind::Postgres18).await;
    let (mysql, _idle) = staged(Kind::Mysql84).await;
    let pooler = PgBouncer::start_1_24(
        &postgres,
        &["ignore_startup_parameters = extra_float_digits"],
    )
    .await;
    let _client = pooler.session("storefront").await;
    let config = (Config::defaults().set("exporter_metrics", true))
        .target("postgres", &without_tls(&postgres))
        .target("mysql", &without_tls(&mysql))
        .target(POOLER, &pooler.url());
    let subjects = [
        Watcher::Ours(Daemon::start(&config).await),
        Watcher::Peer(Exporter::of(&postgres).await),
        Watcher::Peer(Exporter::of(&mysql).await),
        Watcher::Peer(Exporter::of_pooler(&pooler).await),
    ]
    .map(|watcher| Subject {
        watcher,
        server: &postgres,
        scrape_seconds: Some(USUAL_SCRAPE_SECONDS),
    });
    let costs = measure(&subjects, &postgres);
    let peers_mb = costs[1..].iter().map(|cost| cost.memory_mb).sum();
    let figure = "With `exporter_metrics`, against the three exporters: resident memory, MB";
    row(
        "Three targets",
        figure,
        costs[0].memory_mb,
        peers_mb,
        ["1/2", "1/3"],
    );
}

async fn staged(kind: Kind) -> (Server, Vec<Session>) {
    let server = Server::start(kind).await;
    server.create_orders().await;
    if kind.is_postgres() {
        server.run("CREATE EXTENSION pg_stat_statements").await;
    }
    server.lift_monitor_limit().await;
    let mut idle = Vec::new();
    for _ in 0..IDLE_CONNECTIONS {
        idle.push(server.session("storefront").await);
    }
    (server, idle)
}

/// As the peers connect.
fn without_tls(server: &Server) -> String {
    format!("{}?sslmode=disable", server.url())
}

impl Subject<'_> {
    fn process(&self) -> &Process {
        match &self.watcher {
            Watcher::Ours(daemon) => &daemon.process,
            Watcher::Peer(exporter) => &exporter.process,
        }
    }

    fn cpu_ms(&self) -> [f64; 2] {
        [
            process_cpu_ms(self.process().id()),
            clients_cpu_ms(self.server),
        ]
    }

    /// How long it took, in ms.
    fn scrape(&self, client: &ureq::Agent, encoding: &str) -> f64 {
        let address = match &self.watcher {
            Watcher::Ours(daemon) => daemon.address(),
            Watcher::Peer(exporter) => exporter.address(),
        };
        let request = client
            .get(format!("http://{address}/metrics"))
            .header("accept-encoding", encoding);
        let asked = Instant::now();
        let body = request.call().unwrap().into_body().read_to_vec().unwrap();
        let scrape_ms = asked.elapsed().as_secs_f64() * 1e3;
        let text = match encoding {
            "gzip" => std::io::read_to_string(flate2::read::GzDecoder::new(&body[..])).unwrap(),
            _ => String::from_utf8(body).unwrap(),
        };
        let metrics = Metrics::parse(text);
        let ups = ["up", "pg_up", "mysql_up", "pgbouncer_up"]
            .map(|name| metrics.matching(name, &[]))
            .concat();
        assert!(
            !ups.is_empty() && ups.iter().all(|up| up.value == 1.0),
            "{metrics:?}"
        );
        scrape_ms
    }
}

/// What `unwatched` spends by itself, as on autovacuum's workers, is taken off each server's CPU.
fn measure(subjects: &[Subject<'_>], unwatched: &Server) -> Vec<Cost> {
    // It keeps its connections, as Prometheus does.
    let client = ureq::Agent::config_builder()
        .proxy(None)
        .max_idle_age(PATIENCE)
        .build()
        .new_agent();
    // For each subject, the times of its scrapes.
    let scrape_for = |seconds: u32, encoding: &str| {
        let (began, mut times_ms) = (Instant::now(), vec![Vec::new(); subjects.len()]);
        for second in 0..seconds {
            for (place, subject) in subjects.iter().enumerate() {
                if subject
                    .scrape_seconds
                    .is_some_and(|every| second % every == 0)
                {
                    times_ms[place].push(subject.scrape(&client, encoding));
                }
                let due = f64::from(second) + (place + 1) as f64 / subjects.len() as f64;
                std::thread::sleep(Duration::from_secs_f64(due).saturating_sub(began.elapsed()));
            }
        }
        let typical = |times: &Vec<f64>| {
            if times.is_empty() {
                f64::NAN
            } else {
                median(times)
            }
        };
        Vec::from_iter(times_ms.iter().map(typical))
    };
    // Prometheus asks for gzip, so whatever memory that takes is counted.
    let gzip_scrapes_ms = scrape_for(WARM_UP_SECONDS, "gzip");
    let before = Vec::from_iter(subjects.iter().map(Subject::cpu_ms));
    let unwatched_before_ms = clients_cpu_ms(unwatched);
    let scrapes_ms = scrape_for(MEASURED_SECONDS, "identity");
    let baseline_ms = [0.0, clients_cpu_ms(unwatched) - unwatched_before_ms];
    let cost = |(place, subject): (usize, &Subject<'_>)| {
        let after = subject.cpu_ms();
        let [own_cpu_ms, server_cpu_ms] = [0, 1].map(|of| {
            (after[of] - before[place][of] - baseline_ms[of]) / f64::from(MEASURED_SECONDS)
        });
        Cost {
            own_cpu_ms,
            server_cpu_ms,
            scrape_ms: scrapes_ms[place],
            gzip_scrape_ms: gzip_scrapes_ms[place],
            memory_mb: subject.process().memory_mb("VmRSS"),
        }
    };
    subjects.iter().enumerate().map(cost).collect()
}
