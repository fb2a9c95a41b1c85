//! The wait graph against a version that is too simple to be wrong.

use std::collections::BTreeSet;

use dbtriage::diagnosis::locks::wait_graph::WaitGraph;
use dbtriage::sample::{Blocker, Layer, Sample, Session, SessionId, SessionState, Wait, WaitAge};
use fastrand::Rng;

type Ids = BTreeSet<u64>;

/// Some wait twice, as a parallel query does, and some for a holder that cannot be seen.
fn random_sample(rng: &mut Rng) -> Sample {
    let (count, mut sample) = (rng.u64(1..12), Sample::default());
    for own in 0..count {
        let id = SessionId::Connection(own);
        let session = Session::new(id.clone(), SessionState::Active);
        sample.sessions.insert(session);
        for _ in 0..[0, 0, 1, 1, 1, 2][rng.usize(..6)] {
            let others: Ids = (0..rng.u8(..3)).map(|_| rng.u64(..count)).collect();
            let blockers = others.into_iter().filter(|other| *other != own);
            sample.waits.push(Wait {
                waiter: id.clone(),
                layer: [Layer::Metadata, Layer::Row, Layer::Advisory][rng.usize(..3)],
                object: "orders".into(),
                mode: None,
                age: WaitAge::Seconds(1.0),
                blockers: blockers
                    .map(SessionId::Connection)
                    .map(Blocker::shown)
                    .collect(),
            });
        }
    }
    rng.shuffle(&mut sample.waits);
    sample
}

fn number(id: &SessionId) -> u64 {
    id.connection().unwrap()
}

struct Naive<'a>(&'a Sample);

impl Naive<'_> {
    fn waiters(&self) -> Ids {
        self.0
            .waits
            .iter()
            .map(|wait| number(&wait.waiter))
            .collect()
    }

    fn blockers(&self, id: u64) -> Ids {
        let waits = self
            .0
            .waits
            .iter()
            .filter(|wait| number(&wait.waiter) == id);
        waits
            .flat_map(|wait| &wait.blockers)
            .map(|blocker| number(&blocker.id))
            .collect()
    }

    /// All that `id` waits for, directly or not.
    fn ahead(&self, id: u64) -> Ids {
        self.0.sessions.iter().fold(self.blockers(id), |known, _| {
            let further = known.iter().flat_map(|other| self.blockers(*other));
            further.chain(known.iter().copied()).collect()
        })
    }

    /// Only where there is no cycle. A holder that cannot be seen is one edge away.
    fn depth(&self, id: u64) -> usize {
        let onward = self.blockers(id).into_iter().map(|other| self.depth(other));
        onward.max().unwrap_or(0) + usize::from(self.waiters().contains(&id))
    }
}

#[test]
fn roots_cycles_and_depth_agree_with_a_naive_search() {
    let (mut with_cycles, mut with_chains) = (0, 0);
    for seed in 0..2000 {
        let sample = random_sample(&mut Rng::with_seed(seed));
        let graph = WaitGraph::new(&sample, &vec![1.0; sample.waits.len()]);
        let ids_at = |indexes: &[usize]| -> Ids {
            let ids = Ids::from_iter(
                indexes
                    .iter()
                    .map(|index| number(&graph.waiters[*index].session.id)),
            );
            assert_eq!(ids.len(), indexes.len(), "seed {seed}: counted twice");
            ids
        };
        let naive = Naive(&sample);
        let waiters = naive.waiters();
        let ahead = Vec::from_iter(
            sample
                .sessions
                .iter()
                .map(|one| naive.ahead(number(&one.id))),
        );
        let ahead = |id: u64| &ahead[id as usize];
        let behind = |id: u64| {
            Ids::from_iter(
                waiters
                    .iter()
                    .copied()
                    .filter(|waiter| ahead(*waiter).contains(&id)),
            )
        };

        let everyone = Vec::from_iter(0..graph.waiters.len());
        assert_eq!(ids_at(&everyone), waiters, "seed {seed}");
        let roots = graph
            .roots
            .iter()
            .map(|root| (number(&root.session.id), ids_at(&root.waiters)));
        let expected_roots = (sample.sessions.iter().map(|one| number(&one.id)))
            .map(|id| (id, behind(id)))
            .filter(|(id, stuck)| !waiters.contains(id) && !stuck.is_empty());
        assert_eq!(
            BTreeSet::from_iter(roots),
            expected_roots.collect(),
            "seed {seed}"
        );
        assert!(
            graph
                .roots
                .iter()
                .rev()
                .is_sorted_by_key(|root| root.waiters.len()),
            "seed {seed}"
        );

        let cycles: BTreeSet<Ids> = (waiters.iter())
            .map(|id| ahead(*id) & &behind(*id))
            .filter(|members| !members.is_empty())
            .collect();
        assert_eq!(graph.cycles.len(), cycles.len(), "seed {seed}");
        assert!(
            graph
                .cycles
                .iter()
                .all(|members| cycles.contains(&ids_at(members))),
            "seed {seed}"
        );

        for waiter in &graph.waiters {
            let id = number(&waiter.session.id);
            let its_roots = waiter
                .roots
                .iter()
                .map(|index| number(&graph.roots[*index].session.id));
            assert_eq!(
                Ids::from_iter(its_roots),
                ahead(id) - &waiters,
                "seed {seed}"
            );
            let its_cycles = waiter
                .cycles
                .iter()
                .map(|index| ids_at(&graph.cycles[*index]));
            let reached = cycles.iter().filter(|members| members.is_subset(ahead(id)));
            assert_eq!(
                BTreeSet::from_iter(its_cycles),
                reached.cloned().collect(),
                "seed {seed}"
            );
            assert_eq!(waiter.blocks_others, !behind(id).is_empty(), "seed {seed}");
        }

        if cycles.is_empty() {
            let depth = waiters.iter().map(|id| naive.depth(*id)).max();
            assert_eq!(graph.depth, depth.unwrap_or(0), "seed {seed}");
            with_chains += usize::from(graph.depth >= 3);
        } else {
            with_cycles += 1;
        }
    }
    assert!(
        with_cycles > 200 && with_chains > 200,
        "{with_cycles} {with_chains}"
    );
}
