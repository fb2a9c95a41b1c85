//! The `runonserver` of a custom query, such as `>=13.0.0 <17.0.0 || 18.1.0`.

use std::cmp::Ordering::{self, Equal, Greater, Less};

use serde::Deserialize;

use crate::sample::Version;

/// The longer signs come first.
const SIGNS: [(&str, &[Ordering]); 9] = [
    (">=", &[Greater, Equal]),
    ("<=", &[Less, Equal]),
    ("!=", &[Less, Greater]),
    ("==", &[Equal]),
    (">", &[Greater]),
    ("<", &[Less]),
    ("!", &[Less, Greater]),
    ("=", &[Equal]),
    ("", &[Equal]),
];

type Comparison = (&'static [Ordering], Version);

/// Alternatives, each of comparisons that must all hold.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct VersionRange(Vec<Vec<Comparison>>);

impl VersionRange {
    pub fn contains(&self, version: Version) -> bool {
        let parts = |of: Version| (of.major, of.minor, of.patch.unwrap_or(0));
        let holds = |(allowed, to): &Comparison| allowed.contains(&parts(version).cmp(&parts(*to)));
        self.0.iter().any(|all| all.iter().all(holds))
    }
}

impl TryFrom<String> for VersionRange {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let alternatives: Option<_> = text.split("||").map(comparisons).collect();
        (alternatives.map(Self)).ok_or("`runonserver` must be a range such as \">=13.0.0 <17.0.0\"")
    }
}

fn comparisons(mut rest: &str) -> Option<Vec<Comparison>> {
    let mut all = Vec::new();
    while !rest.trim().is_empty() {
        let (after, allowed) = (SIGNS.iter())
            .find_map(|(sign, allowed)| Some((rest.trim().strip_prefix(sign)?.trim(), *allowed)))?;
        let number;
        (number, rest) = after.split_once(' ').unwrap_or((after, ""));
        if number.split('.').any(|part| part.parse::<u32>().is_err()) {
            return None;
        }
        all.push((allowed, Version::parse(number)));
    }
    Some(all)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_has_bounds_and_alternatives() {
        let range = VersionRange::try_from(">= 13.0.0 <17 || 18.1.0".to_owned()).unwrap();
        let versions = ["12.9", "13.0", "16.9", "17.0", "18.1", "18.2"];
        assert_eq!(
            versions.map(|version| range.contains(Version::parse(version))),
            [false, true, true, false, true, false]
        );
        assert!(VersionRange::try_from("newest".to_owned()).is_err());
    }
}
