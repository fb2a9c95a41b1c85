//! The instances of an Aurora cluster, and how far its readers lag.

use crate::sample::{AuroraCluster, AuroraReader, Gap, SlowSample};
use crate::source::{Query, Row, Rows, SlowRead, SlowReader, query};

const INSTANCES: Query = query!("mysql/slow/aurora_instances");

const WRITERS_SESSION: &str = "MASTER_SESSION_ID";
/// A row this much older than the newest is taken for a removed instance's.
const STALE_SECONDS: u64 = 300;

pub struct AuroraRead;

impl SlowRead for AuroraRead {
    async fn read(&mut self, reader: SlowReader<'_>, slow: &mut SlowSample) -> Result<(), Gap> {
        slow.aurora = None;
        slow.aurora = cluster(&reader.read_one(INSTANCES).await?);
        Ok(())
    }
}

fn cluster(rows: &Rows) -> Option<AuroraCluster> {
    let updated = |row: &Row<'_>| row.get::<u64>("updated_seconds");
    let newest = rows.iter().filter_map(|row| updated(&row)).max();
    let is_stale = |row: &Row<'_>| {
        updated(row)
            .zip(newest)
            .is_some_and(|(updated, newest)| newest.abs_diff(updated) > STALE_SECONDS)
    };
    let readers = rows
        .iter()
        .filter(|row| row.text("session_id") != WRITERS_SESSION && !is_stale(row))
        .map(|row| AuroraReader {
            instance: row.text("server_id").to_owned(),
            lag_seconds: row
                .seconds("replica_lag_in_milliseconds")
                .map(|milliseconds| milliseconds / 1000.0),
        });
    Some(AuroraCluster {
        own_instance: rows.first().get("own_instance")?,
        readers: readers.collect(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sample::Role;
    use crate::source::mysql::{Capabilities, keeps_history_list};

    /// Written from the Aurora user guide's description of the table, not captured from a cluster.
    const REPLICA_HOST_STATUS: &str = "
        own_instance | server_id | session_id                           | replica_lag_in_milliseconds | updated_seconds
        orders-1     | orders-1  | MASTER_SESSION_ID                    | 0                           | 63965000000
        orders-1     | orders-2  | 5d0c8a5e-0b0e-4f0c-9a55-0d6d3f4b7a01 | 18.5                        | 63964999999
        orders-1     | orders-3  | 9b1f2c7d-64aa-4d1b-8c0e-52f1e6a0c902 | NULL                        | 63965000000
        orders-1     | removed   | 0e7a41b3-2c59-48e6-b7d4-a93c5f8e1d03 | 900000                      | 63964990000";

    #[test]
    fn the_role_follows_innodb_read_only_and_only_the_writer_has_a_history_list() {
        let variables = Rows::from_table("variable_name | value \n aurora_version | 3.04.0");
        let facts = Rows::from_table(
            "version | is_replica | is_storage_read_only
             8.0.28  | 1          | 0
             8.0.28  | 1          | 1",
        );
        let described = |facts| {
            let server =
                Capabilities::new(facts, &variables, Ok(Rows::default()), None).server(facts);
            assert!(server.is_aurora() && server.is_on_rds());
            (server.role, keeps_history_list(&server))
        };
        let roles: Vec<_> = facts.iter().map(described).collect();
        assert_eq!(roles, [(Role::Primary, true), (Role::Replica, false)]);
    }

    #[test]
    fn lists_the_live_readers_with_their_lag() {
        let cluster = cluster(&Rows::from_table(REPLICA_HOST_STATUS)).unwrap();
        assert_eq!(cluster.own_instance, "orders-1");
        let readers: Vec<_> = cluster
            .readers
            .iter()
            .map(|reader| (reader.instance.as_str(), reader.lag_seconds))
            .collect();
        assert_eq!(readers, [("orders-2", Some(0.0185)), ("orders-3", None)]);
    }
}
