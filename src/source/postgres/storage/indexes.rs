//! Indexes and their use, from each database in turn.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use crate::sample::{Fix, Gap, Index, IndexedTable, InvalidIndex, SlowSample, TableName};
use crate::source::postgres::{providers_own_databases, setting_is_off};
use crate::source::{Query, Row, Rows, SlowRead, SlowReader, query};

pub const DATABASES: Query = query!("postgres/slow/index_databases");
const INDEXES: Query = query!("postgres/slow/indexes");
const INVALID: Query = query!("postgres/slow/invalid_indexes");

const MAX_TABLES_EACH: usize = 200;
const MAX_TABLES: usize = 1000;
const MAX_INVALID_EACH: usize = 25;
/// One round visits this many databases, or as many as it can begin within `VISITING_TIME`.
const MAX_VISITS: usize = 8;
const VISITING_TIME: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct IndexRead {
    visits: BTreeMap<String, Visit>,
    tables: BTreeMap<TableName, IndexedTable>,
}

struct Visit {
    at: Instant,
    gap: Option<Gap>,
    /// The catalog does not date an index. One that turns up after the first visit is counted from then.
    appeared: HashMap<u32, Option<Instant>>,
    write_mark: Option<String>,
    invalid: Vec<InvalidIndex>,
}

impl Visit {
    /// It found no index, and nothing was written since. Another would cost both sides two logins for nothing.
    fn still_holds(&self, listed: Row<'_>) -> bool {
        self.gap.is_none()
            && self.appeared.is_empty()
            && self.invalid.is_empty()
            && self.write_mark.is_some()
            && self.write_mark.as_deref() == listed.optional_text("write_mark")
    }
}

impl SlowRead for IndexRead {
    const MIN_ROUNDS: u32 = 4;
    const VISITS_DATABASES: bool = true;

    async fn read(&mut self, reader: SlowReader<'_>, slow: &mut SlowSample) -> Result<(), Gap> {
        slow.indexes = Arc::default();
        slow.invalid_indexes.clear();
        let listing = DATABASES.bind("providers_own", providers_own_databases());
        let databases = reader.read_one(listing).await?;
        if databases.iter().any(|row| !row.is_true("tracks_counts")) {
            return Err(setting_is_off("track_counts"));
        }
        let (open, closed): (Vec<_>, Vec<_>) =
            databases.iter().partition(|row| row.is_true("may_connect"));
        self.visit_in_turn(reader, open).await;
        slow.indexes = Arc::new(self.tables.clone());
        (slow.invalid_indexes).extend(
            self.visits
                .values()
                .flat_map(|visit| &visit.invalid)
                .cloned(),
        );
        let failed = self.visits.values().find_map(|visit| visit.gap.clone());
        failed.or(closed_to_us(&closed)).map_or(Ok(()), Err)
    }
}

impl IndexRead {
    async fn visit_in_turn(&mut self, reader: SlowReader<'_>, mut listed: Vec<Row<'_>>) {
        self.visits
            .retain(|name, _| listed.iter().any(|row| row.text("datname") == name));
        self.tables
            .retain(|table, _| self.visits.contains_key(&table.database));
        let latest_visit = |row: &Row<'_>| self.visits.get(row.text("datname"));
        listed.retain(|row| !latest_visit(row).is_some_and(|visit| visit.still_holds(*row)));
        listed.sort_by_key(|row| latest_visit(row).map(|visit| visit.at));
        let started = Instant::now();
        for row in listed.into_iter().take(MAX_VISITS) {
            let batch = [
                INDEXES.bind("most", MAX_TABLES_EACH),
                INVALID.bind("most", MAX_INVALID_EACH),
            ];
            let results = reader.read_all_in(row.text("datname"), &batch).await;
            match results
                .and_then(|mut results| Ok((results.rows(&INDEXES)?, results.rows(&INVALID)?)))
            {
                Ok((rows, invalid)) => self.record(row, Ok(rows), &invalid),
                Err(error) => self.record(row, Err(error.into()), &Rows::default()),
            }
            if started.elapsed() >= VISITING_TIME {
                break;
            }
        }
        self.keep_the_largest();
    }

    fn record(&mut self, listed: Row<'_>, rows: Result<Rows, Gap>, invalid: &Rows) {
        let database = listed.text("datname");
        let now = Instant::now();
        let earlier = self.visits.remove(database);
        self.tables.retain(|table, _| table.database != database);
        let mut appeared = HashMap::new();
        for row in rows.iter().flat_map(Rows::iter) {
            let oid = row.get("indexrelid").unwrap_or(0);
            let since = earlier
                .as_ref()
                .and_then(|visit| visit.appeared.get(&oid).copied().unwrap_or(Some(now)));
            appeared.insert(oid, since);
            let name = table_name(database, row);
            let table = self.tables.entry(name).or_default();
            table.is_in_use |= row.is_true("is_in_use");
            table.indexes.push(index(row, since));
        }
        let gap = rows.err();
        if let Some(earlier) = earlier.filter(|_| gap.is_some()) {
            appeared = earlier.appeared;
        }
        let visit = Visit {
            at: now,
            gap,
            appeared,
            write_mark: listed.get("write_mark"),
            invalid: invalid
                .iter()
                .map(|row| invalid_index(database, row))
                .collect(),
        };
        self.visits.insert(database.to_owned(), visit);
    }

    fn keep_the_largest(&mut self) {
        let mut tables: Vec<_> = std::mem::take(&mut self.tables).into_iter().collect();
        tables.sort_by_cached_key(|(_, table)| {
            let droppable = table.indexes.iter().filter(|index| !index.is_protected);
            Reverse(droppable.filter_map(|index| index.size_bytes).max())
        });
        self.tables.extend(tables.into_iter().take(MAX_TABLES));
    }
}

fn table_name(database: &str, row: Row<'_>) -> TableName {
    TableName {
        database: database.to_owned(),
        schema: row.text("nspname").to_owned(),
        table: row.text("table_name").to_owned(),
    }
}

fn invalid_index(database: &str, row: Row<'_>) -> InvalidIndex {
    InvalidIndex {
        table: table_name(database, row),
        name: row.text("index_name").to_owned(),
        is_unique: row.is_true("indisunique"),
        is_maintained: row.is_true("indisready"),
        is_reindex_leftover: row.is_true("is_reindex_leftover"),
    }
}

fn index(row: Row<'_>, appeared: Option<Instant>) -> Index {
    let counted_seconds = row.seconds("counted_seconds").unwrap_or(0.0);
    // INCLUDE columns come last in indkey, and have no entry in the other vectors.
    let ordering = row
        .text("indkey")
        .split(' ')
        .enumerate()
        .map(|(place, number)| {
            let entry = |vector| row.text(vector).split(' ').nth(place).unwrap_or_default();
            [
                number,
                entry("indclass"),
                entry("indcollation"),
                entry("indoption"),
            ]
            .join("/")
        });
    Index {
        name: row.text("index_name").to_owned(),
        columns: serde_json::from_str(row.text("columns")).unwrap_or_default(),
        ordering: row.is_true("is_plain").then(|| ordering.collect()),
        size_bytes: row.get("size_bytes"),
        is_read: row.is_true("is_read"),
        observed_seconds: appeared.map_or(counted_seconds, |since| {
            since.elapsed().as_secs_f64().min(counted_seconds)
        }),
        is_protected: row.is_true("is_protected"),
    }
}

fn closed_to_us(listed: &[Row<'_>]) -> Option<Gap> {
    let role = listed.first()?.text("monitor_user").to_owned();
    let databases: Vec<String> = listed.iter().filter_map(|row| row.get("datname")).collect();
    let names = crate::human::list(&databases, 3);
    let gap = Gap::new(
        format!("the role {role} may not connect to {names}"),
        "Grant CONNECT; no restart is needed. The other databases are seen meanwhile.",
    );
    Some(gap.fixed_by(Fix::GrantConnect { databases, role }))
}
