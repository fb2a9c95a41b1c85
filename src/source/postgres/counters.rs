//! `pg_stat_database`, summed so that resetting or dropping one database lowers no total.

use fnv::{FnvHashMap, FnvHashSet};

use crate::config::Target;
use crate::sample::{BufferPool, Collector, Gap, Sample, Server};
use crate::source::Rows;

/// They outlive a connection: a total that fell back to the plain sum would look like a surge to `rate()`.
#[derive(Default)]
pub(in crate::source) struct Counters {
    server_identity: String,
    deadlocks: Total,
    requests: Total,
    pages_read: Total,
    transactions: Total,
    logins: Total,
    polls_total: u64,
}

impl Counters {
    /// Our part in the server's transactions: each poll is one, and so are a login and the read that follows it.
    pub(super) fn count_poll(&mut self, own_logins_total: u64) -> u64 {
        self.polls_total += 1;
        self.polls_total + 2 * own_logins_total
    }

    /// For a poll's further round trips.
    pub(super) fn count_batch(&mut self) {
        self.polls_total += 1;
    }

    /// Starts over if `server` is another.
    pub(super) fn follow(&mut self, server: &Server) {
        if self.server_identity != server.identity {
            *self = Self {
                server_identity: server.identity.clone(),
                ..Self::default()
            };
        }
    }

    pub(super) fn advance(&mut self, server: &Server, databases: &Rows, logins: &Rows) -> Totals {
        let requests = self.requests.advance(databases, "blks_requested");
        let pages_read = self.pages_read.advance(databases, "blks_read");
        let buffer_pool = |(requests_total, pages_read_total)| BufferPool {
            requests_total,
            pages_read_total,
            size_pages: databases.first().get("pool_pages"),
            page_bytes: databases.first().get("page_bytes"),
            // Aurora reads its storage with no file system in between.
            leans_on_os_cache: !server.is_aurora(),
            innodb: None,
        };
        Totals {
            transactions: self.transactions.advance(databases, "transactions"),
            logins: self.logins.advance(logins, "sessions"),
            deadlocks: self.deadlocks.advance(databases, "deadlocks"),
            buffer_pool: requests.zip(pages_read).map(buffer_pool),
        }
    }
}

/// As of one reading.
pub(super) struct Totals {
    transactions: Option<u64>,
    logins: Option<u64>,
    deadlocks: Option<u64>,
    buffer_pool: Option<BufferPool>,
}

pub(super) fn record(totals: &Result<Totals, Gap>, target: &Target, sample: &mut Sample) {
    if let Ok(totals) = totals {
        sample.traffic.transactions_total = totals.transactions;
        sample.traffic.logins_total = totals.logins;
    }
    let mut totals_for = |collector| {
        (sample.coverage)
            .record(collector, totals.as_ref().map_err(Gap::clone))
            .filter(|_| target.collects(collector))
    };
    sample.deadlocks.total = totals_for(Collector::Deadlocks).and_then(|totals| totals.deadlocks);
    sample.buffer_pool = totals_for(Collector::BufferPool).and_then(|totals| totals.buffer_pool);
}

#[derive(Default)]
struct Total {
    sum: u64,
    by_database: FnvHashMap<u32, u64>,
}

impl Total {
    /// `None` if no database has a value. One that lacks it keeps its baseline for when it has one again.
    fn advance(&mut self, rows: &Rows, column: &str) -> Option<u64> {
        let mut is_known = false;
        for row in rows.iter() {
            let Some(database) = row.get("datid") else {
                continue;
            };
            let earlier = self.by_database.get(&database).copied().unwrap_or(0);
            let value = row.get::<u64>(column);
            is_known |= value.is_some();
            let value = value.unwrap_or(earlier);
            self.sum = self
                .sum
                .saturating_add(value.checked_sub(earlier).unwrap_or(value));
            self.by_database.insert(database, value);
        }
        if self.by_database.len() > rows.iter().len() {
            let present: FnvHashSet<u32> = rows.iter().filter_map(|row| row.get("datid")).collect();
            (self.by_database).retain(|database, _| present.contains(database));
        }
        is_known.then_some(self.sum)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sums<const N: usize>(polls: [&str; N]) -> [Option<u64>; N] {
        let mut total = Total::default();
        polls.map(|rows| total.advance(&Rows::from_table(&format!("datid|n\n{rows}")), "n"))
    }

    #[test]
    fn a_reset_or_a_dropped_database_lowers_no_total() {
        assert_eq!(
            sums(["1|5\n2|7", "1|6\n2|1", "2|2"]),
            [12, 14, 15].map(Some)
        );
    }

    #[test]
    fn an_unreadable_value_is_absent_and_not_counted_twice() {
        assert_eq!(
            sums(["1|5", "1|NULL", "1|-3", "1|6"]),
            [Some(5), None, None, Some(6)]
        );
    }
}
