//! The server is the oracle: random scenes, in which every root that dbtriage names is put to the test, and so
//! is its advice.
//!
//! `DBTRIAGE_ORACLE_SCENES` and `DBTRIAGE_ORACLE_FIRST_SEED` choose the scenes, and `DBTRIAGE_ORACLE_SERVERS`
//! how many servers share them. `--nocapture` shows the tally.

mod advice;
mod advice_stage;
mod checks;
mod graph;
mod script;
mod stage;

use std::cell::RefCell;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, resume_unwind};

use futures_util::FutureExt;
use futures_util::future::join_all;

use self::checks::{Count, Tally};
use self::graph::Monitor;
use self::script::Script;
use self::stage::Stage;
use crate::harness::*;

drill_by_kind!(the_server_agrees, all);
async fn the_server_agrees(kind: Kind) {
    let is_main = matches!(kind, Kind::Postgres18 | Kind::Mysql84);
    let scenes = setting("SCENES", if is_main { 36 } else { 6 });
    let first_seed = setting("FIRST_SEED", 0);
    let seeds = RefCell::new(first_seed..first_seed + scenes);
    let servers = (0..setting("SERVERS", 1)).map(|_| play_scenes(kind, &seeds));

    let (mut tally, mut disputed) = (Tally::new(), Vec::new());
    for (counts, seeds) in join_all(servers).await {
        disputed.extend(seeds);
        for (what, times) in counts {
            *tally.entry(what).or_default() += times;
        }
    }
    println!("{}: {tally:#?}", kind.name());
    assert!(
        disputed.is_empty(),
        "the server disagrees at the seeds {disputed:?}"
    );
    let total = |what| tally.get(&what).copied().unwrap_or(0);
    assert!(
        total(Count::ReplaysGivenUp) * 20 <= total(Count::Replays),
        "too many checks were left out"
    );
    for check in [
        Count::RootsFreedTheWaiter,
        Count::BystandersDidNot,
        Count::RootWasGuilty,
    ] {
        assert!(
            total(check) as u64 >= scenes / 2,
            "too few checks of {check:?}"
        );
    }
}

/// Takes seeds until none is left. Returns those at which the server disagrees.
async fn play_scenes(kind: Kind, seeds: &RefCell<Range<u64>>) -> (Tally, Vec<u64>) {
    let mut stage = Stage::new(kind).await;
    let mut monitor = Monitor::new(&stage.server);
    let (mut tally, mut disputed) = (Tally::new(), Vec::new());
    let next_seed = || seeds.borrow_mut().next();
    while let Some(seed) = next_seed() {
        let script = Script::new(kind, seed);
        let scene = format!("{}, seed {seed}:\n{script}", kind.name());
        let examination = checks::examine(&mut stage, &mut monitor, &script, &mut tally);
        match AssertUnwindSafe(examination).catch_unwind().await {
            Ok(Ok(())) => println!("seed {seed} agrees"),
            Ok(Err(disagreement)) => {
                println!("{scene}{disagreement}\n");
                disputed.push(seed);
            }
            Err(panic) => {
                println!("{scene}");
                resume_unwind(panic);
            }
        }
    }
    (tally, disputed)
}

fn setting(name: &str, default: u64) -> u64 {
    let name = format!("DBTRIAGE_ORACLE_{name}");
    let number = |text: String| {
        text.parse()
            .unwrap_or_else(|_| panic!("{name} is not a number"))
    };
    std::env::var(&name).map_or(default, number)
}
