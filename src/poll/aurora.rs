//! `follow_aurora_instances`: which instances to watch, and when one that does not answer is down.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use tokio::time::Instant;

use crate::config::{Following, Target};
use crate::report::Report;
use crate::sample::{AuroraCluster, OutageReason};

/// Twice what a cluster can have.
const MAX_INSTANCES: usize = 32;
/// In slow intervals. An instance is listed for some minutes before its endpoint works, and after it has gone.
const GRACE_ROUNDS: u32 = 10;

/// What is remembered for each target that follows its cluster, by name.
#[derive(Default)]
pub(super) struct Clusters(HashMap<String, Cluster>);

#[derive(Default)]
struct Cluster {
    listed: BTreeSet<String>,
    /// The instance that the configured target itself reaches.
    reached: Option<String>,
    down_since: Option<Instant>,
}

fn view(report: &Report) -> Option<&AuroraCluster> {
    report.sample.as_ref().ok()?.slow.aurora.as_ref()
}

impl Clusters {
    /// The listed instances that no configured target watches.
    pub fn found(
        &mut self,
        configured: &[Arc<Target>],
        reports: &[Arc<Report>],
    ) -> Vec<Arc<Target>> {
        let mut earlier = std::mem::take(&mut self.0);
        let mut found: Vec<Arc<Target>> = Vec::new();
        for origin in configured.iter().filter(|target| follows(target)) {
            let mut cluster = earlier.remove(&origin.name).unwrap_or_default();
            let own = reports.iter().find(|report| report.target == *origin);
            let peers = reports
                .iter()
                .filter(|report| origin.is_peer_of(&report.target));
            let peers = Vec::from_iter(peers.map(AsRef::as_ref));
            cluster.learn(origin, own.map(AsRef::as_ref), &peers);
            let by_others = peers.iter().filter(|peer| !peer.target.is_found());
            let watched = by_others.filter_map(|peer| Some(&view(peer)?.own_instance));
            let watched = BTreeSet::from_iter(watched.chain(&cluster.reached));
            for instance in cluster.listed.iter().filter(|one| !watched.contains(one)) {
                let is_new = |new: &Arc<Target>| {
                    let is_it = |known: &Arc<Target>| {
                        known.name == new.name || known.url.to_string() == new.url.to_string()
                    };
                    !configured.iter().chain(&found).any(is_it)
                };
                let new = origin.aurora_instance(instance).filter(is_new);
                found.extend(new);
            }
            self.0.insert(origin.name.clone(), cluster);
        }
        found
    }
}

pub(super) fn follows(target: &Target) -> bool {
    matches!(target.following, Following::Instances { .. })
}

impl Cluster {
    /// While nothing answers, the list stays as it was.
    fn learn(&mut self, origin: &Target, own: Option<&Report>, peers: &[&Report]) {
        let is_down = own.is_some_and(|report| report.sample.is_err());
        self.down_since = is_down.then(|| self.down_since.unwrap_or_else(Instant::now));
        if let Some(view) = own.and_then(view) {
            self.reached = Some(view.own_instance.clone());
        } else if (self.down_since)
            .is_some_and(|since| since.elapsed() > origin.settings.slow_interval)
        {
            // The cluster's endpoint may fail while the instance behind it does not.
            self.reached = None;
        }
        // One `cluster` may hold the instances of several Aurora clusters.
        let is_listed = |peer: &&Report| {
            view(peer).is_some_and(|view| self.listed.contains(&view.own_instance))
        };
        let members = own
            .into_iter()
            .chain(peers.iter().copied().filter(is_listed));
        let views = Vec::from_iter(
            members.filter_map(|member| Some((member.is_of_primary(), view(member)?))),
        );
        // A reader's copy may lag, so only the writer's takes an instance off the list.
        let listed: BTreeSet<&str> = match views.iter().find(|(is_writer, _)| *is_writer) {
            Some((_, writers)) => writers.instances().collect(),
            None => (views.iter().flat_map(|(_, view)| view.instances()))
                .chain(self.listed.iter().map(String::as_str))
                .collect(),
        };
        self.listed = listed
            .into_iter()
            .take(MAX_INSTANCES)
            .map(str::to_owned)
            .collect();
    }
}

/// Keeps the outage of an instance that was found from being reported, while it may only be coming or going.
#[derive(Default)]
pub(super) struct Absence {
    since: Option<Instant>,
    was_writer: bool,
    is_reported: bool,
}

impl Absence {
    pub fn excuses(&mut self, report: &Report, peers: impl FnOnce() -> Vec<Arc<Report>>) -> bool {
        use OutageReason::{Certificate, Misconfigured, PasswordRejected, TooManyConnections};
        let (Err(outage), true) = (&report.sample, report.target.is_found()) else {
            *self = Self {
                was_writer: report.is_of_primary(),
                ..Self::default()
            };
            return false;
        };
        let grace = report.target.settings.slow_interval * GRACE_ROUNDS;
        let is_overdue = self.since.get_or_insert_with(Instant::now).elapsed() >= grace;
        let is_there = matches!(
            outage.reason,
            Certificate | Misconfigured | PasswordRejected | TooManyConnections
        );
        let runs = said_to_run(&report.target, &peers());
        self.is_reported = self.is_reported && runs != Some(false)
            || self.was_writer
            || is_there
            || is_overdue && runs == Some(true);
        !self.is_reported
    }
}

/// By the best list that has this instance, since one `cluster` may hold several Aurora clusters. `None` if none has it.
pub(super) fn said_to_run(target: &Target, reports: &[Arc<Report>]) -> Option<bool> {
    let Following::Found { instance, .. } = &target.following else {
        return None;
    };
    let peers = reports
        .iter()
        .filter(|report| target.is_peer_of(&report.target));
    let views = peers.filter_map(|peer| Some((peer.is_of_primary(), view(peer)?)));
    let lists = views.filter(|(_, view)| view.instances().any(|one| one == instance));
    let (_, best) = lists.max_by_key(|(is_writer, _)| *is_writer)?;
    Some(best.has_running(instance))
}
