//! The columns at both ends of every foreign key. InnoDB needs an index on each, and counts no use of it.

use std::collections::HashSet;

use crate::sample::{Gap, TableName};
use crate::source::mysql::{foreign_key_columns, innodb_table};
use crate::source::{Query, SlowReader, query};

const KEYS: Query = query!("mysql/slow/foreign_key_tables");
const COLUMNS: Query = query!("mysql/slow/foreign_key_columns");

const MAX_COLUMNS: usize = 100_000;

/// It errs towards "yes": tables that it cannot tell apart share their columns, and `None` stands for all of a table's.
pub struct KeyColumns(HashSet<(String, Option<String>)>);

impl KeyColumns {
    pub async fn read(reader: SlowReader<'_>) -> Result<Self, Gap> {
        let batch = [(KEYS, "foreign"), (COLUMNS, "foreign_cols")].map(|(query, subject)| {
            let table = innodb_table(!reader.server.is_mysql_8_or_later(), subject);
            query.bind("table", table).bind("most", MAX_COLUMNS)
        });
        let mut results = reader.read(&batch).await?;
        let (keys, columns) = (results.rows(&KEYS)?, results.rows(&COLUMNS)?);
        if columns.iter().count() >= MAX_COLUMNS {
            return Err(Gap::new(
                format!("the server has {MAX_COLUMNS} foreign key columns or more"),
                "That is more than dbtriage reads; list indexes in disable_collectors.",
            ));
        }
        let mut ends = HashSet::new();
        for (key, columns) in foreign_key_columns::joined(&keys, &columns) {
            for end in ["child", "parent"] {
                let table = comparable(key.text(end));
                let names = columns
                    .iter()
                    .map(|column| Some(column.text(end).to_lowercase()));
                let names = names.chain(columns.is_empty().then_some(None));
                ends.extend(names.map(|name| (table.clone(), name)));
            }
        }
        Ok(Self(ends))
    }

    pub fn contains(&self, name: &TableName, column: &str) -> bool {
        let path = format!("{}/{}", name.schema, name.table);
        [Some(column.to_lowercase()), None]
            .into_iter()
            .any(|column| self.0.contains(&(comparable(&path), column)))
    }
}

/// Some versions spell other characters in a private file name encoding, so all names with any count as one.
fn comparable(path: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '/');
    if path.chars().all(is_plain) && path.matches('/').count() == 1 {
        path.to_ascii_lowercase()
    } else {
        String::new()
    }
}
