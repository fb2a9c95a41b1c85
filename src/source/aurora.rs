//! The instances of an Aurora cluster, on either engine.

use super::{Query, Row, Rows, SlowRead, SlowReader};
use crate::sample::{AuroraCluster, AuroraReader, Gap, SlowSample, Xid};

const WRITERS_SESSION: &str = "MASTER_SESSION_ID";
/// A row this much older than the newest is taken for a removed instance's.
const STALE_SECONDS: u64 = 300;
/// A running instance renews its row every few seconds.
const SILENT_SECONDS: u64 = 30;

pub struct AuroraRead(pub Query);

impl SlowRead for AuroraRead {
    async fn read(&mut self, reader: SlowReader<'_>, slow: &mut SlowSample) -> Result<(), Gap> {
        slow.aurora = None;
        slow.aurora = cluster(&reader.read_one(self.0.clone()).await?);
        Ok(())
    }
}

fn updated_seconds(row: Row<'_>) -> Option<u64> {
    row.get("updated_seconds")
}

fn is_writers(row: &Row<'_>) -> bool {
    row.text("session_id") == WRITERS_SESSION
}

fn cluster(rows: &Rows) -> Option<AuroraCluster> {
    // After a failover, the old writer's row may linger.
    let writer = (rows.iter().filter(is_writers)).max_by_key(|row| updated_seconds(*row));
    Some(AuroraCluster {
        own_instance: rows.first().get("own_instance")?,
        writer: writer.and_then(|row| row.get("server_id")),
        readers: readers(rows),
    })
}

pub fn readers(rows: &Rows) -> Vec<AuroraReader> {
    let newest = rows.iter().filter_map(updated_seconds).max();
    let reader = |row: Row<'_>| {
        let behind_seconds =
            (updated_seconds(row).zip(newest)).map_or(0, |(own, newest)| newest.abs_diff(own));
        let xmin =
            (row.get_if_present("feedback_xmin")).zip(row.get_if_present("feedback_xmin_age"));
        (behind_seconds <= STALE_SECONDS).then(|| AuroraReader {
            instance: row.text("server_id").to_owned(),
            lag_seconds: (row.seconds("replica_lag_in_milliseconds"))
                .map(|milliseconds| milliseconds / 1000.0),
            is_silent: behind_seconds > SILENT_SECONDS,
            xmin: xmin.map(|(id, age)| Xid { id, age }),
        })
    };
    (rows.iter().filter(|row| !is_writers(row)))
        .filter_map(reader)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Written from the Aurora user guide's description of the table, not captured from a cluster.
    const REPLICA_HOST_STATUS: &str = "
        own_instance | server_id | session_id                           | replica_lag_in_milliseconds | updated_seconds
        orders-1     | orders-1  | MASTER_SESSION_ID                    | 0                           | 63965000000
        orders-1     | orders-2  | 5d0c8a5e-0b0e-4f0c-9a55-0d6d3f4b7a01 | 18.5                        | 63964999999
        orders-1     | orders-3  | 9b1f2c7d-64aa-4d1b-8c0e-52f1e6a0c902 | NULL                        | 63965000000
        orders-1     | removed   | 0e7a41b3-2c59-48e6-b7d4-a93c5f8e1d03 | 900000                      | 63964990000";

    #[test]
    fn lists_the_live_readers_with_their_lag() {
        let cluster = cluster(&Rows::from_table(REPLICA_HOST_STATUS)).unwrap();
        assert_eq!(cluster.own_instance, "orders-1");
        assert_eq!(cluster.writer.as_deref(), Some("orders-1"));
        let readers: Vec<_> = cluster
            .readers
            .iter()
            .map(|reader| (reader.instance.as_str(), reader.lag_seconds))
            .collect();
        assert_eq!(readers, [("orders-2", Some(0.0185)), ("orders-3", None)]);
    }
}
