//! Collects series and encodes them. The library's own vectors are not used: they would merge the label
//! sets ("ab", "c") and ("a", "bc"), and keep series that no longer exist.

use std::collections::BTreeMap;

use prometheus::TextEncoder;
use prometheus::proto::{self, Counter, Gauge, LabelPair, MetricFamily, MetricType};

use crate::config::Target;
use crate::report::Report;

type ValuesByLabels = BTreeMap<Vec<String>, f64>;

pub(super) type Write = fn(&Report, &mut Series<'_>);

#[derive(Debug)]
pub struct Metric {
    /// After `dbtriage_`. One that ends in `_total` is a counter.
    pub name: &'static str,
    /// Besides `target` and the target's own.
    pub labels: &'static [&'static str],
    pub help: &'static str,
}

impl Metric {
    pub(super) const fn new(
        name: &'static str,
        labels: &'static [&'static str],
        help: &'static str,
    ) -> Self {
        Self { name, labels, help }
    }

    fn is_counter(&self) -> bool {
        self.name.ends_with("_total")
    }
}

/// Each family's text, in a piece for each target. A target's series are encoded as soon as they are whole, since
/// text takes far less room.
#[derive(Default)]
pub(super) struct Exposition {
    families: BTreeMap<&'static str, Vec<String>>,
}

/// The series of one target.
pub(super) struct Series<'a> {
    families: BTreeMap<&'static str, (&'static Metric, ValuesByLabels)>,
    /// `None` for the daemon's own series.
    target: Option<&'a Target>,
}

impl Series<'_> {
    /// `values` go with the metric's labels. Series whose labels turn out equal are summed; `None` adds nothing.
    pub fn add(&mut self, metric: &'static Metric, values: &[&str], value: impl Into<Option<f64>>) {
        let Some(value) = value.into().filter(|value| value.is_finite()) else {
            return;
        };
        let (_, family) = (self.families.entry(metric.name)).or_insert((metric, BTreeMap::new()));
        let labels = values.iter().map(|&value| value.to_owned()).collect();
        *family.entry(labels).or_default() += value;
    }
}

impl Exposition {
    pub fn add(
        &mut self,
        target: Option<&Target>,
        write: impl FnOnce(&mut Series<'_>),
    ) -> Result<(), prometheus::Error> {
        let families = BTreeMap::new();
        let mut series = Series { families, target };
        write(&mut series);
        let mut piece = String::new();
        for (metric, values) in series.families.into_values() {
            piece.clear();
            TextEncoder::new().encode_utf8(&[family(metric, series.target, values)], &mut piece)?;
            let pieces = self.families.entry(metric.name).or_default();
            // A family has one HELP line and one TYPE line.
            let repeated_lines = if pieces.is_empty() { 0 } else { 2 };
            pieces.extend(
                piece
                    .splitn(repeated_lines + 1, '\n')
                    .last()
                    .map(str::to_owned),
            );
        }
        Ok(())
    }

    pub fn into_text(self) -> String {
        Vec::from_iter(self.families.into_values().flatten()).concat()
    }
}

fn family(metric: &Metric, target: Option<&Target>, series: ValuesByLabels) -> MetricFamily {
    let pair = |(name, value): (&str, String)| {
        let mut pair = LabelPair::default();
        pair.set_name(name.to_owned());
        pair.set_value(value);
        pair
    };
    let one = |(values, value): (Vec<String>, f64)| {
        let own = target.into_iter().flat_map(|target| &target.labels);
        let labels = (target
            .map(|target| ("target", target.name.clone()))
            .into_iter())
        .chain(metric.labels.iter().copied().zip(values))
        .chain(own.map(|(name, value)| (name.as_str(), value.clone())));
        let mut one = proto::Metric::from_label(labels.map(pair).collect());
        if metric.is_counter() {
            let mut counter = Counter::default();
            counter.set_value(value);
            one.set_counter(counter);
        } else {
            let mut gauge = Gauge::default();
            gauge.set_value(value);
            one.set_gauge(gauge);
        }
        one
    };
    let mut family = MetricFamily::default();
    family.set_name(format!("dbtriage_{}", metric.name));
    family.set_help(metric.help.to_owned());
    family.set_field_type(if metric.is_counter() {
        MetricType::COUNTER
    } else {
        MetricType::GAUGE
    });
    family.set_metric(series.into_iter().map(one).collect());
    family
}
