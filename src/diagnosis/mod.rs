//! Samples in, reports out. Nothing here does I/O, reads a clock or sees an engine's rows.

pub mod advice;
mod availability;
mod cluster;
mod connections;
mod context;
mod label_budget;
pub mod locks;
mod open_findings;
mod pooler;
mod replication;
pub mod statements;
mod storage;
mod transactions;
pub mod window;

use std::sync::Arc;

use self::connections::applications::Applications;
pub use self::context::Context;
use self::label_budget::Labels;
use self::locks::wait_clock::WaitClock;
use self::locks::wait_graph::WaitGraph;
use self::open_findings::OpenFindings;
use self::statements::{Baselines, StatementWatch};
use crate::config::Target;
use crate::report::{Finding, Locks, Measures, Report};
use crate::sample::{Moment, Outage, Sample};

/// How long a finding about an event, such as a deadlock, stays open.
const EVENT_SECONDS: f64 = 5.0 * 60.0;

/// One diagnosis. It may remember earlier polls, and is made anew when the server restarts or is replaced.
pub trait Detector: Send {
    /// Adds its findings, worst first, and its measures.
    fn observe(&mut self, context: &Context<'_>, out: &mut Output<'_>);
}

impl<F: FnMut(&Context<'_>, &mut Output<'_>) + Send> Detector for F {
    fn observe(&mut self, context: &Context<'_>, out: &mut Output<'_>) {
        self(context, out);
    }
}

/// Later diagnoses may read what earlier ones have added.
fn detectors() -> Vec<Box<dyn Detector>> {
    vec![
        Box::new(connections::session_counts::observe),
        Box::new(locks::measures::LockMeasures::default()),
        Box::new(locks::queue::observe),
        Box::new(locks::cycle::observe),
        Box::new(locks::blocking_ddl::BlockingDdl::default()),
        Box::new(locks::wide_lock::observe),
        Box::new(locks::metadata_deadlock_risk::observe),
        Box::new(locks::metadata_deadlock::MetadataDeadlock::default()),
        Box::new(locks::deadlock::Deadlock::default()),
        Box::new(transactions::age::observe),
        Box::new(storage::hit_ratio::HitRatio::default()),
        Box::new(storage::thrashing::Thrashing::default()),
        Box::new(replication::aurora_readers::Aurora::default()),
        Box::new(storage::purge_blocked::PurgeBlocked::default()),
        Box::new(storage::vacuum_blocked::observe),
        Box::new(storage::unused_index::UnusedIndex::default()),
        Box::new(connections::applications::observe),
        Box::new(connections::load::Load::default()),
        Box::new(connections::budget::ConnectionBudget::default()),
        Box::new(connections::exhausted::ConnectionsExhausted::default()),
        Box::new(connections::pool_oversized::PoolOversized::default()),
        Box::new(connections::leak::ConnectionLeak::default()),
        Box::new(connections::churn::ConnectionChurn::default()),
        Box::new(pooler::queue::observe),
        Box::new(pooler::session_state::observe),
        Box::new(connections::missing_safety_net::observe),
        Box::new(availability::blind_spot::observe),
    ]
}

pub struct Output<'a> {
    pub findings: Vec<Finding>,
    pub measures: Measures,
    pub labels: &'a mut Labels,
}

/// Everything that is remembered about one target from poll to poll.
pub struct Diagnostician {
    target: Arc<Target>,
    detectors: Vec<Box<dyn Detector>>,
    statements: StatementWatch,
    /// The latest sample, however long ago.
    latest: Option<Arc<Sample>>,
    lost_contact: bool,
    wait_clock: WaitClock,
    open_findings: OpenFindings,
    labels: Labels,
}

impl Diagnostician {
    pub fn new(target: Arc<Target>) -> Self {
        Self {
            target,
            detectors: detectors(),
            statements: StatementWatch::default(),
            latest: None,
            lost_contact: false,
            wait_clock: WaitClock::default(),
            open_findings: OpenFindings::default(),
            labels: Labels::default(),
        }
    }

    pub fn baselines(&mut self) -> &mut Baselines {
        &mut self.statements.baselines
    }

    /// `peers` are the latest reports of the other targets in the same `cluster`.
    pub fn on_sample(&mut self, mut sample: Sample, peers: &[Arc<Report>]) -> Report {
        pooler::backends::mark(&mut sample, peers);
        let sample = Arc::new(sample);
        let mut previous = self.latest.replace(Arc::clone(&sample));
        if previous
            .take_if(|previous| !sample.server.continues(&previous.server))
            .is_some()
        {
            self.detectors = detectors();
            self.statements.forget_server();
            self.open_findings = OpenFindings::default();
        }
        let previous = previous.filter(|_| !self.lost_contact);
        self.lost_contact = false;
        self.labels.advance(sample.taken);

        let graph = WaitGraph::new(&sample, &self.wait_clock.time(&sample, previous.as_deref()));
        let context = Context {
            target: &self.target,
            sample: &sample,
            previous: previous.as_deref(),
            graph: &graph,
            applications: &Applications::new(&sample),
            peers,
        };
        let mut out = Output {
            findings: Vec::new(),
            measures: Measures::default(),
            labels: &mut self.labels,
        };
        self.statements.observe(&context, &mut out);
        for detector in &mut self.detectors {
            detector.observe(&context, &mut out);
        }
        let Output {
            findings, measures, ..
        } = out;
        let locks = graph.shown(&self.target, &sample);
        let findings = self.open_findings.replace(findings);
        self.report(
            sample.taken,
            Ok(Arc::clone(&sample)),
            findings,
            locks,
            measures,
        )
    }

    pub fn on_outage(&mut self, outage: Outage, now: Moment) -> Report {
        self.lost_contact = true;
        let finding = self
            .open_findings
            .suspend(availability::target_down::finding(
                &self.target,
                &outage,
                now,
            ));
        self.report(
            now,
            Err(outage),
            vec![finding],
            Locks::default(),
            Measures::default(),
        )
    }

    fn report(
        &mut self,
        now: Moment,
        sample: Result<Arc<Sample>, Outage>,
        findings: Vec<Finding>,
        locks: Locks,
        mut measures: Measures,
    ) -> Report {
        for finding in &findings {
            *measures
                .open_findings
                .entry(self.labels.of_finding(finding))
                .or_default() += 1;
        }
        Report {
            target: Arc::clone(&self.target),
            polled: now.wall,
            sample,
            findings,
            locks,
            measures,
            polling: Default::default(),
        }
    }
}
