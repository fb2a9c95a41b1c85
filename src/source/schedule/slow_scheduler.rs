//! Runs the slow reads, each at its own pace, and keeps their latest results.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use tokio::time::Instant;

use super::pace::{Effort, Pace};
use crate::sample::{Collector, Engine, Gap, Interest, Server, Survey};
use crate::source::{SlowLink, mysql, postgres};

/// One subject of the survey.
pub trait SlowRead: Send {
    fn collector(&self) -> Collector;

    /// It runs at most once in this many slow intervals.
    fn least_rounds(&self) -> u32 {
        1
    }

    /// Replaces its part of `survey`. If it fails it must leave that part empty, not stale.
    fn read<'a>(
        &'a mut self,
        link: &'a SlowLink,
        server: &'a Server,
        survey: &'a mut Survey,
    ) -> BoxFuture<'a, Result<(), Gap>>;
}

/// Keeps the slow connection logged in ahead of need, and notices if it reaches another server.
pub struct Presence;

impl SlowRead for Presence {
    fn collector(&self) -> Collector {
        Collector::Catalog
    }

    fn read<'a>(
        &'a mut self,
        link: &'a SlowLink,
        server: &'a Server,
        _: &'a mut Survey,
    ) -> BoxFuture<'a, Result<(), Gap>> {
        Box::pin(async move { Ok(link.read(server, None, &[]).await.map(drop)?) })
    }
}

pub struct Surveyor {
    link: Arc<SlowLink>,
    server: Server,
    schedule: Vec<Scheduled>,
    pace: Pace,
    next_round: Instant,
    survey: Survey,
}

struct Scheduled {
    read: Box<dyn SlowRead>,
    rounds_to_skip: u32,
    latest: Effort,
}

impl Surveyor {
    /// For one server; after a restart or a failover, start with a new one.
    pub fn new(link: Arc<SlowLink>, server: Server) -> Self {
        let target = link.target();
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
            link,
            server,
            schedule,
            pace,
            next_round: Instant::now(),
            survey: Survey::default(),
        }
    }

    /// `None` if there is nothing to read.
    pub fn next_due(&self) -> Option<Instant> {
        (!self.schedule.is_empty()).then_some(self.next_round)
    }

    pub fn take_interest(&mut self, interest: Interest) {
        self.survey.interest = interest;
    }

    pub async fn read_what_is_due(&mut self) -> Arc<Survey> {
        let slow_interval = self.link.target().settings.slow_interval;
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
            let (spent_before, busy_before) = (self.link.time_spent(), self.link.busy());
            let outcome = read.read(&self.link, &self.server, &mut self.survey).await;
            costly_reads -= u32::from(latest.is_costly());
            *latest = Effort {
                duration: self.link.time_spent().saturating_sub(spent_before),
                cost: self.link.busy().saturating_sub(busy_before),
            };
            costly_reads += u32::from(latest.is_costly());
            let rest = self.pace.rest(*latest, costly_reads);
            let rounds = rest.div_duration_f64(slow_interval).ceil() as u32;
            *rounds_to_skip = rounds.max(read.least_rounds()).saturating_sub(1);
            self.survey.coverage.forget(read.collector());
            self.survey.coverage.record(read.collector(), outcome);
        }
        Arc::new(self.survey.clone())
    }
}
