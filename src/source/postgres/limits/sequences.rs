//! Every database's sequences, a page to a transaction. A pass that outlasts its round goes on in the next.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use tokio::time::Instant;

use crate::sample::{Fix, Gap, GapKind, IdCounter, SlowSample};
use crate::source::postgres::providers_own_databases;
use crate::source::postgres::storage::indexes::DATABASES;
use crate::source::{self, Query, Row, SlowRead, SlowReader, query};

const SEQUENCES: Query = query!("postgres/slow/sequences");

/// Each takes a place in the server's lock table, which by default has 64 for each connection.
const PAGE: usize = 250;
const READING_TIME: Duration = Duration::from_secs(3);
const MAX_NAMES_IN_A_FIX: usize = 20;

#[derive(Default)]
pub struct SequenceRead(BTreeMap<String, Database>);

#[derive(Default)]
struct Database {
    /// When its latest pass ended, and what that found.
    finished: Option<(Instant, Pass)>,
    under_way: Pass,
    failure: Option<Gap>,
    write_mark: Option<String>,
}

#[derive(Default)]
struct Pass {
    /// The last one read; 0 if there is none.
    oid: u64,
    fullest: Vec<IdCounter>,
    /// Of the sequences that we may not read.
    schemas: BTreeSet<String>,
    owners: BTreeSet<String>,
}

impl SlowRead for SequenceRead {
    const MIN_ROUNDS: u32 = 20;
    const VISITS_DATABASES: bool = true;

    async fn read(&mut self, reader: SlowReader<'_>, slow: &mut SlowSample) -> Result<(), Gap> {
        slow.id_counters.clear();
        let listing = reader
            .read_one(DATABASES.bind("providers_own", providers_own_databases()))
            .await?;
        // The read of indexes reports those that we may not connect to.
        let mut listed = Vec::from_iter(listing.iter().filter(|row| row.is_true("may_connect")));
        self.0
            .retain(|name, _| listed.iter().any(|row| row.text("datname") == name));
        listed.sort_by_key(|row| Some(self.0.get(row.text("datname"))?.finished.as_ref()?.0));
        let deadline = Instant::now() + READING_TIME;
        for row in listed {
            let database = self.0.entry(row.text("datname").to_owned()).or_default();
            database.read(reader, row, deadline).await;
        }
        let passes = self.0.values().map(|database| {
            database
                .finished
                .as_ref()
                .map_or(&database.under_way, |(_, pass)| pass)
        });
        slow.id_counters
            .extend(passes.flat_map(|pass| &pass.fullest).cloned());
        IdCounter::keep_fullest(&mut slow.id_counters);
        let role = listing.first().text("monitor_user");
        let gap = self
            .0
            .iter()
            .find_map(|(name, database)| database.gap(name, role));
        gap.map_or(Ok(()), Err)
    }
}

impl Database {
    async fn read(&mut self, reader: SlowReader<'_>, listed: Row<'_>, deadline: Instant) {
        let (name, write_mark) = (listed.text("datname"), listed.get("write_mark"));
        let had_none = self
            .finished
            .as_ref()
            .is_some_and(|(_, pass)| pass.oid == 0);
        if had_none
            && self.failure.is_none()
            && write_mark.is_some()
            && write_mark == self.write_mark
        {
            return;
        }
        while Instant::now() < deadline {
            let page = SEQUENCES
                .bind("after", self.under_way.oid)
                .bind("most", PAGE);
            let rows = reader.read_in(name, page).await;
            self.failure = rows.as_ref().err().cloned().map(Gap::from);
            let Ok(rows) = rows else { return };
            for row in rows.iter() {
                self.under_way.add(name, row);
            }
            IdCounter::keep_fullest(&mut self.under_way.fullest);
            if rows.iter().len() < PAGE {
                self.finished = Some((Instant::now(), std::mem::take(&mut self.under_way)));
                self.write_mark = write_mark;
                return;
            }
        }
    }

    fn gap(&self, name: &str, role: &str) -> Option<Gap> {
        let finished = self.finished.as_ref().map(|(_, pass)| pass);
        let Some(pass) = finished.filter(|pass| !pass.schemas.is_empty()) else {
            return self.failure.clone();
        };
        let first = |names: &BTreeSet<String>| {
            Vec::from_iter(names.iter().take(MAX_NAMES_IN_A_FIX).cloned())
        };
        let gap = Gap::new(
            format!("the role {role} may not read some sequences of the database {name}"),
            format!(
                "Grant SELECT on them, in the database {name} on the primary. That shows their last values and no table's rows, and cannot advance them."
            ),
        );
        let role = role.to_owned();
        Some(
            gap.of_kind(GapKind::Privilege)
                .fixed_by(Fix::GrantSequences {
                    schemas: first(&pass.schemas),
                    role: role.clone(),
                })
                .fixed_by(Fix::GrantFutureSequences {
                    owners: first(&pass.owners),
                    role,
                }),
        )
    }
}

impl Pass {
    fn add(&mut self, database: &str, row: Row<'_>) {
        self.oid = row.get("seqrelid").unwrap_or(u32::MAX.into());
        if row.is_true("is_forbidden") {
            self.schemas.insert(row.text("nspname").to_owned());
            self.owners.insert(row.text("owner").to_owned());
        }
        self.fullest.extend(counter(database, row));
    }
}

/// `None` for one that is unused, or that cycles before any column overflows.
fn counter(database: &str, row: Row<'_>) -> Option<IdCounter> {
    let number = |column| row.get::<i128>(column);
    let (column_type, column_max) = match row.text("attlen") {
        "2" => (Some("smallint"), i16::MAX.into()),
        "4" => (Some("integer"), i32::MAX.into()),
        "8" => (Some("bigint"), i64::MAX.into()),
        _ => (None, i128::from(i64::MAX)),
    };
    let (step, last, min, max) = (
        number("seqincrement")?,
        number("last_value")?,
        number("seqmin")?,
        number("seqmax")?,
    );
    // One that counts down is mirrored.
    let (last, start, end, column_end) = if step > 0 {
        (last, min, max, column_max)
    } else {
        (-last, -max, -min, column_max + 1)
    };
    if row.is_true("seqcycle") && end <= column_end {
        return None;
    }
    let limit = end.min(column_end);
    // Its use is counted from zero, unless it has been restarted below that.
    let origin = if last >= 0 {
        0
    } else {
        start.max(-column_end - 1)
    };
    let sequence = format!("{}.{}", row.text("nspname"), row.text("relname"));
    Some(IdCounter {
        taken: source::now(),
        database: database.to_owned(),
        object: row.get("column_name").unwrap_or_else(|| sequence.clone()),
        column_type: column_type.map(str::to_owned),
        sequence: Some(sequence),
        is_bound_by_sequence: end < column_end || column_type.is_none(),
        used_ratio: ((last - origin) as f64 / (limit - origin).max(1) as f64).clamp(0.0, 1.0),
        ids_left: (limit - last)
            .checked_div(step.abs())?
            .try_into()
            .unwrap_or(0),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::source::Rows;

    #[test]
    fn use_is_measured_towards_the_nearer_bound_in_either_direction() {
        let rows = Rows::from_table(
            "seqincrement | last_value | seqmin | seqmax | seqcycle | attlen
             1            | 16384      | 1      | 99999  | f        | 2
             10           | 900        | 1      | 1000   | f        | 8
             -1           | -24576     | -99999 | -1     | f        | 2
             1            | -32768     | -32768 | -1     | f        | 2
             1            | 40000      | 1      | 99999  | t        | 2
             1            | 999        | 1      | 1000   | t        | 2
             1            | NULL       | 1      | 1000   | f        | 2",
        );
        let measured = |row| {
            counter("shop", row).map(|it| ((it.used_ratio * 100.0).round() as u8, it.ids_left))
        };
        assert_eq!(
            Vec::from_iter(rows.iter().map(measured)),
            [
                Some((50, 16383)),
                Some((90, 10)),
                Some((75, 8192)),
                Some((0, 32767)),
                Some((100, 0)),
                None,
                None
            ]
        );
    }
}
