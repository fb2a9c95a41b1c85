//! Series that go from a server's rows to a scrape with no diagnosis: the usual exporters', and a user's own.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use compact_str::CompactString;

use super::{Collector, Gap};

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum FamilyType {
    Gauge,
    Counter,
    Untyped,
    Histogram,
}

/// Names and values. The series of one row share them.
pub type Labels = Arc<[(CompactString, CompactString)]>;

#[derive(Clone, Debug)]
pub struct Family {
    pub name: String,
    pub kind: FamilyType,
    pub help: Cow<'static, str>,
    pub series: Vec<ExportedSeries>,
}

#[derive(Clone, Debug)]
pub struct ExportedSeries {
    /// Such as a histogram's `_bucket`; otherwise empty.
    pub suffix: &'static str,
    pub labels: Labels,
    pub value: f64,
}

/// The latest run of one query.
#[derive(Debug)]
pub struct ExportedRead {
    pub collector: Collector,
    pub origin: Origin,
    /// With a gap, those that it does not affect.
    pub families: Vec<Family>,
    pub gap: Option<Gap>,
    /// Beyond the cap.
    pub rows_left_out: u64,
    pub duration: Duration,
    pub runs_total: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// With the name that the exporter has for this collector, if it reports on it.
    Exporter(Option<&'static str>),
    Custom,
}
