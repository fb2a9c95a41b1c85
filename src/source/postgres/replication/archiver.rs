//! The archiver's backlog. It lists a directory, so it is a slow read.

use crate::sample::{Archiver, Gap, SlowSample};
use crate::source::{self, Query, SlowRead, SlowReader, query};

const ARCHIVER: Query = query!("postgres/slow/archiver");

#[derive(Default)]
pub struct ArchiverRead {
    /// Only a restart or a promotion changes that, and then the slow reads begin anew.
    archives_none: bool,
}

impl SlowRead for ArchiverRead {
    async fn read(&mut self, reader: SlowReader<'_>, slow: &mut SlowSample) -> Result<(), Gap> {
        slow.archiver = None;
        if self.archives_none {
            return Ok(());
        }
        let rows = reader.read_one(ARCHIVER).await?;
        self.archives_none = rows.is_empty();
        slow.archiver = rows.iter().next().map(|row| Archiver {
            taken: source::now(),
            waiting_bytes: row.get("waiting_bytes").unwrap_or(0),
            oldest_segment: row.get("oldest_segment"),
            is_failing: row.is_true("is_failing"),
        });
        Ok(())
    }
}
