//! One target's schedule. Nothing that happens here can delay another target.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};

use super::aurora::Absence;
use super::baseline_keeper::BaselineKeeper;
use super::exported::ExportedReads;
use super::recorder::Recorder;
use super::slow_reads::SlowReads;
use super::{Fleet, journal};
use crate::config::Target;
use crate::diagnosis::Diagnostician;
use crate::report::{Polling, Report};
use crate::sample::{Collector, OutageReason};
use crate::source::exporter::Queries;
use crate::source::{self, Limits, Source};

const MAX_RETRY: Duration = Duration::from_secs(5);
/// With a short `interval`, a target that is down is tried at least once in this many.
const MAX_RETRY_INTERVALS: u32 = 5;

/// How long from now.
#[derive(Clone, Copy)]
pub(super) struct Start {
    pub first_poll: Duration,
    pub first_visit: Duration,
}

/// Each of `targets` has the login of the first.
pub(super) async fn run(
    mut targets: watch::Receiver<Arc<Target>>,
    fleet: &Fleet,
    recorder: &Recorder,
    start: Start,
    mut stop: watch::Receiver<bool>,
) {
    let mut target = Arc::clone(&targets.borrow_and_update());
    let mut source = Source::new(Arc::clone(&target));
    source.slow_connection().put_off_visits(start.first_visit);
    let mut slow_reads = SlowReads::new(source.slow_connection());
    let mut exporters = [Queries::BuiltIn, Queries::Custom]
        .map(|queries| ExportedReads::new(queries, source.slow_connection()));
    let mut diagnostician = Diagnostician::new(Arc::clone(&target));
    let mut keeper = BaselineKeeper::new(Arc::clone(&target), Arc::clone(&fleet.store));
    let mut feed = recorder.feed(&target);
    let mut absence = Absence::default();
    let mut polling = Polling::default();
    let mut previous: Option<Arc<Report>> = None;
    let mut failures = 0;
    let mut due = Instant::now() + start.first_poll;
    loop {
        tokio::select! {
            biased;
            _ = stop.changed() => break,
            Ok(()) = targets.changed() => {
                let earlier = std::mem::replace(&mut target, Arc::clone(&targets.borrow_and_update()));
                source.follow(&target);
                diagnostician.follow(&target);

                if !reads_alike(&earlier, &target) {
                    feed = recorder.feed(&target);
                    slow_reads.start_over().await;
                    keeper.close(diagnostician.baselines()).await;
                    keeper = BaselineKeeper::new(Arc::clone(&target), Arc::clone(&fleet.store));
                    diagnostician = Diagnostician::new(Arc::clone(&target));
                }
                if target.settings.interval < earlier.settings.interval {
                    due = due.min(Instant::now() + target.settings.interval.mul_f64(fastrand::f64()));
                }
                // A poll stands for the `interval` before it.
                due += target.settings.interval.saturating_sub(earlier.settings.interval);
                continue;
            }
            () = sleep_until(due) => {}
        }
        let started = Instant::now();
        let peers = fleet.peer_reports(&target);
        source.seeks_replayed_locks = peers.iter().any(|peer| peer.locks.waits_for_replay());
        drop(peers);
        let outcome = tokio::select! {
            biased;
            outcome = source.poll() => outcome,
            // It may wait long for its turn to log in.
            () = stopped_for(&mut stop, Limits::FAST.deadline) => break,
        };
        failures = if outcome.is_ok() {
            0
        } else {
            u32::saturating_add(failures, 1)
        };
        let mut exported = Vec::new();
        let mut report = match outcome {
            Ok(mut sample) => {
                slow_reads.attach_to(&mut sample);
                if source.finds_locks_stalled() {
                    slow_reads.pause();
                }
                if let Some(health) = fleet
                    .store
                    .health()
                    .filter(|_| target.collects(Collector::Store))
                {
                    sample.coverage.record(Collector::Store, health);
                }
                for reads in &mut exporters {
                    exported.extend(reads.attach_to(&target, &mut sample));
                }
                fleet.activity.attach_to(&target, &mut sample);
                diagnostician.on_sample(sample, &fleet.peer_reports(&target))
            }
            Err(outage) => {
                slow_reads.pause();
                diagnostician.on_outage(outage, source::now())
            }
        };
        #[cfg(debug_assertions)]
        super::sample_log::append(&report);
        slow_reads.follow_up(&report);
        for reads in &exporters {
            reads.follow_up(&report, source.finds_locks_stalled());
        }
        report.exported = exported;
        keeper.exchange(diagnostician.baselines());
        count(&mut polling, &report, started, due);
        polling.incidents_total = feed.incidents_total();
        report.polling = polling.clone();
        due = next_due(due, &report, failures);
        if absence.excuses(&report, || fleet.peer_reports(&target)) {
            // The report may be that of a poller from before a reload.
            fleet.withdraw(&target.name);
            if previous.take().is_some() {
                journal::log_absence(&report);
                // Dropping the old one closes its incidents, whose end no one will see.
                feed = recorder.feed(&target);
            }
            continue;
        }
        let report = Arc::new(report);
        fleet.publish(&report);
        feed.record(&report);
        fleet.activity.record(&report);
        journal::log_changes(previous.as_deref(), &report);
        previous = Some(report);
    }
    drop(slow_reads);
    futures_util::future::join_all(exporters.map(ExportedReads::close)).await;
    tokio::join!(source.close(), keeper.close(diagnostician.baselines()));
}

/// Resolves that long after the order to stop, which it leaves for the loop to see too.
async fn stopped_for(stop: &mut watch::Receiver<bool>, grace: Duration) {
    let _ = stop.changed().await;
    stop.mark_changed();
    tokio::time::sleep(grace).await;
}

/// Whether what has been read and learnt for one holds for the other.
fn reads_alike(a: &Target, b: &Target) -> bool {
    let shape = |of: &Target| {
        (
            of.settings.slow_interval,
            of.settings.explain,
            of.settings.statement_text,
        )
    };
    shape(a) == shape(b) && a.disabled_collectors == b.disabled_collectors
}

fn count(polling: &mut Polling, report: &Report, started: Instant, due: Instant) {
    polling.duration = started.elapsed();
    polling.polls_total += 1;
    let Ok(sample) = &report.sample else { return };
    polling.missed_total += due
        .elapsed()
        .div_duration_f64(report.target.settings.interval) as u64;
    for (collector, _) in sample.coverage.iter().filter(|(_, gap)| gap.is_some()) {
        *polling.errors_total.entry(collector).or_default() += 1;
    }
}

/// Ticks that a slow poll overran are skipped, not made up for. `failures` counts the polls in a row with no answer.
fn next_due(due: Instant, report: &Report, failures: u32) -> Instant {
    let interval = report.target.settings.interval;
    let Err(outage) = &report.sample else {
        let overrun_ticks = due.elapsed().div_duration_f64(interval).floor();
        return due + interval.mul_f64(overrun_ticks + 1.0);
    };
    let pause = match outage.reason {
        // Failed logins fill the server's log and can get this host blocked, and a failing command is costly.
        OutageReason::PasswordRejected | OutageReason::Misconfigured => MAX_RETRY,
        _ => {
            (interval * 2_u32.saturating_pow(failures - 1).min(MAX_RETRY_INTERVALS)).min(MAX_RETRY)
        }
    };
    // So that targets which failed together do not return together.
    (due + pause.mul_f64(1.0 - fastrand::f64() / 4.0)).max(Instant::now())
}
