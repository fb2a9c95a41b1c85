//! Runs the slow reads, each at its own pace, and keeps their latest results.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use tokio::time::Instant;

use super::pace::{Effort, Pace};
use crate::sample::{Collector, Engine, Gap, Role, Server, SlowSample, StatementsToInspect};
use crate::source::{SlowConnection, SlowReader, mysql, postgres};

/// While no session does anything, what only sessions change is read this many times more rarely.
const AT_REST_FACTOR: u32 = 4;

/// One subject of the slow sample.
pub trait SlowRead: Send + 'static {
    /// It runs at most once in this many slow intervals.
    const MIN_ROUNDS: u32 = 1;
    /// Whether it logs in to every database in turn.
    const VISITS_DATABASES: bool = false;
    /// Whether only the server's own sessions can change what it finds.
    const FOLLOWS_WORK: bool = false;

    /// Replaces its part of `slow`. If it fails it must leave that part empty, not stale.
    fn read(
        &mut self,
        reader: SlowReader<'_>,
        slow: &mut SlowSample,
    ) -> impl Future<Output = Result<(), Gap>> + Send;
}

/// A [`SlowRead`] that can share a list with others.
trait AnyRead: Send {
    fn read<'a>(
        &'a mut self,
        reader: SlowReader<'a>,
        slow: &'a mut SlowSample,
    ) -> BoxFuture<'a, Result<(), Gap>>;
}

impl<R: SlowRead> AnyRead for R {
    fn read<'a>(
        &'a mut self,
        reader: SlowReader<'a>,
        slow: &'a mut SlowSample,
    ) -> BoxFuture<'a, Result<(), Gap>> {
        Box::pin(SlowRead::read(self, reader, slow))
    }
}

/// Keeps the slow connection logged in ahead of need, and notices if it reaches another server.
pub struct KeepAlive;

impl SlowRead for KeepAlive {
    async fn read(&mut self, reader: SlowReader<'_>, _: &mut SlowSample) -> Result<(), Gap> {
        Ok(reader.read(&[]).await.map(drop)?)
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

pub struct Scheduled {
    collector: Collector,
    read: Box<dyn AnyRead>,
    min_rounds: u32,
    visits_databases: bool,
    follows_work: bool,
    rounds_to_skip: u32,
    latest: Effort,
    rest: Rest,
}

/// How long a read has had nothing new to find.
#[derive(Default)]
struct Rest {
    work_total: Option<u64>,
    turns: u32,
}

impl Rest {
    /// The first turn without work is taken too, since only that one shows rates of zero.
    fn skips_a_turn(&mut self, work_total: u64) -> bool {
        if self.work_total.replace(work_total) != Some(work_total) {
            self.turns = 0;
            return false;
        }
        self.turns = self.turns % AT_REST_FACTOR + 1;
        self.turns > 1
    }
}

/// Has `read` run while `collector` is enabled, and fail under its name.
pub fn scheduled<R: SlowRead>(collector: Collector, read: R) -> Scheduled {
    Scheduled {
        collector,
        read: Box::new(read),
        min_rounds: R::MIN_ROUNDS,
        visits_databases: R::VISITS_DATABASES,
        follows_work: R::FOLLOWS_WORK,
        rounds_to_skip: 0,
        rest: Rest::default(),
        latest: Effort::default(),
    }
}

impl SlowScheduler {
    /// For one server; after a restart or a failover, start with a new one.
    pub fn new(connection: Arc<SlowConnection>, server: Server) -> Self {
        let target = connection.target();
        let mut schedule = match target.url.engine {
            Engine::Postgres => postgres::slow_reads(&server),
            Engine::MySql => mysql::slow_reads(&server),
            Engine::PgBouncer => Vec::new(),
        };
        let pace = Pace::new(target.settings.slow_interval);
        schedule.retain(|entry| target.collects(entry.collector));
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
        let target = self.connection.target();
        let slow_interval = target.settings.slow_interval;
        self.next_round = Instant::now() + slow_interval;
        self.pace.earn(slow_interval);
        let mut costly_reads: u32 = (self.schedule.iter())
            .map(|entry| u32::from(entry.latest.is_costly()))
            .sum();
        let (connection, reader) = (&self.connection, self.connection.to(&target, &self.server));
        for entry in &mut self.schedule {
            if entry.visits_databases && connection.puts_off_visits() {
                continue;
            }
            if entry.rounds_to_skip > 0 {
                entry.rounds_to_skip -= 1;
                continue;
            }
            // A replica changes with no session, and a drift has to be seen to end.
            let may_rest = entry.follows_work
                && self.server.role == Role::Primary
                && self.slow.coverage.sees(entry.collector)
                && self.slow.to_inspect.drifting.is_empty();
            if entry.rest.skips_a_turn(connection.work_total()) && may_rest {
                entry.rounds_to_skip = entry.min_rounds.saturating_sub(1);
                continue;
            }
            let (spent_before, busy_before) = (connection.time_spent(), connection.busy());
            let outcome = loop {
                let known = connection.missing_columns.count();
                let outcome = entry.read.read(reader, &mut self.slow).await;
                if connection.missing_columns.count() == known {
                    break outcome;
                }
            };
            costly_reads -= u32::from(entry.latest.is_costly());
            entry.latest = Effort {
                duration: connection.time_spent().saturating_sub(spent_before),
                cost: connection.busy().saturating_sub(busy_before),
            };
            costly_reads += u32::from(entry.latest.is_costly());
            let rest = self.pace.rest(entry.latest, costly_reads);
            let rounds = rest.div_duration_f64(slow_interval).ceil() as u32;
            entry.rounds_to_skip = rounds.max(entry.min_rounds).saturating_sub(1);
            self.slow.coverage.forget(entry.collector);
            self.slow.coverage.record(entry.collector, outcome);
        }
        Arc::new(self.slow.clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_read_rests_from_its_second_turn_without_work_until_there_is_some() {
        let mut rest = Rest::default();
        let turns = [1, 2, 2, 2, 2, 2, 2, 2, 3, 3, 3].map(|total| !rest.skips_a_turn(total));
        assert_eq!(turns.map(u8::from), [1, 1, 1, 0, 0, 0, 1, 0, 1, 1, 0]);
    }
}
