//! Who keeps vacuum back, for the fast poll; and which tables suffer, for the slow connection.

use std::cmp::Reverse;

use crate::config::thresholds::XMIN_AGE;
use crate::sample::{DeadRows, Gap, Horizon, Role, Slot, SlowSample, Xid};
use crate::source::postgres::providers_own_databases;
use crate::source::postgres::sessions::shared_names::SharedNames;
use crate::source::{Query, Row, Rows, SlowRead, SlowReader, query};

pub const HORIZON: Query = query!("postgres/poll/horizon").frequent();
const CHURNING_DATABASES: Query = query!("postgres/slow/churning_databases");
const DEAD_ROWS: Query = query!("postgres/slow/dead_rows");

const MAX_DATABASES: usize = 4;
const MAX_TABLES_EACH: usize = 5;

/// `id` and `age` name the columns.
pub fn xid(row: Row<'_>, id: &str, age: &str) -> Option<Xid> {
    // An id handed out since the batch began has a negative age.
    let age = row.get::<i64>(age)?.try_into().unwrap_or(0);
    Some(Xid {
        id: row.get(id)?,
        age,
    })
}

pub fn horizon(rows: &Rows, names: &SharedNames) -> Horizon {
    let of_kind = |kind| rows.iter().filter(move |row| row.text("kind") == kind);
    let pids = |kind| of_kind(kind).filter_map(|row| row.get("pid")).collect();
    let slot = |row: Row<'_>| Slot {
        name: row.text("slot_name").to_owned(),
        database: (row.optional_text("datoid")).map(|_| names.database(row, "datoid").into()),
        consumer: row.get("pid"),
        xmin: xid(row, "xmin", "xmin_age"),
        catalog_xmin: xid(row, "catalog_xmin", "catalog_xmin_age"),
    };
    Horizon {
        slots: of_kind("slot").map(slot).collect(),
        wal_senders: pids("wal_sender"),
        vacuums: pids("vacuum"),
        aurora_readers: Vec::new(),
    }
}

/// Visits no database until a holder is half-way to the threshold, so that the evidence is there when the finding opens.
pub struct DeadRowsRead;

impl SlowRead for DeadRowsRead {
    const FOLLOWS_WORK: bool = true;

    async fn read(&mut self, reader: SlowReader<'_>, slow: &mut SlowSample) -> Result<(), Gap> {
        slow.dead_rows.clear();
        if reader.server.role == Role::Replica {
            return Ok(());
        }
        let age = reader.target().thresholds.get(XMIN_AGE) as u64;
        let readers = slow.aurora.iter().flat_map(|cluster| &cluster.readers);
        let readers_age = readers.filter_map(|reader| Some(reader.xmin?.age)).max();
        let churning = CHURNING_DATABASES
            .bind("readers_age", readers_age.unwrap_or(0))
            .bind("age", age.div_ceil(2))
            .bind("providers_own", providers_own_databases())
            .bind("most", MAX_DATABASES);
        let mut outcome = Ok(());
        for row in reader.read_one(churning).await?.iter() {
            let database = row.text("datname");
            let table = |row: Row<'_>| DeadRows {
                database: database.to_owned(),
                table: format!("{}.{}", row.text("nspname"), row.text("relname")),
                dead_rows: row.get("dead_rows").unwrap_or(0),
                live_rows: row.get("live_rows").unwrap_or(0),
            };
            let query = DEAD_ROWS.bind("most", MAX_TABLES_EACH);
            match reader.read_in(database, query).await {
                Ok(rows) => slow.dead_rows.extend(rows.iter().map(table)),
                Err(error) => outcome = Err(error.into()),
            }
        }
        slow.dead_rows.sort_by_key(|table| Reverse(table.dead_rows));
        outcome
    }
}
