//! Aurora's readers: how far each lags, and which of them no target watches.

use std::collections::BTreeMap;

use crate::config::Following;
use crate::diagnosis::Context;
use crate::diagnosis::cluster::{Member, other_servers};
use crate::human;
use crate::report::{Evidence, Finding, Kind, Level, Measures};
use crate::sample::{AuroraCluster, Collector, Role};

#[derive(Default)]
pub struct AuroraReaders {
    /// By target. A reader that is down has its `target_down`, and is no less watched.
    instances: BTreeMap<String, String>,
}

impl AuroraReaders {
    pub fn measure(&mut self, context: &Context<'_>, out: &mut Measures) {
        let Some(cluster) = &context.sample.slow.aurora else {
            return;
        };
        if context.sample.server.role == Role::Replica {
            out.aurora_replica_lag_seconds = lag_seconds(context, cluster);
            return;
        }

        for peer in other_servers(context).filter_map(Member::of) {
            if let Some(theirs) = &peer.sample.slow.aurora {
                self.instances
                    .insert(peer.target.name.clone(), theirs.own_instance.clone());
            }
        }
        self.instances
            .retain(|name, _| context.peers.iter().any(|peer| peer.target.name == *name));
        out.unwatched_readers = cluster
            .readers
            .iter()
            .map(|reader| reader.instance.clone())
            .filter(|reader| !self.instances.values().any(|watched| watched == reader))
            .collect();
    }
}

fn is_yet_to_name_itself(peer: Member<'_>) -> bool {
    let collector = Collector::AuroraInstances;
    peer.sample.server.is_aurora()
        && peer.target.collects(collector)
        && peer.sample.coverage.iter().all(|(ran, _)| ran != collector)
}

/// The writer's figure if there is one, since a lagging reader's own copy lags too.
fn lag_seconds(context: &Context<'_>, own: &AuroraCluster) -> Option<f64> {
    let writers = other_servers(context)
        .filter_map(Member::of)
        .filter(|peer| peer.sample.server.role == Role::Primary)
        .filter_map(|peer| peer.sample.slow.aurora.as_ref());
    let mut readers = writers.chain([own]).flat_map(|cluster| &cluster.readers);
    let own = readers.find(|reader| reader.instance == own.own_instance)?;
    own.lag_seconds
}

#[derive(serde::Serialize)]
struct ReadersEvidence<'a> {
    unwatched_readers: &'a [String],
}

pub fn blind_spot(context: &Context<'_>) -> Option<Finding> {
    let unwatched = &context.measures.unwatched_readers;
    let mut peers = other_servers(context).filter_map(Member::of);
    let is_known = !unwatched.is_empty() && !peers.any(is_yet_to_name_itself);
    let key: &str = Collector::AuroraInstances.into();
    let remedy = match context.target.following {
        Following::Nothing => {
            "Set follow_aurora_instances = true; or add a target for each reader's instance endpoint, and give it and \
             the writer the same `cluster`. The cluster's reader endpoint will not do: it leads to a different instance each time."
        }
        _ if !context.sample.server.is_aurora() => {
            return Some(Finding {
                summary: "Cannot follow the cluster's instances: this server is not Aurora."
                    .to_owned(),
                object: Some(key.to_owned()),
                remedy: "Remove follow_aurora_instances, and give each server a target of its own."
                    .to_owned(),
                ..context.finding(Kind::BlindSpot, Level::Info, key)
            });
        }
        _ => {
            "A reader that is joining or leaving does not answer yet, or any more. If this lasts, run dbtriage check."
        }
    };
    is_known.then(|| Finding {
        summary: format!(
            "Cannot see what holds {} back on {}: no target of this cluster watches {}.",
            context.advisor().cleanup_name(),
            human::count(unwatched.len(), "Aurora reader"),
            human::list(unwatched, 5)
        ),
        object: Some(key.to_owned()),
        evidence: Evidence::of(ReadersEvidence {
            unwatched_readers: unwatched,
        }),
        remedy: remedy.to_owned(),
        ..context.finding(Kind::BlindSpot, Level::Info, key)
    })
}
