//! `pg_stat_statements`, from whichever database has the extension.

pub mod analysis;

use std::collections::HashMap;

use crate::sample::{
    Fix, Gap, GapKind, StatementAnalysis, StatementDetails, StatementId, Tally, Usage, WorkUnit,
};
use crate::source::statements::{Statistics, Totals, id_of};
use crate::source::{
    Query, ReadError, ReadErrorKind, Row, Rows, SlowReader, Sql, home_database, query,
};
use crate::sql_text::Dialect;

const SETUP: Query = query!("postgres/slow/statements_setup");
const HOSTS: Query = query!("postgres/slow/statements_hosts");
const STATEMENTS: Query = query!("postgres/slow/statements");
const TEXTS: Query = query!("postgres/slow/statement_texts");

/// Reads between two searches of the other databases, each of which takes a login.
const SEARCH_PAUSE: u32 = 20;
/// Every statement of ours begins with one of these, or has a word that begins with one of [`OUR_WORDS`].
const OUR_VERBS: &[&str] = &["SET ", "SHOW ", "EXPLAIN "];
const OUR_WORDS: &[&str] = &["pg_", "current_setting", "dbtriage_plan"];
/// Applications call these, and we never do.
const THEIR_WORDS: &[&str] = &["pg_advisory", "pg_try_advisory", "pg_notify", "pg_sleep"];

#[derive(Default)]
pub struct Extension {
    /// Where it was last found; `None` is the URL's database.
    database: Option<String>,
    schema: Sql,
    reads_until_search: u32,
    /// For each statement of our role, whether we sent it. People try dbtriage with their application's login.
    is_ours: HashMap<StatementId, bool>,
}

impl Statistics for Extension {
    const UNIT: WorkUnit = WorkUnit::Blocks;
    const DIALECT: Dialect = Dialect::Postgres;

    async fn totals(&mut self, reader: SlowReader<'_>, _: &Tally) -> Result<Totals, Gap> {
        let rows = match self.read_where_it_was(reader).await {
            Some(rows) => rows,
            None => self.find_and_read(reader).await?,
        };
        self.recognise_ours(reader, &rows).await;
        let is_ours = |row: &Row<'_>| {
            row.is_true("is_of_our_role") && self.is_ours.get(&id_of(*row)) != Some(&false)
        };
        let tally = (rows.iter().filter(|row| !is_ours(row)))
            .map(|row| (id_of(row), usage(row)))
            .collect();
        Ok(Totals {
            rows,
            tally,
            completeness: None,
        })
    }

    async fn texts(&self, reader: SlowReader<'_>, digests: Vec<&str>) -> Result<Rows, ReadError> {
        let texts = TEXTS
            .bind("schema", self.schema.clone())
            .bind("digests", Sql::list(digests, Sql::postgres_literal));
        self.read(reader, texts).await
    }

    async fn analysis(reader: SlowReader<'_>, details: &StatementDetails) -> StatementAnalysis {
        analysis::analysis(reader, details).await
    }
}

impl Extension {
    async fn read(&self, reader: SlowReader<'_>, query: Query) -> Result<Rows, ReadError> {
        let home = home_database(&reader.target().url);
        (reader.read_in(self.database.as_deref().unwrap_or(home), query)).await
    }

    /// Spares another database a second login. Whatever goes wrong here, the search explains.
    async fn read_where_it_was(&mut self, reader: SlowReader<'_>) -> Option<Rows> {
        let database = self.database.take()?;
        let batch = [SETUP, STATEMENTS.bind("schema", self.schema.clone())];
        let mut results = reader.visit(&database, &batch).await.ok()?;
        require_tracking(results.rows(&SETUP).ok()?.first()).ok()?;
        let rows = results.rows(&STATEMENTS).ok()?;
        self.database = Some(database);
        Some(rows)
    }

    async fn find_and_read(&mut self, reader: SlowReader<'_>) -> Result<Rows, Gap> {
        let setup = reader.read_one(SETUP).await?;
        require_tracking(setup.first())?;
        let schema = match setup.first().optional_text("schema") {
            Some(schema) => schema.to_owned(),
            None if reader.connection.puts_off_visits() => {
                return Err(Gap::new(
                    "pg_stat_statements is not in the URL's database, and the others have not been searched yet",
                    "They are searched once the other targets have logged in.",
                ).of_kind(GapKind::Extension));
            }
            None => (self.search(reader).await).ok_or_else(|| not_created(reader))?,
        };
        self.schema = Sql::postgres_identifier(&schema);
        let statements = STATEMENTS.bind("schema", self.schema.clone());
        let rows = self.read(reader, statements).await;
        rows.map_err(|error| match error.kind {
            ReadErrorKind::Missing => Gap::new(
                "the extension pg_stat_statements is older than the server",
                "Update it in the database that has it. No restart is needed.",
            )
            .fixed_by(Fix::UpdatePgStatStatements),
            ReadErrorKind::Forbidden if error.message.contains("schema") => { let role = setup.first().text("monitor_user").to_owned();
let database = self.database.as_deref().unwrap_or(home_database(&reader.target().url));
Gap::new(format!("the role {role} may not use the schema {schema}, which holds pg_stat_statements"), format!("Grant it in the database {database}. No restart is needed.")).of_kind(GapKind::Privilege).fixed_by(Fix::GrantUsage { schema, role }) }
_ => error.into(), })
    }

    /// The extension's schema, if another database has it.
    async fn search(&mut self, reader: SlowReader<'_>) -> Option<String> {
        if let Some(left) = self.reads_until_search.checked_sub(1) {
            self.reads_until_search = left;
            return None;
        }
        self.reads_until_search = SEARCH_PAUSE;
        let hosts = reader
            .read_one(HOSTS.bind("providers_own", super::providers_own_databases()))
            .await
            .ok()?;
        let databases: Vec<&str> = hosts.iter().map(|row| row.text("datname")).collect();
        for database in databases {
            let setup = reader.read_in(database, SETUP).await;
            if let Some(schema) = setup.unwrap_or_default().first().optional_text("schema") {
                self.database = Some(database.to_owned());
                self.reads_until_search = 0;
                return Some(schema.to_owned());
            }
        }
        None
    }

    async fn recognise_ours(&mut self, reader: SlowReader<'_>, totals: &Rows) {
        let mut earlier = std::mem::take(&mut self.is_ours);
        let mut unknown = HashMap::new();
        for row in totals.iter().filter(|row| row.is_true("is_of_our_role")) {
            let id = id_of(row);
            match earlier.remove(&id) {
                Some(is_ours) => drop(self.is_ours.insert(id, is_ours)),
                None if self.is_ours.contains_key(&id) => {}
                None => drop(unknown.insert(id, row.text("digest"))),
            }
        }
        if unknown.is_empty() {
            return;
        }
        let texts = self
            .texts(reader, unknown.values().copied().collect())
            .await;
        for row in texts.unwrap_or_default().iter() {
            self.is_ours
                .insert(id_of(row), looks_like_ours(row.text("text")));
        }
    }
}

fn looks_like_ours(text: &str) -> bool {
    let has_word_of = |beginnings: &[&str]| {
        let mut words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
        words.any(|word| beginnings.iter().any(|start| word.starts_with(start)))
    };
    (OUR_VERBS.iter()).any(|verb| text.trim_start().starts_with(verb))
        || has_word_of(OUR_WORDS) && !has_word_of(THEIR_WORDS)
}

fn require_tracking(setup: Row<'_>) -> Result<(), Gap> {
    if !setup.is_true("is_loaded") {
        return Err(Gap::new(
            "pg_stat_statements is not loaded",
            "Add pg_stat_statements to shared_preload_libraries in postgresql.conf or the parameter group, which needs a restart, and then create the extension.",
        ));
    }
    if !setup.is_true("sees_all") {
        let role = setup.text("monitor_user");
        return Err(Gap::new(
            format!("the role {role} may not see other roles' statements"),
            "Grant it pg_monitor. No restart is needed.",
        )
        .fixed_by(Fix::GrantPgMonitor {
            role: role.to_owned(),
            inherit: false,
        }));
    }
    for (column, parameter, off, on) in [
        ("tracked", "pg_stat_statements.track", "none", "top"),
        ("computes_ids", "compute_query_id", "off", "auto"),
    ] {
        if setup.text(column) == off {
            let remedy = format!(
                "Set {parameter} = {on} in postgresql.conf and reload, or in the parameter group. No restart is needed."
            );
            return Err(Gap::new(format!("{parameter} is {off}"), remedy));
        }
    }
    Ok(())
}

fn not_created(reader: SlowReader<'_>) -> Gap {
    let home = home_database(&reader.target().url);
    Gap::new(
        "the extension pg_stat_statements has not been created",
        format!("Create it in the database {home}. No restart is needed."),
    )
    .fixed_by(Fix::CreatePgStatStatements)
}

fn usage(row: Row<'_>) -> Usage {
    let count = |column| row.get::<u64>(column).unwrap_or(0);
    Usage {
        calls: count("calls"),
        seconds: row.seconds("milliseconds").unwrap_or(0.0) / 1000.0,
        work: count("work"),
        rows: count("rows"),
        ..Usage::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_application_that_shares_our_role_keeps_its_statements() {
        assert!(looks_like_ours("SELECT pid FROM pg_catalog.pg_locks"));
        assert!(!looks_like_ours("SELECT jpg_path FROM photos"));
        assert!(!looks_like_ours("SELECT pg_advisory_xact_lock($1)"));
    }
}
