//! Runs the slow reads, each at its own pace, and keeps their latest results.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use tokio::time::Instant;

use super::pace::{Effort, Pace};
use crate::sample::{Collector, Engine, Gap, Server, SlowSample, StatementsToInspect};
use crate::source::{SlowConnection, mysql, postgres};

/// One subject of the slow sample.
pub trait SlowRead: Send {
    fn collector(&self) -> Collector;

    /// It runs at most once in this many slow intervals.
    fn min_rounds(&self) -> u32 {
        1
    }

    /// Replaces its part of `slow`. If it fails it must leave that part empty, not stale.
    fn read<'a>(
        &'a mut self,
        connection: &'a SlowConnection,
        server: &'a Server,
        slow: &'a mut SlowSample,
    ) -> BoxFuture<'a, Result<(), Gap>>;
}

/// Keeps the slow connection logged in ahead of need, and notices if it reaches another server.
pub struct KeepAlive;

impl SlowRead for KeepAlive {
    fn collector(&self) -> Collector {
        Collector::Catalog
    }

    fn read<'a>(
        &'a mut self,
        connection: &'a SlowConnection,
        server: &'a Server,
        _: &'a mut SlowSample,
    ) -> BoxFuture<'a, Result<(), Gap>> {
        Box::pin(async move { Ok(connection.read(server, None, &[]).await.map(drop)?) })
    }
}

pub struct SlowScheduler {
    connection: Arc<SlowConnection>,
    server: Server,
    schedule: Vec<Scheduled>,
    pace: Pace,
    next_round: Instant,
    slow: SlowSample,
}

struct Scheduled {
    read: Box<dyn SlowRead>,
    rounds_to_skip: u32,
    latest: Effort,
}

impl SlowScheduler {
    /// For one server; after a restart or a failover, start with a new one.
    pub fn new(connection: Arc<SlowConnection>, server: Server) -> Self {
        let target = connection.target();
        let reads = match target.url.engine {
            Engine::Postgres => postgres::slow_reads(),
            Engine::MySql => mysql::slow_reads(&server),
            Engine::PgBouncer => Vec::new(),
        };
        let pace = Pace::new(target.settings.slow_interval);
        let schedule = reads
            .into_iter()
            .filter(|read| target.collects(read.collector()))
            .map(|read| Scheduled {
                read,
                rounds_to_skip: 0,
                latest: Effort::default(),
            })
            .collect();
        Self {
            connection,
            server,
            schedule,
            pace,
            next_round: Instant::now(),
            slow: SlowSample::default(),
        }
    }

    /// `None` if there is nothing to read.
    pub fn next_due(&self) -> Option<Instant> {
        (!self.schedule.is_empty()).then_some(self.next_round)
    }

    pub fn inspect(&mut self, to_inspect: StatementsToInspect) {
        self.slow.to_inspect = to_inspect;
    }

    pub async fn read_what_is_due(&mut self) -> Arc<SlowSample> {
        let slow_interval = self.connection.target().settings.slow_interval;
        self.next_round = Instant::now() + slow_interval;
        self.pace.earn(slow_interval);
        let mut costly_reads: u32 = (self.schedule.iter())
            .map(|entry| u32::from(entry.latest.is_costly()))
            .sum();
        for Scheduled {
            read,
            rounds_to_skip,
            latest,
        } in &mut self.schedule
        {
            if *rounds_to_skip > 0 {
                *rounds_to_skip -= 1;
                continue;
            }
            let (spent_before, busy_before) =
                (self.connection.time_spent(), self.connection.busy());
            let outcome = read
                .read(&self.connection, &self.server, &mut self.slow)
                .await;
            costly_reads -= u32::from(latest.is_costly());
            *latest = Effort {
                duration: self.connection.time_spent().saturating_sub(spent_before),
                cost: self.connection.busy().saturating_sub(busy_before),
            };
            costly_reads += u32::from(latest.is_costly());
            let rest = self.pace.rest(*latest, costly_reads);
            let rounds = rest.div_duration_f64(slow_interval).ceil() as u32;
            *rounds_to_skip = rounds.max(read.min_rounds()).saturating_sub(1);
            self.slow.coverage.forget(read.collector());
            self.slow.coverage.record(read.collector(), outcome);
        }
        Arc::new(self.slow.clone())
    }
}
