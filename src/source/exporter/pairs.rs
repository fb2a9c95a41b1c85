//! Series from rows of a name and a value, such as `SHOW GLOBAL STATUS` gives.

use indexmap::IndexMap;

use super::layout::{Becomes, Info, Rule};
use super::values;
use crate::sample::{ExportedSeries, Family, FamilyType, Labels};
use crate::source::Rows;

pub(super) fn convert(rules: &[Rule], rows: &Rows, shared: &Labels) -> Vec<Family> {
    let mut families: IndexMap<String, (&Rule, Vec<ExportedSeries>)> = IndexMap::new();
    for row in rows.iter() {
        let (Some(name), Some(value)) = (row.cell(0), row.cell(1).and_then(values::number)) else {
            continue;
        };
        let name = (name.to_ascii_lowercase()).replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        let Some((rule, rest)) = rules
            .iter()
            .find_map(|rule| Some((rule, rest_of(&name, rule)?)))
        else {
            continue;
        };
        let (metric, labels) = match rule.becomes {
            Becomes::Nothing => continue,
            Becomes::Metric(metric) => (metric.to_owned(), shared.clone()),
            Becomes::Label(metric, label) => {
                (metric.to_owned(), [(label.into(), rest.into())].into())
            }
            Becomes::Suffix(prefix) => ([prefix, &name].concat(), shared.clone()),
        };
        let (_, series) = (families.entry(metric)).or_insert_with(|| (rule, Vec::with_capacity(1)));
        if series.iter().all(|earlier| earlier.labels != labels) {
            series.push(ExportedSeries {
                suffix: "",
                labels,
                value,
            });
        }
    }
    let family = |(name, (rule, series)): (String, (&Rule, _))| Family {
        name,
        kind: rule.kind,
        help: rule.help.into(),
        series,
    };
    families.into_iter().map(family).collect()
}

/// `None` unless the rule matches.
fn rest_of<'a>(name: &'a str, rule: &Rule) -> Option<&'a str> {
    match rule.pattern.strip_suffix('*') {
        Some(start) => name.strip_prefix(start),
        None => (name == rule.pattern).then(|| name.rsplit('_').next())?,
    }
}

pub(super) fn info(info: &Info, rows: &Rows) -> Option<Family> {
    let labels = (info.labels.iter())
        .map(|(label, name)| ((*label).into(), rows.named(name).unwrap_or_default()));
    let labels: Labels = labels.collect();
    (!labels.first()?.1.is_empty()).then(|| Family {
        name: info.metric.to_owned(),
        kind: FamilyType::Gauge,
        help: info.help.into(),
        series: vec![ExportedSeries {
            suffix: "",
            labels,
            value: 1.0,
        }],
    })
}
