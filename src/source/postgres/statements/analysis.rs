//! A closer look at one PostgreSQL statement: its table, the index that it may lack, and its plan.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::quote::postgres_identifier;
use crate::sample::{IndexCandidate, PlanStep, StatementAnalysis, StatementDetails, TableName};
use crate::source::statements::{HIDES_CODE, NEEDS_SELECT, why_no_plan};
use crate::source::{Query, Row, Rows, SlowReader, Sql, query};
use crate::sql_text::{Dialect, Explainable, Lookup, StatementText, TextPolicy};

const RELATIONS: Query = query!("postgres/slow/named_relations");
const SETTINGS: Query = query!("postgres/slow/plan_settings");
const EXPLAIN: Query = query!("postgres/slow/explain");
const PREPARE: Query = query!("postgres/slow/explain_prepare");
const EXPLAIN_PREPARED: Query = query!("postgres/slow/explain_prepared");
const DEALLOCATE: Query = query!("postgres/slow/explain_deallocate");

/// A table with thousands of partitions has a step for each.
const MAX_STEPS: usize = 50;

pub async fn analysis(reader: SlowReader<'_>, details: &StatementDetails) -> StatementAnalysis {
    let Some(text) = &details.text else {
        return StatementAnalysis::default();
    };
    let lookup = text.lookup();
    let explainable = reader.target().settings.explain.then(|| text.explainable());
    let mut names: BTreeSet<&String> = lookup.iter().map(|lookup| &lookup.table).collect();
    names.extend(
        explainable
            .iter()
            .flatten()
            .flat_map(|statement| &statement.names),
    );
    let columns = lookup.as_ref().map_or(&[][..], |lookup| &lookup.columns);
    let relations = if names.is_empty() {
        Ok(Rows::default())
    } else {
        let relations = RELATIONS
            .bind("names", Sql::list(names, Sql::postgres_literal))
            .bind("columns", Sql::list(columns, Sql::postgres_literal));
        reader.read_in(&details.database, relations).await
    };

    let mut analysis = StatementAnalysis::default();
    if let (Some(lookup), Ok(relations)) = (lookup, &relations)
        && let Some(table) = only_table(&lookup, relations)
    {
        analysis.table = Some(TableName {
            database: details.database.clone(),
            schema: table.text("schema").to_owned(),
            table: lookup.table,
        });
        analysis.index = table.is_true("lacks_index").then_some(IndexCandidate {
            columns: lookup.columns,
            needs_scans: false,
        });
    }
    analysis.plan = match (explainable, relations) {
        (None, _) => None,
        (Some(Err(why)), _) => Some(Err(why.to_string())),
        (Some(Ok(_)), Err(error)) => Some(Err(why_no_plan(error))),
        (Some(Ok(statement)), Ok(relations)) => {
            Some(plan(reader, &details.database, &statement, &relations).await)
        }
    };
    analysis
}

fn only_table<'a>(lookup: &Lookup, relations: &'a Rows) -> Option<Row<'a>> {
    let mut candidates = relations.iter().filter(|row| {
        row.text("name") == lookup.table
            && (lookup.schema.as_ref()).is_none_or(|schema| row.text("schema") == schema)
    });
    candidates.next().filter(|_| candidates.next().is_none())
}

/// The schemas in which the statement's names mean what they meant to its client.
fn search_path(statement: &Explainable<'_>, relations: &Rows) -> Result<String, &'static str> {
    let mut by_name: BTreeMap<&str, Vec<Row<'_>>> = BTreeMap::new();
    for row in relations.iter() {
        if !row.is_true("is_plain") {
            return Err(HIDES_CODE);
        }
        by_name.entry(row.text("name")).or_default().push(row);
    }
    let mut schemas = BTreeSet::new();
    for mut namesakes in by_name.into_values() {
        if namesakes.len() > 1 {
            namesakes.retain(|row| statement.names.contains(row.text("schema")));
        }
        match namesakes[..] {
            [table] if table.is_true("is_readable") => schemas.insert(table.text("schema")),
            [_] => return Err(NEEDS_SELECT),
            _ => {
                return Err(
                    "several schemas have a table of that name, and the server does not say which it read",
                );
            }
        };
    }
    Ok(Vec::from_iter(schemas.into_iter().map(postgres_identifier)).join(", "))
}

async fn plan(
    reader: SlowReader<'_>,
    database: &str,
    statement: &Explainable<'_>,
    relations: &Rows,
) -> Result<Vec<PlanStep>, String> {
    let search_path = Sql::postgres_literal(search_path(statement, relations)?);
    let sql = Sql::statement(statement);
    let mut batch = vec![SETTINGS.bind("search_path", search_path)];
    let explain = if reader.server.version.major >= 16 {
        batch.push(EXPLAIN.bind("statement", sql));
        EXPLAIN
    } else {
        let nulls = match usize::from(statement.parameters) {
            0 => Sql::default(),
            count => Query::new("", "(:nulls)")
                .bind("nulls", Sql::join(", ", vec![Sql::NULL; count]))
                .into_fragment(),
        };
        batch.extend([
            PREPARE.bind("statement", sql),
            EXPLAIN_PREPARED.bind("nulls", nulls),
            DEALLOCATE,
        ]);
        EXPLAIN_PREPARED
    };
    let results = reader.visit(database, &batch).await;
    let rows = results.and_then(|mut results| {
        results.rows(&PREPARE)?;
        results.rows(&explain)
    });
    let plan: Value = serde_json::from_str(rows.map_err(why_no_plan)?.first().text("query plan"))
        .map_err(|_| "its plan is nested too deeply to read")?;
    let mut steps = Vec::new();
    add_steps(
        &plan[0]["Plan"],
        0,
        reader.target().settings.statement_text,
        &mut steps,
    );
    Ok(steps)
}

fn add_steps(node: &Value, depth: usize, policy: TextPolicy, steps: &mut Vec<PlanStep>) {
    if steps.len() >= MAX_STEPS {
        return;
    }
    let text = |key| node[key].as_str().map(str::to_owned);
    let operation = text("Node Type").unwrap_or_default();
    // An index scan with no condition reads the whole index, unless a limit above it stops it.
    let discards_from_whole_index = matches!(&*operation, "Index Scan" | "Index Only Scan")
        && text("Index Cond").is_none()
        && text("Filter").is_some();
    let condition = ["Filter", "Index Cond", "Hash Cond"]
        .into_iter()
        .find_map(text);
    steps.push(PlanStep {
        depth,
        full_scan: operation == "Seq Scan" || discards_from_whole_index,
        operation,
        table: text("Relation Name"),
        index: text("Index Name"),
        estimated_rows: node["Plan Rows"].as_f64(),
        detail: (condition.filter(|_| policy != TextPolicy::None))
            .map(|condition| StatementText::new(&condition, Dialect::Postgres).masked()),
    });
    for child in node["Plans"].as_array().into_iter().flatten() {
        add_steps(child, depth + 1, policy, steps);
    }
}
