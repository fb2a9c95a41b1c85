//! One target's schedule. Nothing that happens here can delay another target.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};

use super::aurora::Absence;
use super::baseline_keeper::BaselineKeeper;
use super::recorder::Recorder;
use super::slow_reads::SlowReads;
use super::{Fleet, journal};
use crate::config::Target;
use crate::diagnosis::Diagnostician;
use crate::report::{Polling, Report};
use crate::sample::{Collector, OutageReason};
use crate::source::{self, Source};

const MAX_RETRY: Duration = Duration::from_secs(5);

pub(super) async fn run(
    target: Arc<Target>,
    fleet: &Fleet,
    recorder: &Recorder,
    delay: Duration,
    mut stop: watch::Receiver<bool>,
) {
    let mut source = Source::new(Arc::clone(&target));
    let mut slow_reads = SlowReads::new(source.slow_connection());
    let mut diagnostician = Diagnostician::new(Arc::clone(&target));
    let mut keeper = BaselineKeeper::new(Arc::clone(&target), Arc::clone(&fleet.store));
    let mut feed = recorder.feed(&target);
    let mut absence = Absence::default();
    let mut polling = Polling::default();
    let mut previous: Option<Arc<Report>> = None;
    let mut due = Instant::now() + delay;
    loop {
        tokio::select! {
            biased;
            _ = stop.changed() => break,
            () = sleep_until(due) => {}
        }
        let started = Instant::now();
        let peers = fleet.peer_reports(&target);
        source.seeks_replayed_locks = peers.iter().any(|peer| peer.locks.waits_for_replay());
        drop(peers);
        let mut report = match source.poll().await {
            Ok(mut sample) => {
                slow_reads.attach_to(&mut sample);
                if let Some(health) = fleet
                    .store
                    .health()
                    .filter(|_| target.collects(Collector::Store))
                {
                    sample.coverage.record(Collector::Store, health);
                }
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
        keeper.exchange(diagnostician.baselines());
        count(&mut polling, &report, started, due);
        polling.incidents_total = feed.incidents_total();
        report.polling = polling.clone();
        due = next_due(due, &report);
        if absence.excuses(&report, || fleet.peer_reports(&target)) {
            if previous.take().is_some() {
                journal::log_absence(&report);
                fleet.withdraw(&target.name);
                // Dropping the old one closes its incidents, whose end no one will see.
                feed = recorder.feed(&target);
            }
            continue;
        }
        let report = Arc::new(report);
        fleet.publish(&report);
        feed.record(&report);
        journal::log_changes(previous.as_deref(), &report);
        previous = Some(report);
    }
    drop(slow_reads);
    tokio::join!(source.close(), keeper.close(diagnostician.baselines()));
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

/// Ticks that a slow poll overran are skipped, not made up for.
fn next_due(due: Instant, report: &Report) -> Instant {
    let interval = report.target.settings.interval;
    let period = match &report.sample {
        Ok(_) => interval,
        // Failed logins fill the server's log and can get this host blocked, and a failing command is costly.
        Err(outage)
            if matches!(
                outage.reason,
                OutageReason::PasswordRejected | OutageReason::Misconfigured
            ) =>
        {
            MAX_RETRY
        }
        Err(_) => return (due + interval.min(MAX_RETRY)).max(Instant::now()),
    };
    let overrun_ticks = due.elapsed().div_duration_f64(period).floor();
    due + period.mul_f64(overrun_ticks + 1.0)
}
