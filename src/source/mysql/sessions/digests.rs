//! The digests of statements that sessions were seen to run, by which the history joins the rankings.

use std::collections::BTreeSet;

use super::Threads;
use crate::sample::{Collector, DigestedStatement, Outage};
use crate::source::mysql::Poll;
use crate::source::statements::id_of;
use crate::source::{Query, Row, query};
use crate::sql_text::{Dialect, StatementText};

const CURRENT_DIGESTS: Query = query!("mysql/poll/current_digests");

/// A statement's digest never changes, so most polls can do without this read.
const POLLS_BETWEEN_READS: u32 = 9;
const MAX_THREADS: usize = 100;

#[derive(Default)]
pub struct CurrentDigests {
    /// Those seen at work since the last read.
    threads: BTreeSet<u64>,
    polls_until_read: u32,
}

impl CurrentDigests {
    pub async fn read(&mut self, poll: &mut Poll<'_>, threads: &Threads) -> Result<(), Outage> {
        if !poll.target.collects(Collector::Activity)
            || poll.capabilities.performance_schema().is_err()
        {
            return Ok(());
        }
        let at_work =
            (threads.sessions.iter()).filter(|one| one.is_client() && one.state.is_running());
        let room = MAX_THREADS.saturating_sub(self.threads.len());
        (self.threads).extend(
            at_work
                .filter_map(|one| threads.thread_of(&one.id))
                .take(room),
        );
        if self.polls_until_read > 0 || self.threads.is_empty() {
            self.polls_until_read = self.polls_until_read.saturating_sub(1);
            return Ok(());
        }
        self.polls_until_read = POLLS_BETWEEN_READS;
        let query = CURRENT_DIGESTS.bind_ids("threads", std::mem::take(&mut self.threads));
        // Without them a statement is still known by its text.
        let rows = poll.connection.read_one(query).await?.unwrap_or_default();
        let digested = |row: Row<'_>| {
            Some(DigestedStatement {
                id: id_of(row),
                database: row.text("db").to_owned(),
                text: StatementText::new(row.optional_text("sql_text")?, Dialect::MySql),
            })
        };
        poll.sample.digested = rows.iter().filter_map(digested).collect();
        Ok(())
    }
}
