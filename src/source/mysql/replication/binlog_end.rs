//! Where the binary log ends, by which the other targets of the `cluster` tell what they have yet to receive.

use super::channels::{position, privilege};
use crate::sample::{BinlogEnd, Flavor, Gap, Position, SlowSample};
use crate::source::mysql::Capabilities;
use crate::source::{self, Query, ReadError, ReadErrorKind, SlowRead, SlowReader, Sql, query};

const END: Query = query!("mysql/slow/binlog_end");
const MARIADB_END: Query = query!("mysql/slow/binlog_end_mariadb");
const STUCK_READS: Query = query!("mysql/slow/stuck_binlog_reads");

#[derive(Default)]
pub struct BinlogEndRead {
    may_have_hung: bool,
}

impl SlowRead for BinlogEndRead {
    async fn read(&mut self, reader: SlowReader<'_>, slow: &mut SlowSample) -> Result<(), Gap> {
        slow.binlog_end = None;
        if reader.target().cluster.is_none() {
            return Ok(());
        }
        // While the log's disk is full, each further try would leave one more thread behind.
        if self.may_have_hung && !reader.read_one(STUCK_READS).await?.is_empty() {
            let remedy = "Look at the free space for the binary log. The read is tried again once that statement ends.";
            return Err(Gap::new(
                "an earlier request for the binary log's status has not been answered",
                remedy,
            ));
        }
        let outcome = end(reader).await;
        self.may_have_hung = (outcome.as_ref())
            .is_err_and(|error| matches!(error.kind, ReadErrorKind::NoConnection(_)));
        match outcome {
            Ok(end) => {
                slow.binlog_end = end.map(|position| BinlogEnd {
                    taken: source::now(),
                    position,
                })
            }
            Err(error) if error.kind == ReadErrorKind::Forbidden => {
                return Err(Capabilities::read_slowly(reader)
                    .await?
                    .missing_grant(privilege(reader.server)));
            }
            Err(error) => return Err(error.into()),
        }
        Ok(())
    }
}

/// `None` if the server keeps no binary log.
async fn end(reader: SlowReader<'_>) -> Result<Option<Position>, ReadError> {
    if reader.server.flavor == Flavor::MariaDb {
        let status = reader.read_one(MARIADB_END).await?;
        let value = |name| status.named::<String>(name).unwrap_or_default();
        return Ok(position(
            &value("Binlog_snapshot_file"),
            &value("Binlog_snapshot_position"),
        ));
    }
    let log = if reader.server.version.is_at_least(8, 2) {
        "BINARY LOG"
    } else {
        "MASTER"
    };
    let rows = reader.read_one(END.bind("log", Sql::constant(log))).await?;
    Ok(position(
        rows.first().text("file"),
        rows.first().text("position"),
    ))
}
