//! Runs the exporters' reads, or a user's own queries, beside a target's poll, which never waits for them.

use std::sync::Arc;

use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};

use crate::config::Target;
use crate::report::Report;
use crate::sample::{ExportedRead, Gap, Sample, Server};
use crate::source::SlowConnection;
use crate::source::exporter::{Dated, Queries, SeriesScheduler};

pub(super) struct ExportedReads {
    queries: Queries,
    connection: Arc<SlowConnection>,
    running: Option<Running>,
}

struct Running {
    orders: watch::Sender<Orders>,
    latest: watch::Receiver<Vec<Dated>>,
    /// Dropping it ends the task.
    task: JoinSet<()>,
}

#[derive(Clone)]
struct Orders {
    target: Arc<Target>,
    server: Server,
    /// The latest; `None` while the server is to be spared.
    sample: Option<Arc<Sample>>,
    /// When the queries or the server last changed.
    scheduled_at: Instant,
    /// What was read before this is void.
    valid_from: Instant,
}

impl ExportedReads {
    pub fn new(queries: Queries, connection: Arc<SlowConnection>) -> Self {
        Self {
            queries,
            connection,
            running: None,
        }
    }

    /// The reads that still hold. Their gaps become the sample's.
    pub fn attach_to(
        &mut self,
        target: &Arc<Target>,
        sample: &mut Sample,
    ) -> Vec<Arc<ExportedRead>> {
        if self.running.is_none() && self.queries.are_wanted_by(target) {
            self.running = Some(self.start(target, &sample.server));
        }
        let Some(running) = &self.running else {
            return Vec::new();
        };
        let (now, server) = (Instant::now(), &sample.server);
        running.orders.send_if_modified(|orders| {
            let goes_on = server.continues_in_role(&orders.server)
                && (Arc::ptr_eq(target, &orders.target)
                    || self.queries.are_alike_for(target, &orders.target));
            orders.target = Arc::clone(target);
            orders.server.clone_from(server);
            if !goes_on {
                (orders.scheduled_at, orders.valid_from, orders.sample) = (now, now, None);
            }
            !goes_on
        });
        let valid_from = running.orders.borrow().valid_from;
        let mut reads = Vec::new();
        for Dated {
            read,
            began,
            expires,
        } in running.latest.borrow().iter()
        {
            let gap = match &read.gap {
                _ if *began < valid_from => continue,
                None if now > *expires => Some(overdue()),
                gap => gap.clone(),
            };
            sample
                .coverage
                .record(read.collector, gap.map_or(Ok(()), Err));
            if now <= *expires || read.families.is_empty() {
                reads.push(Arc::clone(read));
            } else {
                reads.push(Arc::new(ExportedRead {
                    families: Vec::new(),
                    gap: Some(overdue()),
                    ..**read
                }));
            }
        }
        reads
    }

    /// A server that is down, or whose lock manager is stuck, is spared these reads.
    pub fn follow_up(&self, report: &Report, is_stuck: bool) {
        let Some(running) = &self.running else { return };
        running.orders.send_if_modified(|orders| {
            let sample = report.sample.as_ref().ok().filter(|_| !is_stuck).cloned();
            if report.sample.is_err() {
                orders.valid_from = Instant::now();
            }
            let has_changed = sample.is_some() != orders.sample.is_some();
            orders.sample = sample;
            has_changed
        });
    }

    /// Logs out, unless a query is under way for too long.
    pub async fn close(self) {
        if let Some(Running {
            orders, mut task, ..
        }) = self.running
        {
            drop(orders);
            let _ = tokio::time::timeout(super::pollers::GOODBYE / 2, task.join_next()).await;
        }
    }

    fn start(&self, target: &Arc<Target>, server: &Server) -> Running {
        let (orders, ordered) = watch::channel(Orders {
            target: Arc::clone(target),
            server: server.clone(),
            sample: None,
            scheduled_at: Instant::now(),
            valid_from: Instant::now(),
        });
        let (publish, latest) = watch::channel(Vec::new());
        let mut task = JoinSet::new();
        task.spawn(Box::pin(run(
            self.queries,
            Arc::clone(&self.connection),
            ordered,
            publish,
        )));
        Running {
            orders,
            latest,
            task,
        }
    }
}

fn overdue() -> Gap {
    Gap::new(
        "the latest values are too old to be served",
        "The server is overloaded, or the read is so costly that it rests for over five minutes. It is tried again.",
    )
}

async fn run(
    queries: Queries,
    connection: Arc<SlowConnection>,
    mut ordered: watch::Receiver<Orders>,
    publish: watch::Sender<Vec<Dated>>,
) {
    let schedule = |orders: &Orders| {
        let scheduler = SeriesScheduler::new(
            queries,
            Arc::clone(&connection),
            &orders.target,
            &orders.server,
        );
        (scheduler, orders.scheduled_at, orders.valid_from)
    };
    let (mut scheduler, mut scheduled_at, mut valid_from) = schedule(&ordered.borrow());
    while ordered.has_changed().is_ok() {
        let orders = ordered.borrow_and_update().clone();
        if orders.scheduled_at != scheduled_at {
            scheduler.close().await;
            (scheduler, scheduled_at, valid_from) = schedule(&orders);
            publish.send_replace(Vec::new());
        } else if std::mem::replace(&mut valid_from, orders.valid_from) != orders.valid_from {
            scheduler.resume_after_outage().await;
        }
        match scheduler.next_due().zip(orders.sample) {
            Some((due, sample)) if due <= Instant::now() => {
                scheduler.read_next(&orders.target, &sample).await;
                publish.send_replace(scheduler.latest().cloned().collect());
            }
            Some((due, sample)) => {
                drop(sample);
                tokio::select! {
                    () = sleep_until(due) => {}
                    _ = ordered.changed() => {}
                }
            }
            None => drop(ordered.changed().await),
        }
    }
    scheduler.close().await;
}
