//! Runs one set of queries, each at its own pace, and keeps their latest series.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::layout::Read;
use super::{built_in, custom};
use crate::config::Target;
use crate::sample::{Collector, Engine, ExportedRead, Gap, Origin, Sample, Server};
use crate::source::connection::custom::OwnConnection;
use crate::source::schedule::pace::{Effort, Pace};
use crate::source::{Limits, Query, SlowConnection};

/// However long pacing makes a query rest, its series last no longer than Prometheus would look back for them.
/// One that has failed alone is tried again by then.
const MAX_AGE: Duration = Duration::from_secs(5 * 60);
/// For a read that is due to get its turn and its answer.
const GRACE: Duration = Limits::SLOW.deadline.saturating_mul(2);

#[derive(Clone, Copy, PartialEq)]
pub enum Queries {
    /// On the slow connection.
    BuiltIn,
    /// On a connection of their own.
    Custom,
}

impl Queries {
    pub fn are_wanted_by(self, target: &Target) -> bool {
        match self {
            Self::BuiltIn => target.exporter_metrics,
            Self::Custom => !target.custom_queries.is_empty(),
        }
    }

    /// Whether a schedule that was made for one serves the other.
    pub fn are_alike_for(self, a: &Target, b: &Target) -> bool {
        a.exporter_metrics == b.exporter_metrics
            && a.settings.exporter_interval == b.settings.exporter_interval
            && (self == Self::BuiltIn || a.custom_queries == b.custom_queries)
    }
}

#[derive(Clone)]
pub struct Dated {
    pub read: Arc<ExportedRead>,
    pub began: Instant,
    pub expires: Instant,
}

pub struct SeriesScheduler {
    slow: Arc<SlowConnection>,
    own: OwnConnection,
    schedule: Vec<Scheduled>,
    pace: Pace,
    paced_at: Instant,
}

/// What shares a round trip.
struct Scheduled {
    work: Work,
    due: Instant,
    /// When pacing alone would let it run.
    rested: Instant,
    is_costly: bool,
    runs_total: u64,
    latest: Vec<Dated>,
}

enum Work {
    BuiltIn(Vec<(&'static Read, Query)>),
    /// Its place among the target's queries.
    Custom(usize),
}

impl SeriesScheduler {
    /// For one server; after a restart or a failover, start with a new one.
    pub fn new(
        queries: Queries,
        slow: Arc<SlowConnection>,
        target: &Target,
        server: &Server,
    ) -> Self {
        let mut works = Vec::new();
        match queries {
            _ if !queries.are_wanted_by(target) => {}
            Queries::BuiltIn => {
                let reads = built_in::reads(target.url.engine).iter();
                let (alone, together): (Vec<_>, _) = reads
                    .filter_map(|read| Some((read, (read.query)(server)?)))
                    .partition(|(read, _)| read.may_be_costly);
                works.push(Work::BuiltIn(together));
                works.extend(alone.into_iter().map(|read| Work::BuiltIn(vec![read])));
            }
            Queries::Custom => {
                let all = target.custom_queries.iter().enumerate();
                let applying = all.filter(|(_, query)| {
                    (query.versions.as_ref()).is_none_or(|range| range.contains(server.version))
                });
                works.extend(applying.map(|(index, _)| Work::Custom(index)));
            }
        }
        let now = Instant::now();
        let scheduled = |work| Scheduled {
            work,
            due: now,
            rested: now,
            is_costly: false,
            runs_total: 0,
            latest: Vec::new(),
        };
        Self {
            slow,
            own: OwnConnection::default(),
            schedule: works.into_iter().map(scheduled).collect(),
            // By default this interval is half of the one that the pace is made for.
            pace: Pace::new(target.settings.exporter_interval * 2),
            paced_at: now,
        }
    }

    /// `None` if there is nothing to read.
    pub fn next_due(&self) -> Option<Instant> {
        self.schedule.iter().map(|entry| entry.due).min()
    }

    pub fn latest(&self) -> impl Iterator<Item = &Dated> {
        self.schedule.iter().flat_map(|entry| &entry.latest)
    }

    /// What was read before is void, so everything is due as soon as its pace allows.
    pub async fn resume_after_outage(&mut self) {
        self.own.close().await;
        for entry in &mut self.schedule {
            entry.due = entry.rested;
        }
    }

    pub async fn read_all(&mut self, target: &Arc<Target>, sample: &Sample) {
        for index in 0..self.schedule.len() {
            self.read(index, target, sample).await;
        }
    }

    pub async fn read_next(&mut self, target: &Arc<Target>, sample: &Sample) {
        let entries = self.schedule.iter().enumerate();
        if let Some((index, _)) = entries.min_by_key(|(_, entry)| entry.due) {
            self.read(index, target, sample).await;
        }
    }

    pub async fn close(&mut self) {
        self.own.close().await;
    }

    async fn read(&mut self, index: usize, target: &Arc<Target>, sample: &Sample) {
        let (began, mut interval) = (Instant::now(), target.settings.exporter_interval);
        let (earlier, rest) = self.schedule.split_at_mut(index);
        let Some((entry, later)) = rest.split_first_mut() else {
            return;
        };
        let (mut reads, effort) = match &entry.work {
            Work::BuiltIn(reads) => {
                read_built_in(&self.slow, &mut self.own, reads, target, sample).await
            }
            Work::Custom(place) => {
                let served = (earlier.iter().flat_map(|entry| &entry.latest))
                    .flat_map(|dated| &dated.read.families);
                let taken = custom::Taken::before(*place, target, served);
                let query = &target.custom_queries[*place];
                let mut read = blank(&format!("custom_{}", query.name), Origin::Custom);
                let mut effort = Effort::default();
                read.gap = custom::refusal(query);
                if let Ok(statement) = &query.statement {
                    let rows;
                    (rows, effort) = self.own.run_custom(target, &sample.server, statement).await;
                    (read.families, read.gap) = match rows {
                        Ok(rows) => {
                            interval = interval.max(query.cache);
                            custom::convert(query, &rows, &taken)
                        }
                        Err(error) => (Vec::new(), Some(custom::failure(query, &error))),
                    };
                }
                (vec![read], effort)
            }
        };

        let now = Instant::now();
        self.pace
            .earn(now - std::mem::replace(&mut self.paced_at, now));
        entry.is_costly = effort.is_costly();
        let others = earlier
            .iter()
            .chain(&*later)
            .filter(|other| other.is_costly);
        // Those that fail share a budget of their own, so that they slow no other down.
        let (failing, working): (Vec<_>, Vec<_>) =
            others.partition(|other| other.latest.iter().all(|dated| has_failed(&dated.read)));
        let mut rest = (self.pace).rest(effort, working.len() as u32 + u32::from(entry.is_costly));
        if reads.iter().all(has_failed) {
            rest = rest.min(MAX_AGE * (1 + failing.len() as u32));
        }
        entry.rested = now + rest;
        entry.due = entry.rested.max(began + interval);
        entry.runs_total += 1;
        let expires = entry.due.min(began + interval.max(MAX_AGE)) + GRACE;
        let duration = effort.duration / reads.len().max(1) as u32;
        for read in &mut reads {
            (read.duration, read.runs_total) = (duration, entry.runs_total);
        }
        let dated = |read| Dated {
            read: Arc::new(read),
            began,
            expires,
        };
        entry.latest = reads.into_iter().map(dated).collect();
    }
}

fn has_failed(read: &ExportedRead) -> bool {
    read.gap.is_some() && read.families.is_empty()
}

fn blank(name: &str, origin: Origin) -> ExportedRead {
    ExportedRead {
        collector: Collector::named(name),
        origin,
        families: Vec::new(),
        gap: None,
        rows_left_out: 0,
        duration: Duration::ZERO,
        runs_total: 0,
    }
}

async fn read_built_in(
    slow: &SlowConnection,
    own: &mut OwnConnection,
    reads: &[(&'static Read, Query)],
    target: &Arc<Target>,
    sample: &Sample,
) -> (Vec<ExportedRead>, Effort) {
    let can_run = |read: &Read| read.needs.is_none_or(|needed| sample.coverage.sees(needed));
    let runnable = reads.iter().filter(|(read, _)| can_run(read));
    let batch = Vec::from_iter(runnable.map(|(_, query)| query.clone()));
    let (mut results, mut effort) = match target.url.engine {
        _ if batch.is_empty() => (Ok(Default::default()), Effort::default()),
        // A pooler's target has no slow connection.
        Engine::PgBouncer => own.read(target, &sample.server, &batch).await,
        _ => slow.read_apart(&sample.server, &batch).await,
    };
    // The others read a little memory. They are slow only on a busy server, whose dashboards are then being watched.
    if !reads.iter().any(|(read, _)| read.may_be_costly) {
        effort.cost = Duration::ZERO;
    }
    let mut outcomes = Vec::new();
    for (read, query) in reads {
        let mut outcome = blank(
            &format!("exporter_{}", read.name),
            Origin::Exporter(read.known_as),
        );
        let rows = match &mut results {
            _ if !can_run(read) => {
                let mut coverage = sample.coverage.iter();
                match coverage.find(|(collector, _)| Some(*collector) == read.needs) {
                    Some((_, Some(gap))) => Err(gap.clone()),
                    _ => continue,
                }
            }
            Ok(results) => results.rows(query).map_err(Gap::from),
            Err(error) => Err(error.clone().into()),
        };
        match rows {
            Ok(rows) => {
                (outcome.families, outcome.rows_left_out) = built_in::convert(read, rows, target)
            }
            Err(gap) => outcome.gap = Some(gap),
        }
        outcomes.push(outcome);
    }
    (outcomes, effort)
}
