//! A file of a user's own queries, in postgres_exporter's `queries.yaml` format. No error quotes a query.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexMap;
use serde::de::{Error as _, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::version_range::VersionRange;
use super::{ConfigError, Stamps};
use crate::names::is_prometheus_name;
use crate::sql_text::{Dialect, NotReadOnly, ReadOnly};

/// For one target.
const MAX_QUERIES: usize = 200;
const MAX_COLUMNS: usize = 200;

#[derive(Clone, Debug, PartialEq)]
pub struct CustomQuery {
    /// What the names of its metrics begin with.
    pub name: String,
    /// The file and the line.
    pub place: String,
    /// One that is refused fails alone, as it would on the server.
    pub statement: Result<ReadOnly, Refusal>,
    pub columns: Vec<(String, CustomColumn)>,
    pub cache: Duration,
    pub versions: Option<VersionRange>,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Refusal {
    #[error(transparent)]
    Text(#[from] NotReadOnly),
    #[error("its label `{0}` would clash with a built-in one")]
    Label(String),
}

/// Other keys are passed over, as the exporter does: its forks have their own.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(expecting = "a column's `usage` and `description`")]
pub struct CustomColumn {
    pub usage: Usage,
    pub description: Option<String>,
    #[serde(default)]
    pub metric_mapping: BTreeMap<String, f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Usage {
    Label,
    Counter,
    Gauge,
    Histogram,
    MappedMetric,
    Duration,
    Discard,
}

/// `master` is passed over too: every query runs in the URL's database alone.
#[derive(Deserialize)]
#[serde(expecting = "a `query` and its `metrics`")]
struct Entry {
    query: Option<String>,
    metrics: Option<Vec<Named<CustomColumn>>>,
    cache_seconds: Option<u32>,
    runonserver: Option<VersionRange>,
    /// YAML's merge key, which the parser leaves to us.
    #[serde(rename = "<<")]
    defaults: Option<Box<Self>>,
}

impl Entry {
    fn merged(mut self) -> Self {
        let Some(defaults) = self.defaults.take().map(|entry| entry.merged()) else {
            return self;
        };
        Self {
            query: self.query.or(defaults.query),
            metrics: self.metrics.or(defaults.metrics),
            cache_seconds: self.cache_seconds.or(defaults.cache_seconds),
            runonserver: self.runonserver.or(defaults.runonserver),
            defaults: None,
        }
    }
}

/// A mapping in the file's order, whose keys become parts of metrics' names.
struct Named<T>(Vec<(String, T)>);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Named<T> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_map(Self(Vec::new()))
    }
}

impl<'de, T: Deserialize<'de>> Visitor<'de> for Named<T> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a name with its settings indented below it")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(entry) = map.next_entry()? {
            if self.0.len() == MAX_QUERIES {
                let limit = format!("there are more than the limit of {MAX_QUERIES} names");
                return Err(A::Error::custom(limit));
            }
            self.0.push(entry);
        }
        Ok(self)
    }
}

/// The files that a config names. Each is read once, however many targets share it.
pub(super) struct QueryFiles<'a> {
    stamps: &'a mut Stamps,
    read: HashMap<(PathBuf, Dialect), Vec<Arc<CustomQuery>>>,
}

impl<'a> QueryFiles<'a> {
    pub fn new(stamps: &'a mut Stamps) -> Self {
        Self {
            stamps,
            read: HashMap::new(),
        }
    }

    /// One target's queries.
    pub fn queries(
        &mut self,
        paths: impl Iterator<Item = PathBuf>,
        dialect: Dialect,
    ) -> Result<Vec<Arc<CustomQuery>>, String> {
        let mut all: Vec<Arc<CustomQuery>> = Vec::new();
        for path in paths {
            let key = (path, dialect);
            if !self.read.contains_key(&key) {
                self.stamps.add(&key.0);
                let queries = read(&key.0, dialect).map_err(|error| error.to_string())?;
                self.read
                    .insert(key.clone(), queries.into_iter().map(Arc::new).collect());
            }
            for query in self.read.get(&key).into_iter().flatten() {
                if let Some(twin) = all.iter().find(|earlier| earlier.name == query.name) {
                    return Err(format!(
                        "two queries are named `{}`: in {}, and in {}",
                        query.name, twin.place, query.place
                    ));
                }
                if all.len() == MAX_QUERIES {
                    return Err(format!(
                        "these files have more than the limit of {MAX_QUERIES} queries"
                    ));
                }
                all.push(Arc::clone(query));
            }
        }
        Ok(all)
    }
}

fn read(path: &Path, dialect: Dialect) -> Result<Vec<CustomQuery>, ConfigError> {
    let text = super::read_text(path).map_err(|cause| ConfigError::Unreadable {
        path: path.to_owned(),
        cause,
    })?;
    parse(&text, path, dialect)
}

fn parse(text: &str, path: &Path, dialect: Dialect) -> Result<Vec<CustomQuery>, ConfigError> {
    let invalid = |line, problem| ConfigError::Invalid {
        path: path.to_owned(),
        line,
        problem,
    };
    let entries: Option<Named<Entry>> = serde_norway::from_str(text).map_err(|error| {
        let line = error.location().map_or(1, |place| place.line());
        invalid(line, without_values(&error.to_string()))
    })?;
    let (mut queries, mut line) = (Vec::<CustomQuery>::new(), 0);
    for (name, entry) in entries.map_or_else(Vec::new, |named| named.0) {
        line = line_of(&name, text, line).unwrap_or(line.max(1));
        let entry = entry.merged();
        let (query, metrics) = match (entry.query, entry.metrics) {
            (Some(query), Some(metrics)) => (query, metrics),
            // It is there to be merged into others.
            _ if text.lines().nth(line - 1).is_some_and(has_anchor) => continue,
            (None, _) => return Err(invalid(line, format!("`{name}` has no `query`"))),
            (_, None) => return Err(invalid(line, format!("`{name}` has no `metrics`"))),
        };
        if !is_prometheus_name(&name) {
            return Err(invalid(line, format!("a query's name {NAME_RULE}")));
        }
        if queries.iter().any(|earlier| earlier.name == name) {
            return Err(invalid(line, format!("two queries are named `{name}`")));
        }
        // Of a column that is listed twice, the exporter takes the later.
        let columns = IndexMap::<_, _>::from_iter(metrics.into_iter().flat_map(|named| named.0));
        let columns = Vec::from_iter(columns);
        if let Some((column, fault)) = fault_of(&columns) {
            let line = line_of(column, text, line).unwrap_or(line);
            return Err(invalid(line, format!("in `{name}`, {fault}")));
        }
        queries.push(CustomQuery {
            name,
            place: format!("{}, line {line}", path.display()),
            statement: match clashing_label(&columns) {
                Some(label) => Err(Refusal::Label(label.to_owned())),
                None => ReadOnly::new(&query, dialect).map_err(Refusal::from),
            },
            columns,
            cache: Duration::from_secs(entry.cache_seconds.unwrap_or(0).into()),
            versions: entry.runonserver,
        });
    }
    Ok(queries)
}

const NAME_RULE: &str = "must be of letters, digits and _, and start with neither a digit nor __";

/// The column at fault, and why.
fn fault_of(columns: &[(String, CustomColumn)]) -> Option<(&str, String)> {
    columns.iter().enumerate().find_map(|(at, (name, column))| {
        let is_twin = |(other, _): &(String, _)| other.eq_ignore_ascii_case(name);
        let fault = match column.usage {
            _ if at == MAX_COLUMNS => &format!("is beyond the limit of {MAX_COLUMNS} columns"),
            _ if columns[..at].iter().any(is_twin) => "is listed twice",
            Usage::Discard => return None,
            Usage::Label if !is_prometheus_name(name) => NAME_RULE,
            _ if !is_prometheus_name(&format!("x{name}")) => NAME_RULE,
            Usage::MappedMetric if column.metric_mapping.is_empty() => "needs a `metric_mapping`",
            _ => return None,
        };
        Some((name.as_str(), format!("the column `{name}` {fault}")))
    })
}

fn clashing_label(columns: &[(String, CustomColumn)]) -> Option<&str> {
    let has_buckets = (columns.iter()).any(|(_, column)| column.usage == Usage::Histogram);
    (columns.iter())
        .filter(|(_, column)| column.usage == Usage::Label)
        .map(|(name, _)| name.as_str())
        .find(|name| *name == "target" || *name == "le" && has_buckets)
}

fn has_anchor(line: &str) -> bool {
    line.split_once(':')
        .is_some_and(|(_, value)| value.trim_start().starts_with('&'))
}

/// The parser tells lines only with its errors. This finds the next one after `line` that has `key`.
fn line_of(key: &str, text: &str, line: usize) -> Option<usize> {
    let has_key = |(_, line): &(usize, &str)| {
        let rest = line
            .trim_start_matches([' ', '-', '"', '\''])
            .strip_prefix(key);
        rest.is_some_and(|rest| rest.trim_start_matches([' ', '"', '\'']).starts_with(':'))
    };
    Some((1..).zip(text.lines()).skip(line).find(has_key)?.0)
}

/// Serde quotes a string that is in the wrong place.
fn without_values(message: &str) -> String {
    match (
        message.split_once(" \""),
        message.rsplit_once(", expected "),
    ) {
        (Some((before, _)), Some((_, expected))) => format!("{before}, expected {expected}"),
        _ => message.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FILE: &str = "# Ours.\nshop:\n  query: SELECT 's3cret' AS kind, 1 AS n\n  master: true\n  \
                        cache_seconds: 30\n  metrics:\n    - kind:\n        usage: LABEL\n    - n:\n        usage: GAUGE\n";

    fn parsed(text: &str) -> Result<Vec<CustomQuery>, String> {
        parse(text, Path::new("q.yaml"), Dialect::Postgres).map_err(|error| error.to_string())
    }

    #[test]
    fn line_ends_make_no_difference_and_a_file_may_be_empty() {
        let queries = parsed(FILE).unwrap();
        assert_eq!(queries[0].place, "q.yaml, line 2");
        assert_eq!(queries[0].cache, Duration::from_secs(30));
        assert_eq!(parsed(&FILE.replace('\n', "\r\n")).unwrap(), queries);
        for empty in ["", "# None yet.\n", "---\n", "{}"] {
            assert_eq!(parsed(empty).unwrap(), []);
        }
    }

    #[test]
    fn what_the_exporter_accepts_stops_no_other_query() {
        let shared = "usual: &usual\n  cache_seconds: 30\n";
        let merging = format!(
            "{shared}{}",
            FILE.replace("cache_seconds: 30", "<<: *usual")
        );
        let derived =
            merging.replace("shop:", "shop: &shop") + "till:\n  <<: *shop\n  query: SELECT 2\n";
        let [shop, till] = parsed(&derived).unwrap().try_into().unwrap();
        assert_eq!([shop.cache, till.cache], [Duration::from_secs(30); 2]);
        assert_eq!(shop.columns, till.columns);
        assert_ne!(shop.statement, till.statement);

        let twice = parsed(&FILE.replace("- n:", "- kind:")).unwrap();
        let usages = twice[0].columns.iter().map(|(_, column)| column.usage);
        assert!(usages.eq([Usage::Gauge]));

        let clashing = parsed(&FILE.replace("- kind:", "- target:")).unwrap();
        assert_eq!(clashing[0].statement, Err(Refusal::Label("target".into())));
    }

    #[test]
    fn mistakes_are_named_by_line_and_quote_no_query() {
        let many =
            String::from_iter((0..999).map(|n| format!("q{n}: {{query: a, metrics: []}}\n")));
        for (text, expected) in [
            (
                FILE.replace("GAUGE", "GAGE"),
                "line 10: shop.metrics[1].n.usage: unknown variant `GAGE`",
            ),
            (
                FILE.replace("query:", "querry:"),
                "line 2: `shop` has no `query`",
            ),
            (
                FILE.replace("- n:", "- Kind:"),
                "the column `Kind` is listed twice",
            ),
            (
                FILE.replace("- n:", "- n-1:"),
                "line 9: in `shop`, the column `n-1` must be",
            ),
            (
                FILE.replace("shop:", "my shop:"),
                "line 2: a query's name must be",
            ),
            (FILE.repeat(2), "line 12: two queries are named `shop`"),
            (
                "shop: SELECT 's3cret'".to_owned(),
                "line 1: shop: invalid type: string, expected a `query`",
            ),
            (
                "SELECT 's3cret'".to_owned(),
                "line 1: invalid type: string, expected a name",
            ),
            (many, "the limit of 200"),
        ] {
            let error = parsed(&text).unwrap_err();
            assert!(
                error.contains(expected) && !error.contains("s3cret"),
                "{error}"
            );
        }
    }
}
