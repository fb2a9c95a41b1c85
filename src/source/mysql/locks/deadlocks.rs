//! InnoDB's deadlock count and latest report, and the error counts that betray a metadata deadlock.

use std::sync::Arc;

use super::deadlock_report;
use crate::sample::{
    Collector, DeadlockErrors, DeadlockReport, Flavor, Gap, Outage, Role, Session, Witness,
    WitnessRole,
};
use crate::source::mysql::Poll;
use crate::source::mysql::counters::Counters;
use crate::source::mysql::sessions::Threads;
use crate::source::{BatchResults, Query, ReadError, Rows, query};
use crate::sql_text::{Dialect, StatementText};

const DEADLOCK_ERRORS: Query = query!("mysql/poll/deadlock_errors");
const DEADLOCK_WITNESSES: Query = query!("mysql/poll/deadlock_witnesses");
const INNODB_STATUS: Query = query!("mysql/poll/innodb_status");

/// The status text lists every waiter, and takes 20 ms at 500.
const FEW_WAITERS: u64 = 50;

#[derive(Default)]
pub struct DeadlockWatch {
    /// The count when the report was last read.
    reported_total: Option<u64>,
    report: Option<Arc<DeadlockReport>>,
    last_unexplained: Option<i128>,
    last_raised: Option<u64>,
}

impl DeadlockWatch {
    pub fn first_query(poll: &mut Poll<'_>) -> Option<Query> {
        poll.wants(Collector::MetadataDeadlocks)
            .then_some(DEADLOCK_ERRORS)
    }

    /// The answer to [`DeadlockWatch::first_query`], if it was asked.
    pub fn errors(results: &mut BatchResults) -> Option<Result<Rows, ReadError>> {
        results.take(&DEADLOCK_ERRORS)
    }

    /// Whether there may have been a deadlock since the last call.
    pub fn finds_news(&mut self, errors: Option<&Result<Rows, ReadError>>) -> bool {
        let raised = errors.and_then(|rows| rows.as_ref().ok()).map(|rows| {
            (rows.iter().filter_map(|row| row.get("total"))).fold(0, u64::wrapping_add)
        });
        std::mem::replace(&mut self.last_raised, raised) != raised || raised.is_none()
    }

    pub async fn record(
        &mut self,
        poll: &mut Poll<'_>,
        errors: Option<Result<Rows, ReadError>>,
        counters: &Counters,
        threads: Option<&Threads>,
    ) -> Result<(), Outage> {
        let total = counters.innodb_metric("lock_deadlocks");
        if poll.wants(Collector::Deadlocks) {
            poll.sample.deadlocks.total = poll.record(Collector::Deadlocks, total.clone());
            self.refresh_report(poll, counters.row_waiters()).await?;
            poll.sample.deadlocks.latest_report.clone_from(&self.report);
        }
        let Some(rows) = errors else {
            return Ok(());
        };
        let errors = rows.map_err(Gap::from).and_then(|rows| {
            let count = |number| rows.named::<u64>(number).unwrap_or(0);
            Ok(DeadlockErrors {
                raised_total: count("1213"),
                explained_total: total?.saturating_add(count("3058")),
            })
        });
        poll.sample.deadlocks.errors = poll.record(Collector::MetadataDeadlocks, errors);
        let Some(unexplained) = poll
            .sample
            .deadlocks
            .errors
            .map(DeadlockErrors::unexplained)
        else {
            return Ok(());
        };
        if let Some(threads) = threads.filter(|_| {
            self.last_unexplained
                .replace(unexplained)
                .is_some_and(|earlier| unexplained > earlier)
        }) {
            let seconds = poll.target.settings.interval.as_secs_f64() + 2.0;
            let rows = poll
                .connection
                .read_one(DEADLOCK_WITNESSES.bind("seconds", seconds))
                .await?;
            poll.sample.deadlocks.witnesses = witnesses(&rows.unwrap_or_default(), threads);
        }
        Ok(())
    }

    async fn refresh_report(
        &mut self,
        poll: &mut Poll<'_>,
        row_waiters: u64,
    ) -> Result<(), Outage> {
        let (server, total) = (&poll.sample.server, poll.sample.deadlocks.total);
        // MySQL 5.7 counts only some deadlocks, so there the report itself has to be watched.
        let undercounts = server.flavor != Flavor::MariaDb && server.version.major < 8;
        let is_due = total.is_some()
            && (total != self.reported_total || undercounts && row_waiters <= FEW_WAITERS);
        // An Aurora reader takes no row locks, and may refuse the statement.
        if !is_due || (server.is_aurora() && server.role == Role::Replica) {
            return Ok(());
        }
        let status = poll.connection.read_one(INNODB_STATUS).await?;
        if let Some(status) = poll.record(Collector::Deadlocks, status) {
            self.reported_total = total;
            self.report = deadlock_report::parse(status.first().text("status")).map(Arc::new);
        }
        Ok(())
    }
}

fn witnesses(rows: &Rows, threads: &Threads) -> Vec<Witness> {
    let witness = |row: crate::source::Row<'_>| {
        let session = threads
            .sessions
            .get(&threads.session_of(row.get("thread_id")?)?)?;
        let statement = row
            .optional_text("sql_text")
            .map(|text| StatementText::new(text, Dialect::MySql));
        let role = if row.is_true("is_victim") {
            WitnessRole::Victim
        } else {
            WitnessRole::SchemaChange
        };
        Some(Witness {
            role,
            session: Session {
                statement,
                ..session.clone()
            },
        })
    };
    rows.iter().filter_map(witness).collect()
}
