//! Which sessions have temporary files, and how large. Both engines' queries give the same columns.

use super::{Query, Row, SlowRead, SlowReader, query};
use crate::sample::{Engine, Gap, SlowSample, Spill, TempFiles};

const POSTGRES: Query = query!("postgres/slow/temp_files");
const MYSQL: Query = query!("mysql/slow/temp_tables");

#[derive(Default)]
pub struct TempFileRead {
    work_total: u64,
}

impl SlowRead for TempFileRead {
    async fn read(&mut self, reader: SlowReader<'_>, slow: &mut SlowSample) -> Result<(), Gap> {
        let work_total = reader.connection.work_total();
        let has_seen_work = std::mem::replace(&mut self.work_total, work_total) != work_total;
        // A server at rest makes none.
        if !has_seen_work
            && (slow.temp_files.as_ref()).is_some_and(|files| files.by_session.is_empty())
        {
            return Ok(());
        }
        slow.temp_files = None;
        let query = if reader.server.flavor.engine() == Engine::Postgres {
            POSTGRES
        } else {
            MYSQL
        };
        let taken = super::now();
        let spill = |row: Row<'_>| {
            Some(Spill {
                session: row.get("id")?,
                bytes: row.get("bytes")?,
                is_maintenance: row.is_true("is_maintenance"),
            })
        };
        let by_session = reader
            .read_one(query)
            .await?
            .iter()
            .filter_map(spill)
            .collect();
        slow.temp_files = Some(TempFiles { taken, by_session });
        Ok(())
    }
}
