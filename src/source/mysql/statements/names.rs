//! The real names behind a digest's table and columns.
//!
//! A digest spells any name that is also a keyword as that keyword, or as a synonym of it: `events` becomes
//! `EVENTS`, and `day` becomes `SQL_TSI_DAY`.

use crate::source::{Query, Row, Rows, SlowReader, Sql, query};
use crate::sql_text::Lookup;

const TABLE: Query = query!("mysql/slow/lookup_table");
const COLUMNS: Query = query!("mysql/slow/lookup_columns");

pub struct Names {
    pub schema: String,
    pub table: String,
    /// Empty unless every one is certain, and the table can have an index.
    pub columns: Vec<String>,
}

pub async fn resolve(reader: SlowReader<'_>, database: &str, lookup: Lookup) -> Option<Names> {
    let of_table = |query: Query, schema: &str, table: &str| {
        (query.bind("schema", Sql::mysql_literal(schema))).bind("table", Sql::mysql_literal(table))
    };
    let schema = lookup.schema.as_deref().unwrap_or(database);
    let tables = of_table(TABLE, schema, &lookup.table);
    let tables = reader.read_one(tables).await.ok()?;
    if tables.is_empty() {
        return as_written(database, lookup);
    }
    let found = only_table(&lookup.table, &tables)?;
    let (schema, table) = (found.text("table_schema"), found.text("table_name"));
    let mut columns = None;
    if found.text("table_type") != "VIEW" && !lookup.columns.is_empty() {
        let known = reader.read_one(of_table(COLUMNS, schema, table));
        columns = real_columns(&lookup.columns, &known.await.unwrap_or_default());
    }
    Some(Names {
        schema: schema.to_owned(),
        table: table.to_owned(),
        columns: columns.unwrap_or_default(),
    })
}

fn may_be_keyword(name: &str) -> bool {
    name.chars()
        .all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_')
}

/// For a table that the catalog does not show to our user.
fn as_written(database: &str, mut lookup: Lookup) -> Option<Names> {
    if (lookup.schema.iter().chain([&lookup.table])).any(|name| may_be_keyword(name)) {
        return None;
    }
    if lookup.columns.iter().any(|name| may_be_keyword(name)) {
        lookup.columns.clear();
    }
    Some(Names {
        schema: lookup.schema.unwrap_or_else(|| database.to_owned()),
        table: lookup.table,
        columns: lookup.columns,
    })
}

fn only_table<'a>(name: &str, tables: &'a Rows) -> Option<Row<'a>> {
    let mut namesakes: Vec<Row<'a>> = tables.iter().collect();
    if namesakes.len() > 1 && !may_be_keyword(name) {
        namesakes.retain(|table| table.text("table_name") == name);
    }
    namesakes.pop().filter(|_| namesakes.is_empty())
}

fn real_columns(written: &[String], known: &Rows) -> Option<Vec<String>> {
    let real = |name: &String| {
        let mut names = known.iter().map(|row| row.text("column_name"));
        names.find(|real| real.to_lowercase() == name.to_lowercase())
    };
    (written.iter().map(|name| real(name).map(str::to_owned))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sql_text::{Dialect, StatementText};

    fn lookup(digest: &str) -> Lookup {
        StatementText::new(digest, Dialect::MySql).lookup().unwrap()
    }

    #[test]
    fn a_name_in_doubt_is_never_guessed() {
        let unseen = |digest| as_written("shop", lookup(digest)).map(|names| names.columns);
        assert_eq!(unseen("DELETE FROM `t` WHERE `a` = ?").unwrap(), ["a"]);
        assert_eq!(unseen("DELETE FROM `t` WHERE CODE = ?"), Some(Vec::new()));
        assert_eq!(unseen("DELETE FROM EVENTS WHERE `a` = ?"), None);

        let twins = Rows::from_table("table_name \n events \n Events");
        assert!(only_table("EVENTS", &twins).is_none());
        assert!(only_table("Events", &twins).is_some());

        let known = Rows::from_table("column_name \n code \n day");
        let real = |digest| real_columns(&lookup(digest).columns, &known);
        assert_eq!(real("DELETE FROM `t` WHERE CODE = ?").unwrap(), ["code"]);
        assert_eq!(
            real("DELETE FROM `t` WHERE CODE = ? AND SQL_TSI_DAY = ?"),
            None
        );
    }
}
