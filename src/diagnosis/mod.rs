//! Samples in, reports out. Nothing here does I/O, reads a clock or sees an engine's rows.

mod activity;
pub mod advice;
mod availability;
mod cause_clocks;
mod cluster;
mod connections;
mod context;
mod declaration;
mod label_budget;
mod limits;
pub mod locks;
mod measuring;
mod observing;
mod open_findings;
mod pooler;
mod replication;
pub mod statements;
mod storage;
mod symptoms;
mod transactions;
pub mod window;

use std::sync::Arc;

use self::cause_clocks::CauseClocks;
use self::connections::applications::Applications;
pub use self::context::Context;
pub(crate) use self::declaration::diagnosis;
pub use self::declaration::{Detector, Diagnosis, LabelBounds, Output, all, of_kind};
use self::label_budget::Labels;
use self::locks::retry_clock::RetryClock;
use self::locks::wait_clock::WaitClock;
use self::locks::wait_graph::WaitGraph;
use self::measuring::Measuring;
use self::observing::Observer;
use self::open_findings::OpenFindings;
use self::statements::{Baselines, StatementWatch};
use crate::config::Target;
use crate::report::{Finding, Locks, Measures, Report};
use crate::sample::{Moment, Outage, Sample};

/// How long a finding about an event, such as a deadlock, stays open.
pub const EVENT_SECONDS: f64 = 5.0 * 60.0;

fn detectors() -> Vec<Box<dyn Detector>> {
    all().map(|diagnosis| (diagnosis.detector)()).collect()
}

/// Everything that is remembered about one target from poll to poll.
pub struct Diagnostician {
    target: Arc<Target>,
    measuring: Measuring,
    detectors: Vec<Box<dyn Detector>>,
    statements: StatementWatch,
    /// The latest sample, however long ago.
    latest: Option<Arc<Sample>>,
    lost_contact: bool,
    wait_clock: WaitClock,
    retry_clock: RetryClock,
    observer: Observer,
    open_findings: OpenFindings,
    cause_clocks: CauseClocks,
    labels: Labels,
}

impl Diagnostician {
    pub fn new(target: Arc<Target>) -> Self {
        Self {
            target,
            measuring: Measuring::default(),
            detectors: detectors(),
            statements: StatementWatch::default(),
            latest: None,
            lost_contact: false,
            wait_clock: WaitClock::default(),
            retry_clock: RetryClock::default(),
            observer: Observer::default(),
            open_findings: OpenFindings::default(),
            cause_clocks: CauseClocks::default(),
            labels: Labels::default(),
        }
    }

    /// Goes on with other thresholds, labels and the like.
    pub fn follow(&mut self, target: &Arc<Target>) {
        self.target = Arc::clone(target);
    }

    pub fn baselines(&mut self) -> &mut Baselines {
        &mut self.statements.baselines
    }

    /// `peers` are the latest reports of the other targets in the same `cluster`.
    pub fn on_sample(&mut self, mut sample: Sample, peers: &[Arc<Report>]) -> Report {
        pooler::backends::mark(&mut sample, peers);
        let mut previous = self.latest.take();
        let replaced = previous.take_if(|previous| !sample.server.continues(&previous.server));
        if replaced.is_some() {
            (self.measuring, self.detectors) = (Measuring::default(), detectors());
            self.statements.forget_server();
            self.open_findings = OpenFindings::default();
        }
        let previous = previous.filter(|_| !self.lost_contact);
        self.lost_contact = false;
        self.labels.advance(sample.taken);

        let wait_seconds = self.wait_clock.time(&sample, previous.as_deref());
        (self.observer).observe(&mut sample, previous.as_deref(), &wait_seconds);
        let sample = Arc::clone(self.latest.insert(Arc::new(sample)));
        let mut graph = WaitGraph::new(&sample, &wait_seconds);
        self.retry_clock
            .add_earlier_tries(&mut graph, sample.taken, previous.as_deref());
        let statements = self.statements.measure(&self.target, &sample);
        let context = Context {
            target: &self.target,
            sample: &sample,
            previous: previous.as_deref(),
            graph: &graph,
            applications: &Applications::new(&sample),
            measures: &Measures::default(),
            statements: &self.statements,
            peers,
        };
        let mut measures = Measures {
            statements,
            ..self.measuring.measure(&context, &mut self.labels)
        };
        let context = Context {
            measures: &measures,
            ..context
        };
        let (mut findings, mut readings) = (Vec::new(), Vec::new());
        for detector in &mut self.detectors {
            let mut out = Output::default();
            detector.observe(&context, &mut out);
            findings.append(&mut out.findings);
            readings.append(&mut out.readings);
        }
        let mut findings = self.open_findings.replace(findings);
        symptoms::relate(&context, &mut findings);
        findings.sort_by_key(Finding::worst_first);
        measures.readings = readings;
        let locks = graph.shown(&self.target, &sample);
        self.report(sample.taken, Ok(sample), findings, locks, measures)
    }

    pub fn on_outage(&mut self, outage: Outage, now: Moment) -> Report {
        self.lost_contact = true;
        let finding = availability::target_down::finding(&self.target, &outage, now);
        let findings = vec![self.open_findings.suspend(finding)];
        let (locks, measures) = Default::default();
        self.report(now, Err(outage), findings, locks, measures)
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
            let labels = self.labels.of_finding(finding);
            *measures.open_findings.entry(labels).or_default() += 1;
        }
        let coverage = sample.as_ref().ok().map(|sample| &sample.coverage);
        measures.causes = self
            .cause_clocks
            .advance(now, &findings, coverage, &mut self.labels);
        Report {
            target: Arc::clone(&self.target),
            polled: now.wall,
            sample,
            findings,
            locks,
            measures,
            polling: Default::default(),
            exported: Vec::new(),
        }
    }
}
