//! A scrape, parsed. Names are given without their prefix `dbtriage_`.

use std::collections::BTreeMap;
use std::fmt;

#[derive(Clone, Debug, PartialEq)]
pub struct Series {
    pub name: String,
    pub labels: BTreeMap<String, String>,
    pub value: f64,
}

pub struct Metrics {
    pub text: String,
    pub series: Vec<Series>,
}

impl Metrics {
    pub fn parse(text: String) -> Metrics {
        let samples = text
            .lines()
            .filter(|line| !line.is_empty() && !line.starts_with('#'));
        let series = samples
            .map(|line| parse_series(line).unwrap_or_else(|| panic!("not a series: {line}")))
            .collect();
        Metrics { text, series }
    }

    /// The series of that name that have at least these labels.
    pub fn matching(&self, name: &str, labels: &[(&str, &str)]) -> Vec<&Series> {
        let has_labels = |series: &Series| {
            labels
                .iter()
                .all(|(label, value)| series.labels.get(*label).is_some_and(|own| own == value))
        };
        self.series
            .iter()
            .filter(|series| series.name == name && has_labels(series))
            .collect()
    }

    /// The value of the one matching series, or `None` if it is absent.
    pub fn value(&self, name: &str, labels: &[(&str, &str)]) -> Option<f64> {
        let found = self.matching(name, labels);
        assert!(found.len() <= 1, "several series match: {found:#?}");
        found.first().map(|series| series.value)
    }

    /// The type of each family, by its whole name.
    pub fn types(&self) -> BTreeMap<&str, &str> {
        let lines = self.text.lines();
        let declared = lines.filter_map(|line| line.strip_prefix("# TYPE ")?.split_once(' '));
        declared.collect()
    }

    pub fn sum(&self, name: &str, labels: &[(&str, &str)]) -> f64 {
        self.matching(name, labels)
            .iter()
            .map(|series| series.value)
            .sum()
    }
}

impl fmt::Debug for Metrics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text
            .lines()
            .filter(|line| !line.starts_with('#'))
            .try_for_each(|line| writeln!(f, "{line}"))
    }
}

fn parse_series(line: &str) -> Option<Series> {
    let (head, value) = line.rsplit_once(' ')?;
    let (name, mut rest) = head.split_once('{').unwrap_or((head, "}"));
    let mut labels = BTreeMap::new();
    while rest != "}" {
        let (label, quoted) = rest.split_once("=\"")?;
        let mut characters = quoted.chars();
        let mut text = String::new();
        loop {
            text.push(match characters.next()? {
                '"' => break,
                '\\' => characters
                    .next()
                    .map(|escaped| if escaped == 'n' { '\n' } else { escaped })?,
                plain => plain,
            });
        }
        labels.insert(label.to_owned(), text);
        rest = characters.as_str().trim_start_matches(',');
    }
    let name = name.strip_prefix("dbtriage_").unwrap_or(name).to_owned();
    Some(Series {
        name,
        labels,
        value: value.parse().ok()?,
    })
}
