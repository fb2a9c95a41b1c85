//! The catalog, as far as a migration's preflight needs it.
//!
//! `information_schema` hides the tables on which a login has no privilege, and a monitor has none. So InnoDB's own
//! dictionary is read first, and whatever `information_schema` does show replaces it.

use std::collections::BTreeSet;
use std::time::Duration;

use super::{dictionary, information_schema};
use crate::quote::mysql_account;
use crate::sample::Collector;
use crate::sample::schema::{Charset, Schema, SessionDefaults};
use crate::source::mysql::{Capabilities, SERVER};
use crate::source::{Connection, InspectionError, Limits, Query, Row, Rows, query};

const DEFAULTS: Query = query!("mysql/preflight/schema_defaults");
const DATABASES: Query = query!("mysql/preflight/schema_databases");
const CHARSETS: Query = query!("mysql/preflight/schema_charsets");
const ROW_REPLICAS: Query = query!("mysql/preflight/row_replicas");

pub async fn read(
    connection: &mut Connection,
    names: &BTreeSet<String>,
    database: Option<&str>,
) -> Result<Schema, InspectionError> {
    let capabilities = Limits::SLOW
        .bound(Capabilities::read(connection, None))
        .await?;
    // This is the collector that needs PROCESS and no more, as the dictionary does.
    capabilities
        .allow(Collector::HistoryList)
        .map_err(InspectionError::Blind)?;
    let mut results = Limits::SLOW
        .bound(connection.read(&[SERVER, DEFAULTS, DATABASES, CHARSETS, ROW_REPLICAS]))
        .await?;
    let (facts, variables) = (results.rows(&SERVER)?, results.rows(&DEFAULTS)?);
    let charset = |row: Row<'_>| Charset {
        default_collation: row.text("default_collation").to_owned(),
        max_bytes: row.get("maxlen").unwrap_or(1),
    };
    let mut schema = Schema {
        server: capabilities.server(facts.first()),
        reader: mysql_account(facts.first().text("monitor_user")),
        defaults: defaults(&variables, database),
        visible_schemas: results
            .rows(&DATABASES)?
            .iter()
            .filter_map(|row| row.get("name"))
            .collect(),
        charsets: results
            .rows(&CHARSETS)?
            .iter()
            .map(|row| (row.text("name").to_owned(), charset(row)))
            .collect(),
        folds_table_names: variables
            .named::<u8>("lower_case_table_names")
            .is_some_and(|folds| folds > 0),
        has_row_replicas: !results.rows(&ROW_REPLICAS)?.is_empty(),
        ..Schema::default()
    };

    // No table's name has a character outside the basic plane, and comparing one would be an error.
    let names = names
        .iter()
        .filter(|name| name.chars().all(|character| character.len_utf8() < 4));
    let names: BTreeSet<String> = names.map(|name| schema.table_name("", name).name).collect();
    dictionary::read(connection, &mut schema, &names, capabilities.is_legacy()).await?;
    information_schema::read(connection, &mut schema, &names).await?;
    Ok(schema)
}

fn defaults(variables: &Rows, database: Option<&str>) -> SessionDefaults {
    let variable = |name| variables.named::<String>(name).unwrap_or_default();
    SessionDefaults {
        lock_timeout: variables
            .named("lock_wait_timeout")
            .map(Duration::from_secs),
        search_path: database.map(str::to_owned).into_iter().collect(),
        foreign_key_checks: variable("foreign_key_checks") != "OFF",
        strict_mode: variable("sql_mode").contains("STRICT_"),
        always_copies: variable("old_alter_table") == "ON" || variable("alter_algorithm") == "COPY",
    }
}
