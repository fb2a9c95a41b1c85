//! What dbtriage says about a stage, in terms of its actors.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use dbtriage::config::Target;
use dbtriage::diagnosis::Diagnostician;
use dbtriage::source::Source;

use super::script::Actor;
use super::stage::{Actors, Stage};
use crate::harness::Server;

#[derive(Debug, PartialEq)]
pub struct Graph {
    /// Waiter and blocker.
    pub edges: BTreeSet<(Actor, Actor)>,
    pub roots: Actors,
    pub in_cycles: Actors,
}

impl Graph {
    pub fn waiters(&self) -> Actors {
        self.edges.iter().map(|(waiter, _)| *waiter).collect()
    }

    pub fn paths_from(&self, waiter: Actor) -> Actors {
        reachable(&self.edges, waiter)
    }

    pub fn roots_of(&self, waiter: Actor) -> Actors {
        &self.paths_from(waiter) & &self.roots
    }

    pub fn reaches_cycle(&self, waiter: Actor) -> bool {
        !self.paths_from(waiter).is_disjoint(&self.in_cycles)
    }
}

/// `start`, and everyone on a path from it.
pub fn reachable(edges: &BTreeSet<(Actor, Actor)>, start: Actor) -> Actors {
    let mut reached = Actors::from([start]);
    while let Some((_, next)) = edges
        .iter()
        .find(|(from, to)| reached.contains(from) && !reached.contains(to))
    {
        reached.insert(*next);
    }
    reached
}

/// The daemon's poll and diagnosis, without the wait for its next tick.
pub struct Monitor {
    source: Source,
    diagnostician: Diagnostician,
}

impl Monitor {
    pub fn new(server: &Server) -> Monitor {
        // With no time between polls, no wait is too brief to be looked into.
        let settings = dbtriage::config::Settings {
            interval: Duration::ZERO,
            ..Default::default()
        };
        let target = Arc::new(Target::from_url(&server.url(), &Arc::new(settings)).unwrap());
        Monitor {
            source: Source::new(Arc::clone(&target)),
            diagnostician: Diagnostician::new(target),
        }
    }

    /// An error if dbtriage and the server differ even about who waits.
    pub async fn look(&mut self, stage: &mut Stage) -> Result<Graph, String> {
        let kind = stage.server.kind();
        let mut blind_looks = 0;
        let (waiting, locks) = loop {
            let waiting = stage.settle().await;
            if !kind.is_postgres() && !kind.is_mysql_8_or_later() {
                // There the stage reads `innodb_trx` too, whose cache lasts until 100 ms after its latest reader.
                tokio::time::sleep(Duration::from_millis(110)).await;
            }
            // A starved machine can make a poll miss its deadline, which dbtriage then owns up to.
            let sample = self.source.poll().await;
            let locks = sample.map(|sample| self.diagnostician.on_sample(sample, &[]).locks);
            match locks {
                Ok(locks) if locks.complete && stage.settle().await == waiting => {
                    break (waiting, locks);
                }
                blind if blind_looks == 10 => {
                    return Err(format!("dbtriage cannot see: {blind:?}"));
                }
                _ => blind_looks += 1,
            }
        };
        let actor = |id: &String| {
            stage
                .actor(id)
                .ok_or_else(|| format!("{id} is not in the scene: {locks:#?}"))
        };
        let edges = locks
            .waits
            .iter()
            .map(|edge| Ok((actor(&edge.waiter)?, actor(&edge.blocker)?)));
        let graph = Graph {
            edges: edges.collect::<Result<_, String>>()?,
            roots: locks.roots.iter().map(actor).collect::<Result<_, _>>()?,
            in_cycles: locks
                .cycles
                .iter()
                .flatten()
                .map(actor)
                .collect::<Result<_, _>>()?,
        };
        if graph.waiters() != waiting {
            let unseen = &locks.unseen_holders;
            return Err(format!(
                "{waiting:?} wait, but dbtriage says {graph:?} and {unseen:?}"
            ));
        }
        Ok(graph)
    }
}
