//! One look at every target, with no daemon.

use std::sync::Arc;

use futures_util::{StreamExt, stream};

use super::aurora::{self, Clusters};
use crate::config::Target;
use crate::diagnosis::Diagnostician;
use crate::diagnosis::statements::Baseline;
use crate::report::Report;
use crate::sample::{Collector, ExportedRead, Outage, Sample, StatementId, StatementsToInspect};
use crate::source::exporter::{Queries, SeriesScheduler};
use crate::source::{self, Limits, SlowScheduler, Source};
use crate::store::Store;

const TARGETS_AT_ONCE: usize = 32;

struct Look {
    sample: Result<Sample, Outage>,
    exported: Vec<Arc<ExportedRead>>,
    /// What a daemon with the same state directory has found.
    drifting: Vec<(StatementId, Baseline)>,
}

/// The reports come in the order of `targets`, followed by those of the instances that they list.
pub async fn look_once(targets: &[Arc<Target>]) -> Vec<Arc<Report>> {
    look_with(targets, &[]).await
}

/// Like [`look_once`], and it runs the exporters' reads and the user's own queries too.
pub async fn look_at_everything(targets: &[Arc<Target>]) -> Vec<Arc<Report>> {
    look_with(targets, &[Queries::BuiltIn, Queries::Custom]).await
}

async fn look_with(targets: &[Arc<Target>], queries: &[Queries]) -> Vec<Arc<Report>> {
    let mut looks = look_at(targets, queries).await;
    let reports = diagnose_all(targets, &looks);
    let found = Clusters::default().found(targets, &reports);
    if found.is_empty() {
        return reports;
    }
    let mut targets = targets.to_vec();
    for (target, look) in found.iter().zip(look_at(&found, queries).await) {
        if look.sample.is_ok() || aurora::said_to_run(target, &reports) == Some(true) {
            targets.push(Arc::clone(target));
            looks.push(look);
        }
    }
    diagnose_all(&targets, &looks)
}

async fn look_at(targets: &[Arc<Target>], queries: &[Queries]) -> Vec<Look> {
    let looks = stream::iter(targets)
        .map(|target| look(target, queries))
        .buffered(TARGETS_AT_ONCE);
    looks.collect().await
}

fn diagnose_all(targets: &[Arc<Target>], looks: &[Look]) -> Vec<Arc<Report>> {
    let diagnose = |target: &Arc<Target>, look: &Look, peers: &[Arc<Report>]| {
        let mut diagnostician = Diagnostician::new(Arc::clone(target));
        diagnostician.baselines().load(look.drifting.clone());
        let report = match look.sample.clone() {
            Ok(sample) => diagnostician.on_sample(sample, peers),
            Err(outage) => diagnostician.on_outage(outage, source::now()),
        };
        Arc::new(Report {
            exported: look.exported.clone(),
            ..report
        })
    };
    // Each target alone first, so that the members of a cluster can then see each other.
    let pairs = targets.iter().zip(looks);
    let alone = Vec::from_iter(pairs.map(|(target, look)| diagnose(target, look, &[])));
    let with_peers = |(report, look): (&Arc<Report>, _)| {
        let is_peer = |other: &&Arc<Report>| report.target.is_peer_of(&other.target);
        let peers = Vec::from_iter(alone.iter().filter(is_peer).cloned());
        if peers.is_empty() {
            Arc::clone(report)
        } else {
            diagnose(&report.target, look, &peers)
        }
    };
    alone.iter().zip(looks).map(with_peers).collect()
}

async fn look(target: &Arc<Target>, queries: &[Queries]) -> Look {
    let mut drifting = Vec::new();
    if target.collects(Collector::Store) {
        // A look needs no store, and most are taken without one.
        let store = Store::new(&target.settings);
        drifting = store
            .drifting_baselines(&target.name)
            .await
            .unwrap_or_default();
    }
    let to_inspect = StatementsToInspect {
        drifting: drifting.iter().map(|(id, _)| *id).collect(),
        ..StatementsToInspect::default()
    };
    let mut source = Source::new(Arc::clone(target));
    let mut sample = sample(&mut source, target, to_inspect).await;
    let mut exported = Vec::new();
    if let Ok(sample) = &mut sample {
        for &queries in queries {
            let mut scheduler =
                SeriesScheduler::new(queries, source.slow_connection(), target, &sample.server);
            scheduler.read_all(target, sample).await;
            scheduler.close().await;
            exported.extend(scheduler.latest().map(|dated| Arc::clone(&dated.read)));
        }
        for read in &exported {
            (sample.coverage).record(read.collector, read.gap.clone().map_or(Ok(()), Err));
        }
    }
    source.close().await;
    Look {
        sample,
        exported,
        drifting,
    }
}

async fn sample(
    source: &mut Source,
    target: &Arc<Target>,
    to_inspect: StatementsToInspect,
) -> Result<Sample, Outage> {
    source.seeks_replayed_locks = target.cluster.is_some();
    let mut sample = source.poll().await?;
    sample.is_only_look = true;
    // Someone who is looking at a pile-up should not be kept waiting by the slow reads.
    let timeout = if sample.waits.is_empty() {
        Limits::SLOW.deadline
    } else {
        Limits::FAST.statement
    };
    let mut scheduler = SlowScheduler::new(source.slow_connection(), sample.server.clone());
    scheduler.inspect(to_inspect);
    if let Ok(slow) = tokio::time::timeout(timeout, scheduler.read_what_is_due()).await {
        sample.attach(slow);
    }
    Ok(sample)
}
