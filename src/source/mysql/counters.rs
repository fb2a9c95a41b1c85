//! The server's facts and counters. They cost it more than all the rest of a poll and feed only trends, so on
//! MySQL 8 and later a reading serves for a few polls, unless one of those finds a reason to read anew.

use std::sync::Arc;
use std::time::Duration;

use super::sessions::own::Membership;
use super::storage::buffer_pool;
use super::{INNODB_METRICS, Poll, SERVER, keeps_history_list};
use crate::config::Settings;
use crate::sample::{Collector, Fix, Gap, Moment, Outage, OutageReason};
use crate::source::schedule::pace::is_fresh;
use crate::source::{self, BatchResults, Query, ReadError, Row, Rows, SlowConnection, query};

const STATUS: Query = query!("mysql/poll/status");
const TRANSACTION_COUNT: Query = query!("mysql/poll/transaction_count");

const MAX_USE: Duration = Duration::from_secs(10);
/// The facts hold the role, which advice rests on.
const MAX_USE_OF_FACTS: Duration = Duration::from_secs(5);
const READINGS_PER_WINDOW: u32 = 6;
/// A reading lasts this many times as long while the server is still and its clients sleep.
const STILL_FACTOR: u32 = 3;

/// Whether, between the latest two readings, no one logged in and purge had nothing to do.
#[derive(Default)]
pub(super) struct Stillness {
    latest: [Option<u64>; 2],
    pub is_still: bool,
}

impl Stillness {
    pub fn note(&mut self, counters: &Counters) {
        let history_list = counters.innodb_metric("trx_rseg_history_len").ok();
        let reading = [counters.status("Connections"), history_list];
        self.is_still = std::mem::replace(&mut self.latest, reading) == reading;
    }
}

pub(super) struct Counters {
    taken: Moment,
    facts: Rows,
    facts_taken: Moment,
    status: Result<Rows, ReadError>,
    transaction_count: Option<Result<Rows, ReadError>>,
    innodb_metrics: Result<Rows, ReadError>,
    /// The length of the process list when they were taken.
    listed: Option<u64>,
}

impl Counters {
    pub fn queries(poll: &Poll<'_>) -> Vec<Query> {
        let capabilities = poll.capabilities;
        let wants_metrics = poll.target.collects(Collector::HistoryList)
            || poll.target.collects(Collector::Deadlocks)
            || capabilities.allow(Collector::MetadataDeadlocks).is_ok();
        let mut queries = vec![SERVER, STATUS];
        queries.extend(
            capabilities
                .records_transactions()
                .then_some(TRANSACTION_COUNT),
        );
        queries.extend((wants_metrics && capabilities.has_process).then_some(INNODB_METRICS));
        queries
    }

    pub fn new(results: &mut BatchResults) -> Result<Self, Outage> {
        Ok(Self {
            taken: source::now(),
            facts: facts(results)?,
            facts_taken: source::now(),
            status: results.rows(&STATUS),
            transaction_count: results.take(&TRANSACTION_COUNT),
            innodb_metrics: results.rows(&INNODB_METRICS),
            listed: None,
        })
    }

    pub fn are_fresh(&self, settings: &Settings, is_still: bool) -> bool {
        let factor = if is_still { STILL_FACTOR } else { 1 };
        is_fresh(
            self.taken,
            MAX_USE * factor,
            READINGS_PER_WINDOW / factor,
            settings,
        )
    }

    pub fn lack_fresh_facts(&self, settings: &Settings) -> bool {
        !is_fresh(
            self.facts_taken,
            MAX_USE_OF_FACTS,
            READINGS_PER_WINDOW,
            settings,
        )
    }

    pub fn renew_facts(&mut self, results: &mut BatchResults) -> Result<(), Outage> {
        (self.facts, self.facts_taken) = (facts(results)?, source::now());
        Ok(())
    }

    pub fn membership(&self, slow: &Arc<SlowConnection>) -> Membership {
        Membership::new(self.facts.first(), self.status("Uptime"), slow)
    }

    pub fn row_waiters(&self) -> u64 {
        self.status("Innodb_row_lock_current_waits").unwrap_or(0)
    }

    /// The Performance Schema counts what it had no room for, until the server restarts.
    pub fn has_lost_threads(&self) -> bool {
        self.status("Performance_schema_thread_instances_lost") > Some(0)
    }

    /// An error if the Performance Schema may lack some sessions' metadata locks.
    pub fn keeps_every_lock(&self) -> Result<(), Gap> {
        let (what, setting) = match self.status("Performance_schema_metadata_lock_lost") {
            _ if self.has_lost_threads() => ("threads", "performance_schema_max_thread_instances"),
            Some(1..) => ("metadata locks", "performance_schema_max_metadata_locks"),
            _ => return Ok(()),
        };
        let reason =
            format!("the Performance Schema has run out of room for {what}, and leaves some out");
        let remedy = format!("Set {setting} = -1, which sizes it as needed. That needs a restart.");
        Err(Gap::new(reason, remedy).fixed_at_start_by(format!("{setting}=-1")))
    }

    fn status(&self, name: &str) -> Option<u64> {
        self.status.as_ref().ok()?.named(name)
    }

    /// `listed` is the length of the process list now, by which the count of connections is kept current.
    pub fn record(&mut self, poll: &mut Poll<'_>, listed: Option<u64>) {
        self.listed = self.listed.or(listed);
        let wants_history_list = poll.wants(Collector::HistoryList);
        let capabilities = poll.capabilities;
        let (sample, facts) = (&mut poll.sample, self.facts.first());
        sample.taken = source::now();
        sample.counters_taken = Some(self.taken);
        sample.server = capabilities.server(facts);
        // Not advanced between readings, since it must never seem to fall.
        sample.server.uptime_seconds = self.status("Uptime").map(|seconds| seconds as f64);
        sample.connections_limit = facts.get("connections_limit");
        sample.connections_used = self.status("Threads_connected").map(|used| {
            listed.zip(self.listed).map_or(used, |(now, then)| {
                used.saturating_add(now).saturating_sub(then)
            })
        });
        sample.traffic.logins_total = self.status("Connections");
        sample.traffic.counts_only_explicit_transactions = self.transaction_count.is_none();
        sample.traffic.transactions_total = match &self.transaction_count {
            Some(count) => count
                .as_ref()
                .ok()
                .and_then(|rows| rows.first().get("transactions")),
            None => self
                .status("Com_commit")
                .zip(self.status("Com_rollback"))
                .map(|(commits, rollbacks)| commits.saturating_add(rollbacks)),
        };
        if poll.target.collects(Collector::BufferPool) {
            let status = self
                .status
                .as_ref()
                .map_err(|error| Gap::from(error.clone()));
            sample.coverage.record(Collector::BufferPool, status);
            sample.buffer_pool = buffer_pool::counters(|name| self.status(name));
        }
        if !keeps_history_list(&sample.server) {
            sample.coverage.forget(Collector::HistoryList);
        } else if wants_history_list {
            let length = self.innodb_metric("trx_rseg_history_len");
            sample.history_list_length = sample.coverage.record(Collector::HistoryList, length);
        }
    }

    pub fn innodb_metric(&self, name: &str) -> Result<u64, Gap> {
        innodb_metric(
            self.innodb_metrics
                .as_ref()
                .map_err(|error| Gap::from(error.clone()))?,
            name,
        )
    }
}

fn facts(results: &mut BatchResults) -> Result<Rows, Outage> {
    (results.rows(&SERVER)).map_err(|error| OutageReason::ConnectionLost.because(error))
}

pub(super) fn innodb_metric(metrics: &Rows, name: &str) -> Result<u64, Gap> {
    let is_running = |row: &Row<'_>| match row.get_if_present::<String>("status") {
        Some(status) => status == "enabled",
        None => row.is_true("enabled"),
    };
    let count = metrics
        .iter()
        .find(|row| row.text("name") == name)
        .filter(is_running)
        .and_then(|row| row.get("count"));
    count.ok_or_else(|| {
        Gap::new(
            format!("InnoDB's counter {name} is off"),
            "Enable it with innodb_monitor_enable; no restart is needed.",
        )
        .fixed_by(Fix::EnableInnodbCounter(name.into()))
    })
}
