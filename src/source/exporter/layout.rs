//! How a query's rows become series. The built-in queries and a user's own are declared in the same terms.

use std::collections::BTreeMap;

use crate::sample::{Collector, FamilyType, Server};
use crate::source::Query;

/// One of the usual exporters' queries.
#[derive(Clone, Copy)]
pub(super) struct Read {
    /// After `exporter_`, its name in findings and metrics.
    pub name: &'static str,
    /// The exporter's own name for it, if that reports on its success.
    pub known_as: Option<&'static str>,
    /// `None` for a server that has no such thing.
    pub query: fn(&Server) -> Option<Query>,
    /// The part of the poll that reads the same. While that is off or cannot see, this is not tried either.
    pub needs: Option<Collector>,
    /// Whether its cost grows with the data, so that it is sent and paced alone.
    pub may_be_costly: bool,
    pub tables: &'static [Table<'static>],
    /// For rows of a name and a value; the first that matches applies.
    pub rules: &'static [Rule],
    pub infos: &'static [Info],
}

impl Read {
    pub const PLAIN: Self = Self {
        name: "",
        known_as: None,
        query: |_| None,
        needs: None,
        may_be_costly: false,
        tables: &[],
        rules: &[],
        infos: &[],
    };

    /// Whether it may give a family of that name.
    pub fn claims(&self, metric: &str) -> bool {
        let in_table = |table: &Table<'_>| {
            metric.strip_prefix(table.prefix).is_some_and(|rest| {
                table.others.is_some() || table.columns.iter().any(|column| column.metric == rest)
            })
        };
        let by_rule = |rule: &Rule| match rule.becomes {
            Becomes::Nothing => false,
            Becomes::Metric(name) | Becomes::Label(name, _) => metric == name,
            Becomes::Suffix(prefix) => metric.starts_with(prefix),
        };
        self.tables.iter().any(in_table)
            || self.rules.iter().any(by_rule)
            || self.infos.iter().any(|info| info.metric == metric)
    }
}

/// A series for each row and column.
#[derive(Clone, Copy)]
pub(super) struct Table<'a> {
    pub prefix: &'a str,
    /// Each is a column, or else [`SERVER_LABEL`].
    pub labels: &'a [&'a str],
    pub columns: &'a [Column<'a>],
    /// The help text of columns that are not listed. With one, those that hold numbers are served untyped.
    pub others: Option<&'a str>,
}

/// The server's address, which postgres_exporter adds to some of its series.
pub(super) const SERVER_LABEL: &str = "server";

impl Table<'_> {
    pub const PLAIN: Self = Self {
        prefix: "",
        labels: &[],
        columns: &[],
        others: None,
    };
}

#[derive(Clone, Copy)]
pub(super) struct Column<'a> {
    pub name: &'a str,
    /// After the table's prefix.
    pub metric: &'a str,
    pub kind: FamilyType,
    pub value: Value<'a>,
    pub help: &'a str,
}

#[derive(Clone, Copy)]
pub(super) enum Value<'a> {
    /// A number, a switch or a time, divided by this.
    Per(f64),
    Mapped(&'a BTreeMap<String, f64>),
    /// Of a text such as `1.5s`.
    Milliseconds,
    /// An array of upper bounds, beside the columns that end in [`HISTOGRAM_PARTS`].
    Bounds,
    /// Whatever the cell holds.
    One,
    Discarded,
}

pub(super) const HISTOGRAM_PARTS: [&str; 3] = ["_bucket", "_sum", "_count"];

pub(super) const fn gauge<'a>(name: &'a str, help: &'a str) -> Column<'a> {
    Column {
        name,
        metric: name,
        kind: FamilyType::Gauge,
        value: Value::Per(1.0),
        help,
    }
}

pub(super) const fn counter<'a>(name: &'a str, help: &'a str) -> Column<'a> {
    Column {
        kind: FamilyType::Counter,
        ..gauge(name, help)
    }
}

pub(super) const fn untyped<'a>(name: &'a str, help: &'a str) -> Column<'a> {
    Column {
        kind: FamilyType::Untyped,
        ..gauge(name, help)
    }
}

impl<'a> Column<'a> {
    pub const fn named(self, metric: &'a str) -> Self {
        Self { metric, ..self }
    }

    pub const fn always_one(self) -> Self {
        Self {
            value: Value::One,
            ..self
        }
    }

    pub const fn per(self, divisor: f64) -> Self {
        Self {
            value: Value::Per(divisor),
            ..self
        }
    }
}

pub(super) struct Rule {
    /// In lower case. One that ends in `*` matches every name that begins so.
    pub pattern: &'static str,
    pub becomes: Becomes,
    pub kind: FamilyType,
    pub help: &'static str,
}

#[derive(Clone, Copy)]
pub(super) enum Becomes {
    Nothing,
    Metric(&'static str),
    /// The metric, and its label for what `*` matched or else the name's last word.
    Label(&'static str, &'static str),
    /// A metric of its own, after this prefix.
    Suffix(&'static str),
}

pub(super) const fn rule(
    pattern: &'static str,
    becomes: Becomes,
    kind: FamilyType,
    help: &'static str,
) -> Rule {
    Rule {
        pattern,
        becomes,
        kind,
        help,
    }
}

pub(super) const fn left_out(pattern: &'static str) -> Rule {
    rule(pattern, Becomes::Nothing, FamilyType::Untyped, "")
}

/// A gauge of 1 whose labels are the values of some names. It is there if the first has one.
pub(super) struct Info {
    pub metric: &'static str,
    /// Each label, and the name that gives its value.
    pub labels: &'static [(&'static str, &'static str)],
    pub help: &'static str,
}
