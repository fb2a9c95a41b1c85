//! A question to the history, as a query string or the command line puts it.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::time::{Duration, SystemTime};

use strum::IntoEnumIterator;

use super::{DAY, Dimension, HOUR};
use crate::names::named_enum;
use crate::report::SessionClass;
use crate::store::unix_seconds;
use crate::{human, incident};

/// Clear of the year 10000, which RFC 3339 cannot write.
const LAST_SECOND: i64 = 253_400_000_000;

named_enum! {
    pub enum Comparison {
        /// The span of the same length just before.
        Previous,
        LastWeek,
    }
}

impl Comparison {
    pub(super) fn of(self, span: &Range<i64>) -> Range<i64> {
        let back = match self {
            Self::Previous => span.end - span.start,
            Self::LastWeek => 7 * DAY,
        };
        (span.start - back).max(0)..(span.end - back).max(1)
    }
}

/// A time keeps its spelling, so that a link made from `since=1h` still follows the clock.
#[derive(Clone, Debug, PartialEq)]
struct Time {
    text: String,
    at: SystemTime,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Request {
    since: Option<Time>,
    until: Option<Time>,
    pub by: Dimension,
    pub filters: BTreeMap<Dimension, String>,
    pub compare: Option<Comparison>,
}

fn one_of<T: IntoEnumIterator + std::str::FromStr + std::fmt::Display>(
    text: &str,
) -> Result<T, String> {
    (text.parse()).map_err(|_| format!("expected one of {}", human::list(T::iter(), usize::MAX)))
}

/// A day or a minute ends with its last second, which a span here must reach beyond to hold it.
fn end_of(text: &str) -> Result<SystemTime, String> {
    let (last, first) = (incident::parse_until(text)?, incident::parse_time(text)?);
    Ok(if last > first {
        last + Duration::from_secs(1)
    } else {
        last
    })
}

impl Request {
    /// An empty value counts as none, since a form sends its empty fields too.
    pub fn parse<'a>(
        parameters: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Result<Self, String> {
        let (mut request, mut seen) = (Self::default(), BTreeSet::new());
        for (name, value) in parameters
            .into_iter()
            .filter(|(_, value)| !value.is_empty())
        {
            let outcome = match seen.insert(name) {
                true => request.set(name, value),
                false => Err("it is given twice".to_owned()),
            };
            outcome.map_err(|why| format!("{}: {why}", human::shortened(name, 40)))?;
        }
        let until = request
            .until
            .as_ref()
            .map_or_else(SystemTime::now, |until| until.at);
        if request.since.as_ref().is_some_and(|since| since.at > until) {
            return Err(
                "since: it is later than until, which is now if it is not given".to_owned(),
            );
        }
        Ok(request)
    }

    pub fn from_query(query: &str) -> Result<Self, String> {
        let pairs: Vec<_> = url::form_urlencoded::parse(query.as_bytes()).collect();
        Self::parse(pairs.iter().map(|(name, value)| (&**name, &**value)))
    }

    fn set(&mut self, name: &str, value: &str) -> Result<(), String> {
        let text = value.trim().to_owned();
        match (name, name.parse()) {
            ("since", _) => {
                self.since = Some(Time {
                    at: incident::parse_time(&text)?,
                    text,
                })
            }
            ("until", _) => {
                self.until = Some(Time {
                    at: end_of(&text)?,
                    text,
                })
            }
            ("by", _) => self.by = one_of(&text)?,
            ("compare", _) => self.compare = Some(one_of(&text)?),
            (_, Ok(Dimension::Class)) => {
                self.filters
                    .insert(Dimension::Class, one_of::<SessionClass>(&text)?.to_string());
            }
            (_, Ok(dimension)) => drop(self.filters.insert(dimension, value.to_owned())),
            (_, Err(_)) => {
                let filters = human::list(Dimension::iter(), usize::MAX);
                return Err(format!(
                    "no such parameter; expected one of since, until, by, compare, {filters}"
                ));
            }
        }
        Ok(())
    }

    pub fn between(self, since: SystemTime, until: SystemTime) -> Self {
        let time = |at| {
            let at = super::time_of(unix_seconds(at).min(LAST_SECOND));
            Some(Time {
                text: humantime::format_rfc3339_seconds(at).to_string(),
                at,
            })
        };
        Self {
            since: time(since),
            until: time(until),
            ..self
        }
    }

    pub fn grouped_by(self, by: Dimension) -> Self {
        Self { by, ..self }
    }

    /// From `age` ago until now, whenever it is asked.
    pub fn of_the_last(self, age: &str) -> Self {
        let since = incident::parse_time(age).ok().map(|at| Time {
            text: age.to_owned(),
            at,
        });
        Self {
            since,
            until: None,
            ..self
        }
    }

    /// Whether its span ends now.
    pub fn is_open_ended(&self) -> bool {
        self.until.is_none()
    }

    /// In whole seconds, of which it has at least one. It is the last hour unless the request says otherwise.
    pub(super) fn span(&self, now: SystemTime) -> Range<i64> {
        let until =
            self.until.as_ref().map_or(now, |until| until.at) + Duration::from_nanos(999_999_999);
        let until = unix_seconds(until).min(LAST_SECOND);
        let since = self
            .since
            .as_ref()
            .map_or(until - HOUR, |since| unix_seconds(since.at));
        let since = since.clamp(0, LAST_SECOND);
        since..until.max(since + 1)
    }

    /// With the class: only clients count, unless the request is about classes.
    pub(super) fn conditions(&self) -> Vec<(Dimension, String)> {
        let mut filters = self.filters.clone();
        if self.by != Dimension::Class {
            (filters.entry(Dimension::Class)).or_insert_with(|| SessionClass::Client.to_string());
        }
        filters.into_iter().collect()
    }

    pub fn parameters(&self) -> Vec<(&'static str, String)> {
        let text = |time: &Option<Time>| time.as_ref().map(|time| time.text.clone());
        let own = [
            ("since", text(&self.since)),
            ("until", text(&self.until)),
            ("by", Some(self.by.to_string())),
            ("compare", self.compare.map(|compare| compare.to_string())),
        ];
        let filters =
            (self.filters.iter()).map(|(dimension, value)| (dimension.into(), value.clone()));
        (own.into_iter())
            .filter_map(|(name, value)| Some((name, value?)))
            .chain(filters)
            .collect()
    }

    /// Without the question mark.
    pub fn query_string(&self) -> String {
        let mut query = url::form_urlencoded::Serializer::new(String::new());
        // A time is easier to read with its colons, which need no escape here.
        query
            .extend_pairs(self.parameters())
            .finish()
            .replace("%3A", ":")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_survives_its_own_link_and_a_mistake_is_named() {
        let query = "since=2026-03-14T09:30&until=2026-03-14T10:00&by=wait&compare=last_week&application=a+%26+b";
        assert_eq!(
            Request::from_query(&format!("{query}&host="))
                .unwrap()
                .query_string(),
            query
        );
        let day = Request::from_query("since=1970-01-02&until=1970-01-02").unwrap();
        assert_eq!(day.span(SystemTime::now()), DAY..2 * DAY);
        for (query, expected) in [
            ("by=table", "by: expected one of statement, wait"),
            ("app=web", "app: no such parameter"),
            ("since=soon", "since: expected a time"),
            ("since=1h&until=2h", "since: it is later than until"),
            ("user=a&user=b", "user: it is given twice"),
            ("class=idle", "class: expected one of client"),
        ] {
            let error = Request::from_query(query).unwrap_err();
            assert!(error.starts_with(expected), "{error}");
        }
    }
}
