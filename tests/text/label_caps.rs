//! Whatever names clients choose, and however they come and go, the label values stay few.

use std::collections::BTreeSet;
use std::sync::Arc;

use dbtriage::config::Target;
use dbtriage::diagnosis::Diagnostician;
use dbtriage::report::OTHER;
use dbtriage::sample::{Collector, Gap, Sample, Session, SessionId, SessionState};
use fastrand::Rng;

/// As docs/metrics.md promises for one hour, and `other`.
const MOST_VALUES: usize = 201;

fn session(id: u64, rng: &mut Rng) -> Session {
    let mut name = |variety: u32| match rng.u8(..20) {
        0 => OTHER.to_owned(),
        1 => String::new(),
        _ => format!("n{}", rng.u32(..variety)),
    };
    Session {
        database: name(30).into(),
        user: name(500).into(),
        application: name(1_000_000).into(),
        idle_seconds: Some(100.0),
        transaction: Some(Box::default()),
        ..Session::new(SessionId::Connection(id), SessionState::IdleInTransaction)
    }
}

#[test]
fn churn_is_capped_and_loses_no_session() {
    for seed in 0..8 {
        let rng = &mut Rng::with_seed(seed);
        let target = Target::from_url("postgres://db", &Arc::default()).unwrap();
        let mut diagnostician = Diagnostician::new(Arc::new(target));
        let mut sample = Sample::default();
        for collector in [Collector::Sessions, Collector::Transactions] {
            sample.coverage.record(collector, Ok::<_, Gap>(()));
        }
        let (mut clients, mut blamed) = (BTreeSet::new(), BTreeSet::new());
        let (mut ids, share_that_stays) = (0.., rng.f64() * 0.9);
        while sample.taken.monotonic_seconds < 3600.0 {
            sample.sessions.retain(|_| rng.f64() < share_that_stays);
            for id in ids.by_ref().take(rng.usize(..60)) {
                sample.sessions.insert(session(id, rng));
            }
            let measures = diagnostician.on_sample(sample.clone(), &[]).measures;
            let counts = measures
                .clients
                .values()
                .flat_map(|client| client.sessions.values());
            assert_eq!(
                counts.sum::<usize>(),
                sample.sessions.iter().len(),
                "seed {seed}"
            );
            clients.extend(measures.clients.into_keys());
            blamed.extend(
                measures
                    .open_findings
                    .into_keys()
                    .map(|labels| labels.application),
            );
            sample.taken.monotonic_seconds += rng.f64() * 90.0;
        }
        // An empty name takes no slot.
        blamed.remove("");
        for count in [clients.len(), blamed.len()] {
            assert!((100..=MOST_VALUES).contains(&count), "seed {seed}: {count}");
        }
    }
}
