//! Runs a target's slow reads beside its fast poll, which never waits for them.

use std::sync::Arc;

use tokio::sync::watch;
use tokio::task::JoinSet;

use crate::report::Report;
use crate::sample::{
    Collector, Gap, Sample, Server, Session, SessionKind, SlowSample, StatementsToInspect,
};
use crate::source::{Limits, SlowConnection, SlowScheduler};

pub(super) struct SlowReads {
    connection: Arc<SlowConnection>,
    is_up: watch::Sender<bool>,
    to_inspect: watch::Sender<StatementsToInspect>,
    current: Option<Running>,
    /// Those of others, at their highest: ours count on the server a little later than here.
    most_logins: u64,
}

struct Running {
    server: Server,
    latest: watch::Receiver<Arc<SlowSample>>,
    /// Dropping it ends the task.
    task: JoinSet<()>,
    has_died: bool,
}

impl Running {
    /// A task that has died would leave its last slow sample standing as if it were true. It is not started again,
    /// since whatever killed it would then cost the server a round of reads for each poll.
    fn attach_to(&mut self, sample: &mut Sample) {
        self.has_died |= matches!(self.task.try_join_next(), Some(Err(_)));
        if !self.has_died {
            return sample.attach(Arc::clone(&self.latest.borrow()));
        }
        let gap = Gap::new(
            "the slow reads have stopped on a fault in dbtriage",
            "Restart dbtriage, and report the panic that its log shows.",
        );
        for (collector, _) in self.latest.borrow().coverage.iter() {
            sample.coverage.record::<()>(collector, Err(gap.clone()));
        }
        sample.coverage.record::<()>(Collector::Catalog, Err(gap));
    }
}

impl SlowReads {
    pub fn new(connection: Arc<SlowConnection>) -> Self {
        Self {
            connection,
            is_up: watch::Sender::new(false),
            to_inspect: watch::Sender::default(),
            current: None,
            most_logins: 0,
        }
    }

    /// A server that does not answer the fast poll is spared the slow reads.
    pub fn pause(&self) {
        self.is_up.send_replace(false);
    }

    /// The next sample begins a new schedule. A read under way may end first, or it would take its connection along.
    pub async fn start_over(&mut self) {
        let _idle =
            tokio::time::timeout(Limits::FAST.statement, self.connection.until_idle()).await;
        if let Some(mut running) = self.current.take() {
            running.task.shutdown().await;
        }
    }

    /// The next round looks closely at the statements that stand out in `report`.
    pub fn follow_up(&self, report: &Report) {
        if let Some(statements) = &report.measures.statements {
            self.to_inspect.send_replace(statements.to_inspect.clone());
        }
    }

    /// Starts over if the sample is of another server, or of one that has restarted or changed its role.
    pub fn attach_to(&mut self, sample: &mut Sample) {
        self.is_up.send_replace(true);
        let lately_seconds = 2.0 * self.connection.target().settings.interval.as_secs_f64();
        let works = |one: &Session| {
            one.transaction.is_some()
                || one.kind == SessionKind::Client && one.idle_seconds < Some(lately_seconds)
        };
        // A client can come and go between two polls.
        let traffic = &sample.traffic;
        let logins = (traffic.logins_total.unwrap_or(0)).saturating_sub(traffic.own_logins_total);
        let has_visitors = logins > self.most_logins;
        self.most_logins = self.most_logins.max(logins);
        if has_visitors
            || (sample.sessions.iter()).any(|one| one.kind != SessionKind::Monitor && works(one))
            || !sample.coverage.sees(Collector::Sessions)
        {
            self.connection.note_work();
        }
        let server = &sample.server;
        let same = self
            .current
            .take()
            .filter(|running| server.continues_in_role(&running.server));
        if same.is_none() {
            self.most_logins = logins;
        }
        let mut running = same.unwrap_or_else(|| self.start(server));
        running.server.uptime_seconds = server.uptime_seconds;
        running.attach_to(sample);
        self.current = Some(running);
    }

    fn start(&self, server: &Server) -> Running {
        let mut scheduler = SlowScheduler::new(Arc::clone(&self.connection), server.clone());
        let (publish, latest) = watch::channel(Arc::default());
        let mut is_up = self.is_up.subscribe();
        let to_inspect = self.to_inspect.subscribe();
        let mut task = JoinSet::new();
        task.spawn(async move {
            while let Some(due) = scheduler.next_due() {
                tokio::time::sleep_until(due).await;
                if is_up.wait_for(|is_up| *is_up).await.is_err() {
                    break;
                }
                scheduler.inspect(to_inspect.borrow().clone());
                publish.send_replace(scheduler.read_what_is_due().await);
            }
        });
        Running {
            server: server.clone(),
            latest,
            task,
            has_died: false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_dead_task_leaves_a_gap_and_no_stale_sample() {
        let mut slow = SlowSample {
            read_latency_seconds: Some(1.0),
            ..SlowSample::default()
        };
        (slow.coverage).record(Collector::ReadLatency, Ok::<_, Gap>(()));
        let (publish, mut latest) = watch::channel(Arc::new(slow));
        let mut running = Running {
            server: Server::default(),
            latest: latest.clone(),
            task: JoinSet::new(),
            has_died: false,
        };
        running.task.spawn(async move {
            let _publish = publish;
            panic!("staged");
        });
        latest.changed().await.unwrap_err();
        for _poll in 0..2 {
            let mut sample = Sample::default();
            running.attach_to(&mut sample);
            assert_eq!(sample.slow.read_latency_seconds, None);
            let gaps = sample.coverage.iter().filter(|(_, gap)| gap.is_some());
            let blind: Vec<_> = gaps.map(|(collector, _)| collector).collect();
            assert_eq!(blind, [Collector::Catalog, Collector::ReadLatency]);
        }
    }
}
