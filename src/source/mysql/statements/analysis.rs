//! A closer look at one MySQL statement: its table, the index that it may lack, and its plan.

use super::names;
use crate::sample::{IndexCandidate, PlanStep, StatementAnalysis, StatementDetails, TableName};
use crate::source::statements::{HIDES_CODE, why_no_plan};
use crate::source::{Query, Row, SlowReader, Sql, query};
use crate::sql_text::{Dialect, StatementText};

const SAMPLE: Query = query!("mysql/slow/digest_sample");
const LEGACY_SAMPLE: Query = query!("mysql/slow/digest_sample_legacy");
const VIEWS: Query = query!("mysql/slow/named_views");
const READ_ONLY: Query = query!("mysql/slow/read_only");
const USE: Query = query!("mysql/slow/use");
const EXPLAIN: Query = query!("mysql/slow/explain");

pub async fn analysis(reader: SlowReader<'_>, details: &StatementDetails) -> StatementAnalysis {
    let mut analysis = StatementAnalysis::default();
    if let Some(lookup) = details.text.as_ref().and_then(StatementText::lookup) {
        // MySQL counts no scans for writes. But a write that examines far more rows than it changes has no
        // index on all these columns.
        let needs_scans = !lookup.is_write;
        if let Some(names) = names::resolve(reader, &details.database, lookup).await {
            analysis.index = (!names.columns.is_empty()).then_some(IndexCandidate {
                columns: names.columns,
                needs_scans,
            });
            analysis.table = Some(TableName {
                database: String::new(),
                schema: names.schema,
                table: names.table,
            });
        }
    }
    if reader.target().settings.explain {
        analysis.plan = Some(plan(reader, details).await);
    }
    analysis
}

async fn plan(reader: SlowReader<'_>, details: &StatementDetails) -> Result<Vec<PlanStep>, String> {
    let sample = sample(reader, details).await?;
    let statement = sample.explainable().map_err(|why| why.to_string())?;
    let database = &details.database;
    if statement.names.is_empty() {
        return Err("it reads no table".to_owned());
    }
    let views = VIEWS
        .bind("names", Sql::list(&statement.names, Sql::mysql_literal))
        .bind("database", Sql::mysql_literal(database));
    let views = reader.read_one(views).await;
    if !views.map_err(why_no_plan)?.is_empty() {
        return Err(HIDES_CODE.to_owned());
    }

    let mut batch = vec![READ_ONLY];
    batch.extend(
        (!database.is_empty()).then(|| USE.bind("database", Sql::mysql_identifier(database))),
    );
    batch.push(EXPLAIN.bind("statement", Sql::statement(&statement)));
    let results = reader.visit(database, &batch).await;
    let rows = results.and_then(|mut results| {
        results.rows(&USE)?;
        results.rows(&EXPLAIN)
    });
    Ok(rows.map_err(why_no_plan)?.iter().map(step).collect())
}

async fn sample(
    reader: SlowReader<'_>,
    details: &StatementDetails,
) -> Result<StatementText, String> {
    if (details.text.as_ref()).is_some_and(|text| text.masked().starts_with("EXECUTE ")) {
        return Err("it was prepared, so the server kept no values to plan it with".to_owned());
    }
    let query = if reader.server.is_mysql_8_or_later() {
        SAMPLE
    } else {
        LEGACY_SAMPLE
    }
    .bind("database", Sql::mysql_literal(&details.database))
    .bind("digest", Sql::mysql_literal(&details.digest));
    let rows = reader.read_one(query).await.map_err(why_no_plan)?;
    let text = rows.first().optional_text("text").ok_or(
        "the server holds no call of it with its values; before MySQL 8, that takes the consumers \
         events_statements_current and events_statements_history, and a session that has just run it",
    )?;
    Ok(StatementText::new(text, Dialect::MySql))
}

fn step(row: Row<'_>) -> PlanStep {
    let text = |column| {
        row.optional_text(column)
            .filter(|text| !text.is_empty())
            .map(str::to_owned)
    };
    let access = row.text("type");
    let operation = match access {
        "ALL" => "table scan",
        "index" => "index scan",
        "range" => "index range",
        "const" | "system" | "eq_ref" => "unique lookup",
        "ref" | "ref_or_null" => "index lookup",
        "" => "no table access",
        other => other,
    };
    PlanStep {
        depth: 0,
        operation: operation.to_owned(),
        table: text("table"),
        index: text("key"),
        estimated_rows: row.get("rows"),
        full_scan: matches!(access, "ALL" | "index"),
        detail: text("extra"),
    }
}
