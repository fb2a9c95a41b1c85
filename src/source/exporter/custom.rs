//! A user's own query as series, and what is wrong with it.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::layout::{Column, HISTOGRAM_PARTS, SERVER_LABEL, Table, Value, counter, gauge};
use super::{built_in, tables};
use crate::config::{CustomColumn, CustomQuery, Refusal, Target, Usage};
use crate::human;
use crate::sample::{Engine, Family, FamilyType, Gap, GapKind};
use crate::source::connection::custom::MAX_BYTES;
use crate::source::{ReadError, ReadErrorKind, Rows};

const MAX_SERIES: usize = 20_000;
const OWN_PREFIXES: [&str; 2] = ["dbtriage_", "process_"];
/// The beginnings of the series that say whether the exporters' reads succeed.
const STATUS_PREFIXES: [&str; 3] = ["pg_exporter_", "pg_scrape_collector_", "mysql_exporter_"];

/// What is wrong with a target's queries, as far as their files show it.
pub fn faults(target: &Target) -> Vec<Gap> {
    let fault = |(index, query): (usize, &Arc<CustomQuery>)| {
        let taken = Taken::before(index, target, []);
        let clashes = listed_names(query).filter(|name| taken.has(name));
        refusal(query).or_else(|| clash(query, &Vec::from_iter(clashes)))
    };
    (target.custom_queries.iter().enumerate().filter_map(fault)).collect()
}

pub(super) fn refusal(query: &CustomQuery) -> Option<Gap> {
    let why = query.statement.as_ref().err()?;
    let remedy = match why {
        Refusal::Text(_) => "Make it one SELECT that only reads.",
        Refusal::Label(_) => "Give that column another name.",
    };
    Some(gap(query, &format!("is never sent: {why}"), remedy))
}

pub(super) fn failure(query: &CustomQuery, error: &ReadError) -> Gap {
    let remedy = match error.kind {
        ReadErrorKind::Forbidden => "Grant the monitoring user what the query reads.",
        ReadErrorKind::TimedOut => "Make the query cheaper. It is tried again after a rest.",
        ReadErrorKind::Locked => "It is tried again with the next round.",
        ReadErrorKind::NoConnection(_) => "Let the monitoring user hold three connections.",
        ReadErrorKind::OtherServer => "Give each server a target of its own.",
        ReadErrorKind::Missing | ReadErrorKind::Other => {
            "Run it as the monitoring user to see the whole error, and correct it."
        }
    };
    gap(query, &format!("failed: {error}"), remedy)
}

fn gap(query: &CustomQuery, what: &str, remedy: &str) -> Gap {
    let reason = format!("the query {} ({}) {what}", query.name, query.place);
    Gap::new(reason, remedy).of_kind(GapKind::CustomQuery)
}

fn clash(query: &CustomQuery, names: &[String]) -> Option<Gap> {
    let what = format!(
        "has names that clash with others: {}",
        human::list(names, 5)
    );
    let remedy = "Rename or remove those columns. The query's other series are served.";
    (!names.is_empty()).then(|| gap(query, &what, remedy))
}

/// The names that a query may not use. Built-in series come first, and then the queries in their order.
pub(super) struct Taken<'a> {
    target: &'a Target,
    earlier: BTreeSet<String>,
}

impl<'a> Taken<'a> {
    /// `served` are the families of the earlier queries, which may have more columns than they list.
    pub fn before<'b>(
        index: usize,
        target: &'a Target,
        served: impl IntoIterator<Item = &'b Family>,
    ) -> Self {
        // Versions of one query for different servers never meet, so only what they serve can clash.
        let for_all = (target.custom_queries.iter().take(index))
            .filter(|query| query.versions.is_none() && query.statement.is_ok());
        let served = served
            .into_iter()
            .flat_map(|family| names_of(&family.name, family.kind));
        let earlier = for_all
            .flat_map(|query| listed_names(query))
            .chain(served)
            .collect();
        Self { target, earlier }
    }

    fn has(&self, name: &str) -> bool {
        let begins = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
        let is_exporters = || {
            matches!(name, "pg_up" | "mysql_up")
                || begins(&STATUS_PREFIXES)
                || (built_in::reads(self.target.url.engine).iter()).any(|read| read.claims(name))
        };
        self.earlier.contains(name)
            || begins(&OWN_PREFIXES)
            || self.target.exporter_metrics && is_exporters()
    }
}

fn names_of(family: &str, kind: FamilyType) -> Vec<String> {
    let parts = (HISTOGRAM_PARTS.iter()).filter(|_| kind == FamilyType::Histogram);
    ([&""]
        .into_iter()
        .chain(parts)
        .map(|part| [family, part].concat()))
    .collect()
}

fn listed_names(query: &CustomQuery) -> impl Iterator<Item = String> {
    let names = metric_names(query);
    let served = (columns(query, &names).into_iter())
        .filter(|column| !matches!(column.value, Value::Discarded))
        .flat_map(|column| names_of(&format!("{}_{}", query.name, column.metric), column.kind));
    Vec::from_iter(served).into_iter()
}

/// For each column, what follows the query's name.
fn metric_names(query: &CustomQuery) -> Vec<String> {
    let name = |(name, column): &(String, CustomColumn)| match column.usage {
        Usage::Duration => format!("{name}_milliseconds"),
        _ => name.clone(),
    };
    query.columns.iter().map(name).collect()
}

fn columns<'a>(query: &'a CustomQuery, metric_names: &'a [String]) -> Vec<Column<'a>> {
    let mut columns = Vec::new();
    for ((name, listed), metric) in query.columns.iter().zip(metric_names) {
        let help = listed.description.as_deref().unwrap_or(UNLISTED_HELP);
        let plain = gauge(name, help).named(metric);
        let of = |value| Column { value, ..plain };
        columns.push(match listed.usage {
            Usage::Label => continue,
            Usage::Gauge => plain,
            Usage::Counter => counter(name, help),
            Usage::MappedMetric => of(Value::Mapped(&listed.metric_mapping)),
            Usage::Duration => of(Value::Milliseconds),
            Usage::Discard => of(Value::Discarded),
            Usage::Histogram => Column {
                kind: FamilyType::Histogram,
                ..of(Value::Bounds)
            },
        });
    }
    columns
}

const UNLISTED_HELP: &str = "A column of a custom query.";

/// The series that can be served, and what is wrong with the rest.
pub(super) fn convert(
    query: &CustomQuery,
    rows: &Rows,
    taken: &Taken<'_>,
) -> (Vec<Family>, Option<Gap>) {
    let fault = |what: String, remedy| Some(gap(query, &what, remedy));
    let named = |usage: fn(Usage) -> bool| {
        let columns = query
            .columns
            .iter()
            .filter(move |(_, column)| usage(column.usage));
        columns.map(|(name, _)| name.as_str())
    };
    let is_missing = |name: &&str| rows.columns().len() > 0 && rows.position(name).is_none();
    let missing = Vec::from_iter(named(|usage| usage != Usage::Discard).filter(is_missing));
    let missing = (!missing.is_empty()).then(|| {
        let what = format!("returns no column {}", human::list(&missing, 5));
        gap(
            query,
            &what,
            "Correct the name under `metrics`, or the query.",
        )
    });
    let mut labels = Vec::from_iter(named(|usage| usage == Usage::Label));
    if labels.iter().any(is_missing) {
        return (Vec::new(), missing);
    }
    let no_labels = labels.is_empty();
    let url = &taken.target.url;
    if url.engine == Engine::Postgres
        && rows.position(SERVER_LABEL).is_none()
        && !labels.contains(&SERVER_LABEL)
    {
        labels.push(SERVER_LABEL);
    }
    let too_many = || {
        let what = format!(
            "gives more than the limit of {MAX_SERIES} series, or of {} MiB of labels",
            MAX_BYTES >> 20
        );
        (Vec::new(), fault(what, "Have it return fewer rows."))
    };
    let names = metric_names(query);
    let table = Table {
        prefix: &format!("{}_", query.name),
        labels: &labels,
        columns: &columns(query, &names),
        others: Some(UNLISTED_HELP),
    };
    let Some(converted) = tables::convert(
        &table,
        rows,
        &url.default_name(),
        Some(f64::NAN),
        MAX_SERIES,
    ) else {
        return too_many();
    };
    if converted.has_duplicates {
        let why = if no_labels {
            "several rows and no label"
        } else {
            "two rows with the same labels"
        };
        let remedy = "List the columns that tell its rows apart as LABEL, or group the rows.";
        return (
            Vec::new(),
            fault(format!("gives duplicate series: it has {why}"), remedy),
        );
    }
    let series = converted.families.iter().flat_map(|family| &family.series);
    let label_bytes = series
        .flat_map(|one| one.labels.iter())
        .map(|(_, value)| value.len());
    if label_bytes.sum::<usize>() > MAX_BYTES {
        return too_many();
    }
    let (mut families, mut own, mut clashes) = (converted.families, BTreeSet::new(), Vec::new());
    families.retain(|family| {
        let is_free = |name: String| !taken.has(&name) && own.insert(name);
        let is_free = names_of(&family.name, family.kind).into_iter().all(is_free);
        clashes.extend((!is_free).then(|| family.name.clone()));
        is_free
    });
    let unreadable = || {
        let what = format!(
            "has values that do not fit their usage in {}",
            human::list(&converted.unreadable, 5)
        );
        let remedy = "Have the query return numbers there, or list the column as LABEL or DISCARD.";
        fault(what, remedy).filter(|_| !converted.unreadable.is_empty())
    };
    (
        families,
        missing
            .or_else(|| clash(query, &clashes))
            .or_else(unreadable),
    )
}
