//! Which writing transactions have a read view. Only InnoDB's status report says, and only of those that write.

use std::collections::BTreeMap;

use crate::config::thresholds::HISTORY_LIST_LENGTH;
use crate::sample::{Collector, Gap, Purpose, Sessions, SlowSample};
use crate::source::mysql::counters::innodb_metric;
use crate::source::mysql::{Capabilities, INNODB_METRICS};
use crate::source::{Query, SlowRead, SlowReader, query};

const INNODB_STATUS: Query = query!("mysql/poll/innodb_status");

/// Asks for the report only once the history list is half-way to its threshold.
pub struct ReadViews;

impl SlowRead for ReadViews {
    const FOLLOWS_WORK: bool = true;

    async fn read(&mut self, reader: SlowReader<'_>, slow: &mut SlowSample) -> Result<(), Gap> {
        slow.has_read_view.clear();
        let metrics = match reader.read_one(INNODB_METRICS).await {
            Ok(metrics) => metrics,
            Err(error) => {
                let capabilities = Capabilities::read_slowly(reader).await?;
                return capabilities
                    .allow(Collector::HistoryList)
                    .and(Err(error.into()));
            }
        };
        let length = innodb_metric(&metrics, "trx_rseg_history_len").unwrap_or(0);
        if length as f64 >= reader.target().thresholds.get(HISTORY_LIST_LENGTH) / 2.0 {
            let report = reader.read_one(INNODB_STATUS).await?;
            slow.has_read_view = by_connection(report.first().text("status"));
        }
        Ok(())
    }
}

fn by_connection(report: &str) -> BTreeMap<u64, bool> {
    let transaction = |block: &str| {
        let (head, rest) = block.split_once(" thread id ")?;
        let connection = rest.split_once(',')?.0.parse().ok()?;
        head.contains(", ACTIVE")
            .then(|| (connection, rest.contains("\nTrx read view will not see")))
    };
    let blocks = report.split("\n---TRANSACTION ").skip(1);
    blocks.filter_map(transaction).collect()
}

/// Whether the server sends or applies a binary log. Its partners in that keep their own undo.
pub fn replicates_by_binlog(sessions: &Sessions) -> bool {
    sessions
        .iter()
        .any(|one| one.purpose == Purpose::Replication)
}
