//! Collects series and writes them in Prometheus's text format. Its library would copy every label of every series
//! first, which for a fleet costs half as much as the polls.

use std::collections::BTreeMap;
use std::fmt::Write as _;

use fnv::FnvHashSet;

use super::scraper::Shown;
use crate::config::Target;
use crate::report::{Metric, MetricType, Number, Report};
use crate::sample::Family;

/// By the labels as they are written.
pub(super) type ValuesByLabels = BTreeMap<String, f64>;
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
        let pairs = metric.labels.iter().zip(values);
        let bytes = pairs
            .clone()
            .map(|(name, value)| name.len() + value.len() + r#",="""#.len());
        let mut labels = String::with_capacity(bytes.sum());
        for (name, value) in pairs {
            write_label(&mut labels, name, value);
        }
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
            let kind = match metric.kind {
                MetricType::Counter | MetricType::LateCounter => "counter",
                MetricType::Gauge => "gauge",
            };
            let text = (self.families.entry((prefix, name)))
                .or_insert_with(|| header((prefix, name), kind, metric.help));
            for (own, value) in values_by_labels {
                labels.clear();
                labels.extend([&*first, &own, &last]);
                text.extend([prefix, name]);
                if let Some(labels) = labels.strip_prefix(',') {
                    text.extend(["{", labels, "}"]);
                }
                let _ = writeln!(text, " {value}");
            }
        }
    }

    /// A series' own label wins over the target's of that name, and a family over a later one of its name.
    pub fn add_exported(&mut self, target: &Target, families: impl Iterator<Item = &'a Family>) {
        let mut first = String::new();
        write_label(&mut first, "target", &target.name);
        let mut written = FnvHashSet::default();
        for family in families.filter(|family| written.insert(&family.name)) {
            let name = ("", family.name.as_str());
            let text = (self.families.entry(name))
                .or_insert_with(|| header(name, family.kind.into(), &family.help));
            for series in &family.series {
                text.extend([&family.name, series.suffix, "{", &first[1..]]);
                for (label, value) in series.labels.iter() {
                    write_label(text, label, value);
                }
                for (label, value) in &target.labels {
                    if series.labels.iter().all(|(own, _)| own != label) {
                        write_label(text, label, value);
                    }
                }
                let _ = match series.value {
                    f64::INFINITY => writeln!(text, "}} +Inf"),
                    f64::NEG_INFINITY => writeln!(text, "}} -Inf"),
                    value => writeln!(text, "}} {value}"),
                };
            }
        }
    }

    pub fn into_text(self) -> String {
        let mut text = String::with_capacity(self.families.values().map(String::len).sum());
        text.extend(self.families.into_values());
        text
    }
}

fn header((prefix, name): Name<'_>, kind: &str, help: &str) -> String {
    let help = help.replace('\\', r"\\").replace('\n', r"\n");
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
