//! Half an hour of load with random incidents and outages, then ten minutes of healthy load; docs/faults.md has the method.
//!
//! `tests/install sysbench && cargo bench --bench soak`. `SOAK_ROUGH` and `SOAK_HEALTHY` set the two durations, as in
//! `2m`, and `SOAK_SEED` the order of events. It fails on a miss, on growth, and on a false alarm.

#[path = "soak/events.rs"]
mod events;
#[path = "soak/gauges.rs"]
mod gauges;
#[path = "../tests/harness/mod.rs"]
mod harness;
#[path = "soak/site.rs"]
mod site;

use std::collections::{BTreeMap, BTreeSet};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use strum::IntoEnumIterator;

use crate::events::Event;
use crate::gauges::Gauges;
use crate::harness::*;
use crate::site::Site;

const LOOK_EVERY: Duration = Duration::from_secs(1);

fn main() -> ExitCode {
    let setting = |name, default: &str| std::env::var(name).unwrap_or_else(|_| default.into());
    let duration = |name, default| humantime::parse_duration(&setting(name, default)).expect(name);
    let (rough, healthy) = (
        duration("SOAK_ROUGH", "30m"),
        duration("SOAK_HEALTHY", "10m"),
    );
    let seed: u64 = setting("SOAK_SEED", "1").parse().expect("SOAK_SEED");

    let faults = block_on(async {
        let mut sites = [
            Site::start(Kind::Postgres18, rough + healthy).await,
            Site::start(Kind::Mysql84, rough + healthy).await,
        ];
        let mut faults = rough_phase(&mut sites, rough, seed).await;
        faults.extend(healthy_phase(&mut sites, healthy).await);
        faults
    });
    for fault in &faults {
        println!("FAILED: {fault}");
    }
    ExitCode::from(u8::from(!faults.is_empty()))
}

/// Returns what went wrong.
async fn rough_phase(sites: &mut [Site; 2], duration: Duration, seed: u64) -> Vec<String> {
    // So that what is read least often, the counters, is read within an event's time.
    let hastened = Config::defaults()
        .set("slow_interval", "2s")
        .threshold("wraparound_age", events::WRAPAROUND_AGE);
    let config = sites.iter().fold(hastened, |config, site| {
        site.add_to(config, site.proxy.url())
    });
    let daemon = Daemon::start(&config).await;
    let end = Instant::now() + duration;
    let mut random = fastrand::Rng::with_seed(seed);
    let (mut gauges, mut warnings) = (Gauges::default(), BTreeSet::new());
    let watch = async {
        while Instant::now() < end {
            gauges.read(&daemon).await;
            warnings.extend(warnings_of(&daemon).await);
            tokio::time::sleep(LOOK_EVERY).await;
        }
    };
    let [postgres, mysql] = sites;
    let (on_postgres, on_mysql, ()) = tokio::join!(
        stage_events(postgres, &daemon, end, random.fork()),
        stage_events(mysql, &daemon, end, random.fork()),
        watch
    );

    let mut faults = Vec::new();
    println!("\n| Found, of those staged | PostgreSQL | MySQL |\n|---|---|---|");
    for event in Event::iter() {
        let tallies =
            [&on_postgres, &on_mysql].map(|all| all.get(&event).copied().unwrap_or_default());
        println!("| {event:?} | {} | {} |", tallies[0], tallies[1]);
        if tallies.iter().any(|tally| tally.found < tally.staged) {
            faults.push(format!("{event:?} was missed"));
        }
    }
    println!("\nKinds of finding at warning or above: {warnings:?}");
    faults.extend(gauges.judge());
    if daemon.log().contains("panicked") {
        faults.push(format!("a panic:\n{}", daemon.log()));
    }
    faults
}

#[derive(Clone, Copy, Default)]
struct Tally {
    staged: usize,
    found: usize,
}

impl std::fmt::Display for Tally {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} of {}", self.found, self.staged)
    }
}

/// Deals from a shuffled deck, so that a short run meets as many kinds as it can.
async fn stage_events(
    site: &mut Site,
    daemon: &Daemon,
    end: Instant,
    mut random: fastrand::Rng,
) -> BTreeMap<Event, Tally> {
    let mut tallies = BTreeMap::<Event, Tally>::new();
    let mut deck = Vec::new();
    while Instant::now() < end {
        let Some(event) = deck.pop() else {
            deck.extend(Event::iter().filter(|event| event.can_befall(site.server.kind())));
            random.shuffle(&mut deck);
            continue;
        };
        let began = Instant::now();
        let outcome = event.stage(site, daemon, &mut random).await;
        eprintln!(
            "{} {event:?} in {:.0?}: {outcome:?}",
            site.name(),
            began.elapsed()
        );
        let tally = tallies.entry(event).or_default();
        tally.staged += 1;
        tally.found += usize::from(outcome.is_ok());
        site.assert_loaded();
        tokio::time::sleep(Duration::from_millis(random.u64(1000..8000))).await;
    }
    tallies
}

/// A new daemon, since a deadlock's finding stays open for minutes. Returns what went wrong.
async fn healthy_phase(sites: &mut [Site; 2], duration: Duration) -> Vec<String> {
    for site in &*sites {
        site.replica.until_caught_up(&site.server).await;
    }
    let config = sites.iter().fold(Config::defaults(), |config, site| {
        site.add_to(config, &site.server.url())
    });
    let daemon = Daemon::start(&config).await;
    let prometheus = Prometheus::start(&daemon).await;
    let end = Instant::now() + duration;
    let (mut warnings, mut looks) = (BTreeSet::new(), 0);
    let watch = async {
        while Instant::now() < end {
            warnings.extend(warnings_of(&daemon).await);
            looks += 1;
            tokio::time::sleep(LOOK_EVERY).await;
        }
    };
    tokio::join!(watch, sites[0].back_up(), sites[1].back_up());

    println!();
    let metrics = daemon.metrics().await;
    for site in sites {
        site.assert_loaded();
        let rate = metrics.sum("transactions_per_second", &[("target", site.name())]);
        println!("{}: {rate:.0} transactions a second", site.name());
    }
    let log = daemon.log();
    let logged: Vec<_> = (log.lines())
        .filter(|line| line.contains("level=warn") || line.contains("level=error"))
        .collect();
    let alerts = async |selector: &str| -> BTreeSet<String> {
        let ever = format!("count_over_time(ALERTS{{{selector}}}[1y])");
        let series = prometheus.query(&ever).await;
        series.iter().map(|one| one["metric"].to_string()).collect()
    };
    let firing = alerts(r#"alertstate="firing""#).await;
    let pending = alerts(r#"alertstate="pending",severity!="info""#).await;
    println!(
        "Healthy load, {looks} looks: {} warnings, {} warnings logged, {} alerts firing, {} pending above info",
        warnings.len(),
        logged.len(),
        firing.len(),
        pending.len()
    );

    let alarms = warnings.iter().chain(&firing).chain(&pending);
    (alarms.map(String::as_str).chain(logged))
        .map(|alarm| format!("a false alarm: {alarm}"))
        .collect()
}

async fn warnings_of(daemon: &Daemon) -> impl Iterator<Item = String> {
    let findings = daemon.findings().await.into_iter();
    findings
        .filter(|finding| finding["level"] != "info")
        .map(|finding| {
            let text = |key: &str| finding[key].as_str().unwrap_or_default();
            format!("{} {} {}", text("target"), text("kind"), text("object"))
        })
}
