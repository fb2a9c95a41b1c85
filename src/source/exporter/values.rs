//! A cell's text as a number, by the usual exporters' conventions.

use std::time::UNIX_EPOCH;

use super::layout::Value;

const WORDS: [(&str, f64); 13] = [
    ("on", 1.0),
    ("yes", 1.0),
    ("t", 1.0),
    ("true", 1.0),
    ("primary", 1.0),
    ("off", 0.0),
    ("no", 0.0),
    ("f", 0.0),
    ("false", 0.0),
    ("disabled", 0.0),
    ("connecting", 0.0),
    ("non-primary", 0.0),
    ("disconnected", 0.0),
];

const MONTHS: [&str; 12] = [
    "Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec",
];

impl Value<'_> {
    pub(super) fn of(self, text: &str) -> Option<f64> {
        match self {
            Self::Per(divisor) => Some(number(text)? / divisor),
            Self::Mapped(mapping) => mapping.get(text).copied(),
            // It is how a setting says "off".
            Self::Milliseconds if text == "-1" => Some(f64::NAN),
            Self::Milliseconds => Some(humantime::parse_duration(text).ok()?.as_millis() as f64),
            Self::One => Some(1.0),
            Self::Bounds | Self::Discarded => None,
        }
    }
}

pub(super) fn number(text: &str) -> Option<f64> {
    let word = || {
        WORDS
            .iter()
            .find(|(word, _)| word.eq_ignore_ascii_case(text))
    };
    (text.parse().ok())
        .or_else(|| Some(word()?.1))
        .or_else(|| unix_seconds(text))
}

/// Of a PostgreSQL array, such as `{1,2.5}`.
pub(super) fn numbers(text: &str) -> Option<Vec<f64>> {
    let items = text.strip_prefix('{')?.strip_suffix('}')?;
    (items.split_terminator(',').map(|item| item.parse().ok())).collect()
}

/// A time with no zone is taken for UTC.
fn unix_seconds(text: &str) -> Option<f64> {
    let time = match Vec::from_iter(text.split_whitespace().take(6))[..] {
        [date] if date.len() == "2000-01-01".len() => format!("{date} 00:00:00"),
        [date, time] => format!("{date} {}", time.trim_end_matches("+00")),
        // As OpenSSL words a certificate's.
        [month, day, time, year, "GMT"] => {
            let month = 1 + MONTHS.iter().position(|name| *name == month)?;
            format!("{year}-{month:02}-{day:0>2} {time}")
        }
        _ => return None,
    };
    let time = humantime::parse_rfc3339_weak(&time).ok()?;
    Some(time.duration_since(UNIX_EPOCH).ok()?.as_secs() as f64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn switches_and_times_are_numbers_and_other_text_is_not() {
        for (text, expected) in [
            ("0600", Some(600.0)),
            ("Connecting", Some(0.0)),
            ("1970-01-02", Some(86_400.0)),
            ("1970-01-01 00:01:00.75+00", Some(60.0)),
            ("Feb  1 00:00:00 1970 GMT", Some(31.0 * 86_400.0)),
            ("binlog.000003", None),
            ("0000-00-00 00:00:00", None),
            ("éééééééééé éééé", None),
            ("", None),
        ] {
            assert_eq!(number(text), expected, "{text}");
        }
    }
}
