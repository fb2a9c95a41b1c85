//! Random scenes on a primary and its replica, in which the first action is followed until no one waits.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use dbtriage::diagnosis::Diagnostician;
use dbtriage::report::{self, Action, ActionKind, Report};
use dbtriage::source::Source;

use super::advice_stage::{Extra, Stage};
use super::setting;
use crate::harness::*;

drill_by_kind!(
    following_the_advice_does_no_harm,
    [postgres_18, mysql_8_4, mariadb]
);
async fn following_the_advice_does_no_harm(kind: Kind) {
    let mut stage = Stage::new(kind).await;
    let mut monitor = Monitor::new(&stage.pair);
    let (first_seed, scenes) = (setting("FIRST_SEED", 0), setting("SCENES", 10));
    let mut tally: BTreeMap<String, usize> = BTreeMap::new();
    for seed in first_seed..first_seed + scenes {
        let extra = stage.play(seed).await;
        let mut followed = BTreeSet::new();
        for is_lifted in [false, true] {
            while let Some(action) = next_action(&mut stage, &mut monitor, is_lifted).await {
                println!("  {}: {}", action.target, action.sql);
                assert!(
                    followed.insert((action.target.clone(), action.sql.clone())),
                    "offered twice: {action:#?}"
                );
                stage.follow(&action).await;
                *tally.entry(action.kind.to_string()).or_default() += 1;
            }
            if !is_lifted {
                *tally.entry(format!("left waiting: {extra:?}")).or_default() +=
                    stage.waiting().await.len();
                stage.lift().await;
            }
        }
        stage.clear().await;
        *tally.entry(format!("scenes: {extra:?}")).or_default() += 1;
    }
    println!("{}: {tally:#?}", kind.name());
    assert!(
        tally[&ActionKind::Terminate.to_string()] as u64 >= scenes / 2,
        "too few checks"
    );
    assert!(tally.contains_key(&format!("scenes: {:?}", Extra::Applier)) || scenes < 5);
}

/// `None` once no one waits but behind a session that the server itself shows to be unsafe to end.
async fn next_action(stage: &mut Stage, monitor: &mut Monitor, is_lifted: bool) -> Option<Action> {
    eventually("an action, or everyone to be free who can be", async || {
        stage.settle().await;
        let reports = monitor.look().await;
        // Giving up a replica's guarantee is a choice, and not one of the safe steps.
        let findings = reports.iter().flat_map(|report| &report.findings);
        let mut about_waits = findings.filter(|one| {
            one.level > report::Level::Info && one.kind != report::Kind::CommitsStalled
        });
        if let Some(action) = about_waits.find_map(|finding| finding.actions.first()) {
            return Ok(Some(action.clone()));
        }
        let unsafe_to_end = if is_lifted {
            Vec::new()
        } else {
            stage.unsafe_to_end().await
        };
        let waiting = stage.waiting().await;
        let is_excused = |(target, id): &(&str, String)| {
            *target == PRIMARY && leads_to(&reports[0], id, &unsafe_to_end)
        };
        ensure(
            waiting.iter().all(is_excused),
            (
                waiting,
                Vec::from_iter(reports.iter().map(|one| (&one.findings, &one.locks))),
            ),
        )
        .map(|()| None)
    })
    .await
}

fn leads_to(report: &Report, waiter: &str, roots: &[String]) -> bool {
    let mut reached = BTreeSet::from([waiter]);
    while let Some(edge) = (report.locks.waits.iter())
        .find(|edge| reached.contains(&*edge.waiter) && !reached.contains(&*edge.blocker))
    {
        reached.insert(&edge.blocker);
    }
    roots.iter().any(|root| reached.contains(root.as_str()))
}

/// The daemon's polls of the primary and then the replica, without the wait for a tick.
struct Monitor(Vec<(Source, Diagnostician)>);

impl Monitor {
    fn new(pair: &Pair) -> Monitor {
        let folder = Folder::new("monitor");
        let config = pair.config().threshold("lock_wait", "0s");
        let file = folder.write("dbtriage.toml", config.to_string());
        let config =
            dbtriage::config::Config::load(Some(&file), &[], &dbtriage::declared()).unwrap();
        let watch = |target| {
            let mut source = Source::new(Arc::clone(target));
            source.seeks_replayed_locks = true;
            (source, Diagnostician::new(Arc::clone(target)))
        };
        Monitor(config.targets.iter().map(watch).collect())
    }

    async fn look(&mut self) -> Vec<Arc<Report>> {
        let mut reports = Vec::new();
        for (source, diagnostician) in &mut self.0 {
            let report = match source.poll().await {
                Ok(sample) => diagnostician.on_sample(sample, &reports),
                Err(outage) => diagnostician.on_outage(outage, dbtriage::source::now()),
            };
            reports.push(Arc::new(report));
        }
        reports
    }
}
