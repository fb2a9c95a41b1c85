//! The columns at both ends of every foreign key. InnoDB needs an index on each, and counts no use of it.

use std::collections::{HashMap, HashSet};

use crate::sample::{Gap, TableName};
use crate::source::mysql::innodb_table;
use crate::source::{Query, SlowReader, query};

const KEYS: Query = query!("mysql/slow/foreign_key_tables");
const COLUMNS: Query = query!("mysql/slow/foreign_key_columns");

const MAX_COLUMNS: usize = 100_000;

/// It errs towards "yes": tables that it cannot tell apart share their columns.
pub struct KeyColumns(HashSet<(String, String)>);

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
        let keys: HashMap<&str, _> = keys.iter().map(|key| (key.text("id"), key)).collect();
        let ends = columns.iter().flat_map(|column| {
            let key = keys.get(column.text("id"));
            ["child", "parent"].into_iter().filter_map(move |end| {
                Some((comparable(key?.text(end)), column.text(end).to_lowercase()))
            })
        });
        Ok(Self(ends.collect()))
    }

    pub fn contains(&self, name: &TableName, column: &str) -> bool {
        let path = format!("{}/{}", name.schema, name.table);
        self.0.contains(&(comparable(&path), column.to_lowercase()))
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
