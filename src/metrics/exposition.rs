//! Collects series and writes them in Prometheus's text format. Its library would copy every label of every series
//! first, which for a fleet costs half as much as the polls.

use std::collections::BTreeMap;
use std::fmt::Write as _;

use super::scraper::Shown;
use crate::config::Target;
use crate::report::{Metric, MetricType, Number, Report};

pub(super) type ValuesByLabels = BTreeMap<Vec<String>, f64>;
type Name<'a> = (&'a str, &'a str);

pub(super) type Write = for<'a> fn(&'a Report, &mut Series<'a>);

/// Each family's text. A target's series are encoded as soon as they are whole, since
/// text takes far less room.
#[derive(Default)]
pub(super) struct Exposition<'a> {
    families: BTreeMap<Name<'a>, String>,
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
    pub fn add(&mut self, target: Option<&Target>, series: Series<'a>) {
        let (mut first, mut last) = (String::new(), String::new());
        if let Some(target) = target {
            write_label(&mut first, "target", &target.name);
            for (name, value) in &target.labels {
                write_label(&mut last, name, value);
            }
        }
        let mut labels = String::new();
        for ((prefix, name), (metric, values_by_labels)) in series.families {
            let text = (self.families.entry((prefix, name))).or_insert_with(|| header(metric));
            for (values, value) in values_by_labels {
                labels.clone_from(&first);
                for (label, value) in metric.labels.iter().zip(&values) {
                    write_label(&mut labels, label, value);
                }
                labels.push_str(&last);
                text.extend([prefix, name]);
                if let Some(labels) = labels.strip_prefix(',') {
                    text.extend(["{", labels, "}"]);
                }
                let _ = writeln!(text, " {value}");
            }
        }
    }

    pub fn into_text(self) -> String {
        let mut text = String::with_capacity(self.families.values().map(String::len).sum());
        text.extend(self.families.into_values());
        text
    }
}

fn header(metric: Metric<'_>) -> String {
    let Metric { prefix, name, .. } = metric;
    let help = metric.help.replace('\\', r"\\").replace('\n', r"\n");
    let kind = match metric.kind {
        MetricType::Counter | MetricType::LateCounter => "counter",
        MetricType::Gauge => "gauge",
    };
    format!("# HELP {prefix}{name} {help}\n# TYPE {prefix}{name} {kind}\n")
}

/// With a comma before it.
fn write_label(text: &mut String, name: &str, value: &str) {
    text.extend([",", name, "=\""]);
    let mut written = 0;
    for at in memchr::memchr3_iter(b'\\', b'"', b'\n', value.as_bytes()) {
        let escaped = match &value[at..=at] {
            "\n" => "n",
            itself => itself,
        };
        text.extend([&value[written..at], "\\", escaped]);
        written = at + 1;
    }
    text.extend([&value[written..], "\""]);
}
