//! Collects series and encodes them. The library's own vectors are not used: they would merge the label
//! sets ("ab", "c") and ("a", "bc"), and keep series that no longer exist.

use std::collections::BTreeMap;

use prometheus::TextEncoder;
use prometheus::proto::{self, Counter, Gauge, LabelPair, MetricFamily};

use super::scraper::Shown;
use crate::config::Target;
use crate::report::{Metric, MetricType, Number, Report};

pub(super) type ValuesByLabels = BTreeMap<Vec<String>, f64>;
type Name<'a> = (&'a str, &'a str);

pub(super) type Write = for<'a> fn(&'a Report, &mut Series<'a>);

/// Each family's text, in a piece for each target. A target's series are encoded as soon as they are whole, since
/// text takes far less room.
#[derive(Default)]
pub(super) struct Exposition<'a> {
    families: BTreeMap<Name<'a>, Vec<String>>,
}

/// The series of one target, or of the daemon itself.
pub(super) struct Series<'a> {
    families: BTreeMap<Name<'a>, (Metric<'a>, ValuesByLabels)>,
    pub external_url: &'a str,
}

impl<'a> Series<'a> {
    pub fn new(external_url: &'a str) -> Self {
        Self {
            families: BTreeMap::new(),
            external_url,
        }
    }

    pub fn zero_the_new(&mut self, mut shown: Shown<'_>) {
        for (name, (metric, values)) in &mut self.families {
            if metric.kind == MetricType::LateCounter {
                shown.zero_the_new(name, values);
            }
        }
    }

    /// `values` go with the metric's labels. Series whose labels turn out equal are summed.
    pub fn add(&mut self, metric: &Metric<'a>, values: &[&str], value: impl Number) {
        let Some(value) = value.value() else { return };
        let entry = self.families.entry((metric.prefix, metric.name));
        let (_, family) = entry.or_insert((*metric, BTreeMap::new()));
        let labels = values.iter().map(|&value| value.to_owned()).collect();
        *family.entry(labels).or_default() += value;
    }
}

impl<'a> Exposition<'a> {
    pub fn add(&mut self, target: Option<&Target>, series: Series<'a>) -> prometheus::Result<()> {
        let mut piece = String::new();
        for (name, (metric, values)) in series.families {
            piece.clear();
            TextEncoder::new().encode_utf8(&[family(metric, target, values)], &mut piece)?;
            let pieces = self.families.entry(name).or_default();
            // A family has one HELP line and one TYPE line.
            let repeated_lines = if pieces.is_empty() { 0 } else { 2 };
            let own_lines = piece.splitn(repeated_lines + 1, '\n').last();
            pieces.extend(own_lines.map(str::to_owned));
        }
        Ok(())
    }

    pub fn into_text(self) -> String {
        Vec::from_iter(self.families.into_values().flatten()).concat()
    }
}

fn family(metric: Metric<'_>, target: Option<&Target>, series: ValuesByLabels) -> MetricFamily {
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
        if metric.kind != MetricType::Gauge {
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
    family.set_name([metric.prefix, metric.name].concat());
    family.set_help(metric.help.to_owned());
    family.set_field_type(match metric.kind {
        MetricType::Counter | MetricType::LateCounter => proto::MetricType::COUNTER,
        MetricType::Gauge => proto::MetricType::GAUGE,
    });
    family.set_metric(series.into_iter().map(one).collect());
    family
}
