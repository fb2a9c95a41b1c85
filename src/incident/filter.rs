//! Which incidents to list, as a query string or the command line says it.

use std::time::{SystemTime, UNIX_EPOCH};

use serde::Deserialize;
use strum::IntoEnumIterator;

use crate::human;
use crate::report::Kind;

const USUAL_LIMIT: u16 = 50;
const MAX_LIMIT: u16 = 500;

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(try_from = "Parameters")]
pub struct Filter {
    pub target: Option<String>,
    pub kind: Option<Kind>,
    /// With `until`: open at some time between the two, to the second.
    pub since: Option<SystemTime>,
    pub until: Option<SystemTime>,
    pub open: bool,
    /// The id that the previous page ended with.
    pub before: Option<String>,
    pub limit: Option<u16>,
}

impl Filter {
    pub fn page_size(&self) -> u16 {
        self.limit.unwrap_or(USUAL_LIMIT).clamp(1, MAX_LIMIT)
    }

    /// Without the question mark.
    pub fn query_string(&self) -> String {
        let time = |time| humantime::format_rfc3339_seconds(time).to_string();
        let pairs = [
            ("target", self.target.clone()),
            ("kind", self.kind.map(|kind| kind.to_string())),
            ("since", self.since.map(time)),
            ("until", self.until.map(time)),
            ("open", self.open.then(|| "true".to_owned())),
            ("before", self.before.clone()),
            ("limit", self.limit.map(|limit| limit.to_string())),
        ];
        let given = pairs
            .into_iter()
            .filter_map(|(name, value)| Some((name, value?)));
        url::form_urlencoded::Serializer::new(String::new())
            .extend_pairs(given)
            .finish()
    }
}

/// A form sends its empty fields too.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Parameters {
    target: String,
    kind: String,
    since: String,
    until: String,
    open: String,
    before: String,
    limit: String,
}

impl TryFrom<Parameters> for Filter {
    type Error = String;

    fn try_from(given: Parameters) -> Result<Self, String> {
        let text = |text: String| Some(text).filter(|text| !text.is_empty());
        Ok(Self {
            target: text(given.target),
            kind: parsed("kind", &given.kind, parse_kind)?,
            since: parsed("since", &given.since, parse_time)?,
            until: parsed("until", &given.until, parse_time)?,
            open: parsed("open", &given.open, parse_switch)?.unwrap_or(false),
            before: text(given.before),
            limit: parsed("limit", &given.limit, parse_limit)?,
        })
    }
}

fn parsed<T>(
    name: &str,
    text: &str,
    parse: fn(&str) -> Result<T, String>,
) -> Result<Option<T>, String> {
    let given = Some(text.trim()).filter(|text| !text.is_empty());
    (given.map(parse).transpose()).map_err(|why| format!("{name}: {why}"))
}

fn parse_switch(text: &str) -> Result<bool, String> {
    match text {
        "true" | "on" | "1" => Ok(true),
        "false" | "0" => Ok(false),
        _ => Err("expected true or false".to_owned()),
    }
}

pub fn parse_kind(text: &str) -> Result<Kind, String> {
    text.parse()
        .map_err(|_| format!("expected one of {}", human::list(Kind::iter(), usize::MAX)))
}

pub fn parse_limit(text: &str) -> Result<u16, String> {
    (text.parse().ok())
        .filter(|limit| (1..=MAX_LIMIT).contains(limit))
        .ok_or_else(|| format!("expected a number from 1 to {MAX_LIMIT}"))
}

/// A time in UTC, to the second, minute or day; or how long ago.
pub fn parse_time(text: &str) -> Result<SystemTime, String> {
    let completed = |rest| humantime::parse_rfc3339_weak(&format!("{text}{rest}")).ok();
    let ago = || {
        let time = SystemTime::now().checked_sub(humantime::parse_duration(text).ok()?);
        Some(time.unwrap_or(UNIX_EPOCH).max(UNIX_EPOCH))
    };
    (["", ":00", "T00:00:00"].into_iter().find_map(completed))
        // The library skips an offset that follows a fraction of a second.
        .filter(|_| !text.contains('+') && text.matches('-').count() == 2)
        .or_else(ago)
        .ok_or_else(|| {
            "expected a time in UTC, such as 2026-03-14T09:30:00Z or 2026-03-14, or an age, such as 2h"
                .to_owned()
        })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::incident::utc;

    #[test]
    fn times_are_utc_or_refused() {
        for (text, expected) in [
            ("2026-03-14T09:30:05.25Z", Some("2026-03-14 09:30:05")),
            ("2026-03-14 09:30:05", Some("2026-03-14 09:30:05")),
            ("2026-03-14T09:30", Some("2026-03-14 09:30:00")),
            ("2026-03-14", Some("2026-03-14 00:00:00")),
            ("9000years", Some("1970-01-01 00:00:00")),
            ("2026-03-14T09:30:05+02:00", None),
            ("2026-03-14T09:30:05.5+02:00", None),
            ("2026-02-30", None),
            ("gestern früh", None),
        ] {
            let time = parse_time(text).ok().map(utc);
            assert_eq!(time.as_deref(), expected, "{text}");
        }
    }
}
