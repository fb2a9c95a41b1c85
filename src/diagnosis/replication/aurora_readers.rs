//! Aurora's readers: how far each lags, and which of them no target watches.

use std::collections::BTreeMap;

use serde_json::json;

use crate::diagnosis::cluster::{Member, other_servers};
use crate::diagnosis::{Context, Detector, Output};
use crate::human;
use crate::report::{Finding, Kind, Level};
use crate::sample::{AuroraCluster, Collector, Role};

#[derive(Default)]
pub struct Aurora {
    /// By target. A reader that is down has its `target_down`, and is no less watched.
    instances: BTreeMap<String, String>,
}

impl Detector for Aurora {
    fn observe(&mut self, context: &Context<'_>, out: &mut Output<'_>) {
        let Some(cluster) = &context.sample.slow.aurora else {
            return;
        };
        if context.sample.server.role == Role::Replica {
            out.measures.aurora_replica_lag_seconds = lag_seconds(context, cluster);
            return;
        }
        let mut awaits_a_slow_read = false;
        for peer in other_servers(context).filter_map(Member::of) {
            if let Some(theirs) = &peer.sample.slow.aurora {
                self.instances
                    .insert(peer.target.name.clone(), theirs.own_instance.clone());
            }
            awaits_a_slow_read |= is_yet_to_name_itself(peer);
        }
        self.instances
            .retain(|name, _| context.peers.iter().any(|peer| peer.target.name == *name));
        let unwatched: Vec<String> = cluster
            .readers
            .iter()
            .map(|reader| reader.instance.clone())
            .filter(|reader| !self.instances.values().any(|watched| watched == reader))
            .collect();
        if !unwatched.is_empty() && !awaits_a_slow_read {
            out.findings.push(blind_spot(context, &unwatched));
        }
        out.measures.unwatched_readers = unwatched;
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
    writers
        .chain([own])
        .flat_map(|cluster| &cluster.readers)
        .find(|reader| reader.instance == own.own_instance)?
        .lag_seconds
}

fn blind_spot(context: &Context<'_>, unwatched: &[String]) -> Finding {
    let key: &str = Collector::AuroraInstances.into();
    Finding {
        summary: format!(
            "Cannot see what holds purge back on {}: no target of this cluster watches {}.",
            human::count(unwatched.len(), "Aurora reader"),
            human::list(unwatched, 5)
        ),
        object: Some(key.to_owned()),
        evidence: json!({ "unwatched_readers": unwatched }),
        remedy: "Add a target for each reader's instance endpoint, and give it and the writer the same `cluster`. \
                 The cluster's reader endpoint will not do: it leads to a different instance each time."
            .to_owned(),
        ..context.finding(Kind::BlindSpot, Level::Info, key)
    }
}
