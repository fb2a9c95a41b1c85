//! Which incidents to list, as a query string or the command line says it.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use strum::IntoEnumIterator;

use crate::human;
use crate::report::Kind;

const USUAL_LIMIT: u16 = 50;
const MAX_LIMIT: u16 = 500;

#[derive(Clone, Debug, Default, PartialEq)]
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

    pub fn checked(self) -> Result<Self, String> {
        match self
            .since
            .zip(self.until)
            .filter(|(since, until)| since > until)
        {
            Some((since, until)) => Err(format!(
                "since ({} UTC) is after until ({} UTC)",
                human::utc(since),
                human::utc(until)
            )),
            None => Ok(self),
        }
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

/// A query string as it was given. A form sends its empty fields too.
pub struct Parameters(Vec<(String, String)>);

impl Parameters {
    const NAMES: [&str; 7] = [
        "target", "kind", "since", "until", "open", "before", "limit",
    ];

    pub fn new(query: Option<&str>) -> Self {
        let pairs = url::form_urlencoded::parse(query.unwrap_or_default().as_bytes());
        Self(pairs.into_owned().collect())
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        let given = self
            .0
            .iter()
            .find(|(key, value)| key == name && !value.trim().is_empty());
        given.map(|(_, value)| value.as_str())
    }

    pub fn filter(&self) -> Result<Filter, String> {
        for (place, (name, _)) in self.0.iter().enumerate() {
            if !Self::NAMES.contains(&name.as_str()) {
                let known = Self::NAMES.join(", ");
                return Err(format!(
                    "there is no parameter {}; expected {known}",
                    human::shortened(name, 50)
                ));
            }
            if self
                .0
                .iter()
                .take(place)
                .any(|(earlier, _)| earlier == name)
            {
                return Err(format!("{name}: expected only once"));
            }
        }
        let filter = Filter {
            target: self.get("target").map(str::to_owned),
            kind: self.parsed("kind", parse_kind)?,
            since: self.parsed("since", parse_time)?,
            until: self.parsed("until", parse_until)?,
            open: self.parsed("open", parse_switch)?.unwrap_or(false),
            before: self.parsed("before", parse_id)?,
            limit: self.parsed("limit", parse_limit)?,
        };
        filter.checked()
    }

    fn parsed<T>(
        &self,
        name: &str,
        parse: fn(&str) -> Result<T, String>,
    ) -> Result<Option<T>, String> {
        (self.get(name).map(str::trim).map(parse).transpose())
            .map_err(|why| format!("{name}: {why}"))
    }
}

pub fn unknown_target(name: &str) -> String {
    format!(
        "target: none named {} is configured or has an incident",
        human::shortened(name, 100)
    )
}

pub fn parse_id(text: &str) -> Result<String, String> {
    let is_hex = |part: &str, length| {
        part.len() == length && part.bytes().all(|byte| byte.is_ascii_hexdigit())
    };
    match Vec::from_iter(text.split('-'))[..] {
        [day, time, hash] if is_hex(day, 8) && is_hex(time, 6) && is_hex(hash, 8) => {
            Ok(text.to_owned())
        }
        _ => Err("expected an incident's id, such as 20260314-092653-3fa9c1d2".to_owned()),
    }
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
    parse_span(text).map(|(start, _)| start)
}

/// Like [`parse_time`], but a day or a minute stands for its last second.
pub fn parse_until(text: &str) -> Result<SystemTime, String> {
    parse_span(text).map(|(start, seconds)| start + Duration::from_secs(seconds - 1))
}

/// Its start, and its length in seconds.
fn parse_span(text: &str) -> Result<(SystemTime, u64), String> {
    let text = text.trim_end_matches(" UTC");
    let completed = |(rest, seconds)| {
        Some((
            humantime::parse_rfc3339_weak(&format!("{text}{rest}")).ok()?,
            seconds,
        ))
    };
    let ago = || {
        let time = SystemTime::now().checked_sub(humantime::parse_duration(text).ok()?);
        Some((time.unwrap_or(UNIX_EPOCH).max(UNIX_EPOCH), 1))
    };
    ([("", 1), (":00", 60), ("T00:00:00", 86_400)]
        .into_iter()
        .find_map(completed))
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
    use crate::human::utc;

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
