//! Series from rows whose columns are labels and values.

use std::collections::HashSet;

use super::layout::{Column, HISTOGRAM_PARTS, SERVER_LABEL, Table, Value, untyped};
use super::values;
use crate::names::is_prometheus_name;
use crate::sample::{ExportedSeries, Family, Labels};
use crate::source::{Row, Rows};

/// Where a label's value is on servers that have renamed its column.
const NEWER_COLUMNS: [(&str, &str); 3] = [
    ("master_host", "source_host"),
    ("master_uuid", "source_uuid"),
    ("buffer_pool", "buffer_pool_instance"),
];

#[derive(Default)]
pub(super) struct Converted {
    pub families: Vec<Family>,
    /// Whether rows were passed over for having the labels of an earlier one.
    pub has_duplicates: bool,
    /// Listed columns with a value that is no number.
    pub unreadable: Vec<String>,
}

/// `null` is the value of a NULL, if it has one. It gives up as soon as there are more than `max_series`.
pub(super) fn convert(
    table: &Table<'_>,
    rows: &Rows,
    address: &str,
    null: Option<f64>,
    mut max_series: usize,
) -> Option<Converted> {
    let place = |label: &str| {
        let newer = NEWER_COLUMNS.iter().find(|(older, _)| *older == label);
        rows.position(label).or_else(|| rows.position(newer?.1))
    };
    let places = Vec::from_iter(table.labels.iter().map(|label| (*label, place(label))));
    let labels_of = |row: Row<'_>| -> Labels {
        let value = |label, place: Option<usize>| match place {
            Some(place) => row.cell(place).unwrap_or_default(),
            None if label == SERVER_LABEL => address,
            None => "",
        };
        (places
            .iter()
            .map(|&(label, place)| (label.into(), value(label, place).into())))
        .collect()
    };
    let mut seen = HashSet::new();
    let labelled = (rows.iter().map(|row| (row, labels_of(row))))
        .filter(|(_, labels)| seen.insert(labels.clone()));
    let labelled = Vec::from_iter(labelled);
    let mut converted = Converted {
        has_duplicates: labelled.len() < rows.iter().len(),
        ..Converted::default()
    };

    let others = unlisted(table, rows);
    for (position, column) in table.columns.iter().chain(&others).enumerate() {
        let Some(place) = rows.position(column.name) else {
            continue;
        };
        let (mut series, mut is_readable) = (Vec::new(), true);
        for (row, labels) in &labelled {
            max_series.checked_sub(series.len())?;
            let value = match (column.value, row.cell(place)) {
                (Value::Discarded, _) => break,
                (Value::Bounds, _) => {
                    let parts = histogram(column.name, rows, *row, labels);
                    is_readable &= parts.is_some();
                    series.extend(parts.into_iter().flatten());
                    continue;
                }
                (_, None) => null,
                (value, Some(text)) => {
                    let value = value.of(text);
                    is_readable &= value.is_some();
                    value
                }
            };
            series.extend(value.map(|value| ExportedSeries {
                suffix: "",
                labels: labels.clone(),
                value,
            }));
        }
        match position < table.columns.len() {
            true if !is_readable => converted.unreadable.push(column.name.to_owned()),
            // It holds text.
            false if !is_readable && null.is_some() => continue,
            _ => {}
        }
        max_series = max_series.checked_sub(series.len())?;
        if !series.is_empty() {
            series.shrink_to_fit();
            converted.families.push(Family {
                name: [table.prefix, column.metric].concat(),
                kind: column.kind,
                help: column.help.to_owned().into(),
                series,
            });
        }
    }
    Some(converted)
}

fn unlisted<'a>(table: &Table<'a>, rows: &'a Rows) -> Vec<Column<'a>> {
    let is_listed = |name: &str| {
        let is_part = |column: &Column<'_>| {
            matches!(column.value, Value::Bounds)
                && (HISTOGRAM_PARTS.iter())
                    .any(|part| name.eq_ignore_ascii_case(&[column.name, part].concat()))
        };
        let names = table.columns.iter().map(|column| column.name);
        (names.chain(table.labels.iter().copied())).any(|one| one.eq_ignore_ascii_case(name))
            || table.columns.iter().any(is_part)
    };
    let Some(help) = table.others else {
        return Vec::new();
    };
    let names = (rows.columns()).filter(|name| is_prometheus_name(name) && !is_listed(name));
    names.map(|name| untyped(name, help)).collect()
}

/// The counts are cumulative already.
fn histogram(
    name: &str,
    rows: &Rows,
    row: Row<'_>,
    labels: &Labels,
) -> Option<Vec<ExportedSeries>> {
    let cell = |part: &str| row.cell(rows.position(&[name, part].concat())?);
    let bounds = values::numbers(cell("")?)?;
    let [counts, sum, count] = HISTOGRAM_PARTS.map(cell);
    let (sum, count) = (values::number(sum?)?, values::number(count?)?);
    if !bounds.is_sorted_by(|lower, higher| lower < higher) {
        return None;
    }
    let finite = (bounds.iter().zip(values::numbers(counts?)?))
        .filter(|(bound, _)| bound.is_finite())
        .map(|(bound, count)| (bound.to_string(), count));
    let buckets = finite
        .chain([("+Inf".to_owned(), count)])
        .map(|(bound, value)| {
            let le = ("le".into(), bound.into());
            (
                "_bucket",
                labels.iter().cloned().chain([le]).collect(),
                value,
            )
        });
    let all = buckets.chain([
        ("_sum", labels.clone(), sum),
        ("_count", labels.clone(), count),
    ]);
    let series = |(suffix, labels, value)| ExportedSeries {
        suffix,
        labels,
        value,
    };
    Some(all.map(series).collect())
}
