//! The oldest database by transaction ids and by multixacts, and its oldest tables once that matters.

use crate::config::thresholds::WRAPAROUND_AGE;
use crate::sample::{FreezeAge, Gap, OldTable, SlowSample};
use crate::source::postgres::providers_own_databases;
use crate::source::{Query, Row, SlowRead, SlowReader, Sql, query};

const AGES: Query = query!("postgres/slow/database_ages");
const TABLES: Query = query!("postgres/slow/oldest_tables");

const MAX_TABLES: usize = 5;

pub struct FreezeAgeRead;

impl SlowRead for FreezeAgeRead {
    const MIN_ROUNDS: u32 = 4;

    async fn read(&mut self, reader: SlowReader<'_>, slow: &mut SlowSample) -> Result<(), Gap> {
        slow.freeze_ages.clear();
        let databases = reader
            .read_one(AGES.bind("providers_own", providers_own_databases()))
            .await?;
        let mut outcome = Ok(());
        for (is_multixact, column, of_table) in [
            (false, "xid_age", "age(relfrozenxid)"),
            (true, "multixact_age", "mxid_age(relminmxid)"),
        ] {
            // Among equals this is the last, which is one that we may visit.
            let Some(oldest) = databases.iter().max_by_key(|row| row.get::<u64>(column)) else {
                continue;
            };
            let mut age = FreezeAge {
                is_multixact,
                database: oldest.text("datname").to_owned(),
                allows_connections: oldest.is_true("datallowconn"),
                age: oldest.get(column).unwrap_or(0),
                forced_age: oldest.get(&format!("forced_{column}")).unwrap_or(0),
                tables: Vec::new(),
            };
            let alarming_age = age.alarming_age(reader.target().thresholds.get(WRAPAROUND_AGE));
            if age.age >= alarming_age && oldest.is_true("may_visit") {
                let query = TABLES
                    .bind("age", Sql::constant(of_table))
                    .bind("most", MAX_TABLES);
                match reader.read_in(&age.database, query).await {
                    Ok(rows) => age.tables.extend(
                        rows.iter()
                            .map(table)
                            .filter(|table| table.age >= alarming_age),
                    ),
                    Err(error) => outcome = Err(error.into()),
                }
            }
            slow.freeze_ages.push(age);
        }
        outcome
    }
}

fn table(row: Row<'_>) -> OldTable {
    OldTable {
        schema: row.text("nspname").to_owned(),
        table: row.text("relname").to_owned(),
        age: row.get("age").unwrap_or(0),
        is_temporary: row.is_true("is_temporary"),
        is_being_vacuumed: row.is_true("is_being_vacuumed"),
    }
}
