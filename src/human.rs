//! Numbers and untrusted text, spelt for people.

use std::fmt::Write;
use std::time::{SystemTime, UNIX_EPOCH};

/// `0.4 s`, `94 s`, `2 min 16 s`, `3 h 5 min`, `4 d 2 h`.
pub fn duration(seconds: f64) -> String {
    let whole = seconds as u64;
    match whole {
        0..10 => format!("{:.1} s", seconds.max(0.0)),
        10..120 => format!("{whole} s"),
        120..3600 if whole.is_multiple_of(60) => format!("{} min", whole / 60),
        120..3600 => format!("{} min {} s", whole / 60, whole % 60),
        3600..86_400 => format!("{} h {} min", whole / 3600, whole % 3600 / 60),
        _ => format!("{} d {} h", whole / 86_400, whole % 86_400 / 3600),
    }
}

/// `2026-03-14 09:26:53`.
pub fn utc(time: SystemTime) -> String {
    let text = humantime::format_rfc3339_seconds(time.max(UNIX_EPOCH)).to_string();
    text.trim_end_matches('Z').replace('T', " ")
}

/// `09:26:53`, in UTC.
pub fn clock(time: SystemTime) -> String {
    utc(time).split(' ').skip(1).collect()
}

/// `40 µs`, `3.2 ms`, `250 ms`, and from a second on as a [`duration`].
pub fn latency(seconds: f64) -> String {
    match seconds * 1000.0 {
        milliseconds @ ..1.0 => format!("{:.0} µs", milliseconds * 1000.0),
        milliseconds @ ..10.0 => format!("{milliseconds:.1} ms"),
        milliseconds @ ..1000.0 => format!("{milliseconds:.0} ms"),
        _ => duration(seconds),
    }
}

/// `16 kB`, `85 MB`, `12 GB`, in the powers of 1024 that the servers use.
pub fn bytes(bytes: u64) -> String {
    let (unit, shift) = [("TB", 40), ("GB", 30), ("MB", 20)]
        .into_iter()
        .find(|(_, shift)| bytes >> shift >= 10)
        .unwrap_or(("kB", 10));
    format!("{:.0} {unit}", bytes as f64 / (1_u64 << shift) as f64)
}

/// Drops digits that no measurement here supports.
pub fn to_milliseconds(seconds: f64) -> f64 {
    (seconds * 1000.0).round() / 1000.0
}

/// A part of a sentence that is there only if its value is.
pub fn optional<T>(value: Option<T>, spell: impl FnOnce(T) -> String) -> String {
    value.map(spell).unwrap_or_default()
}

/// For a phrase that opens a sentence.
pub fn capitalized(phrase: &str) -> String {
    let mut characters = phrase.chars();
    characters
        .next()
        .into_iter()
        .flat_map(char::to_uppercase)
        .chain(characters)
        .collect()
}

/// `1 session`, `21 sessions`.
pub fn count<N: std::fmt::Display + PartialEq + From<u8>>(number: N, noun: &str) -> String {
    let plural = if number == N::from(1) { "" } else { "s" };
    format!("{number} {noun}{plural}")
}

/// `a, b, c and 17 more`.
pub fn list<T: std::fmt::Display>(items: impl IntoIterator<Item = T>, max: usize) -> String {
    let mut items = items.into_iter();
    let shown: Vec<String> = items
        .by_ref()
        .take(max)
        .map(|item| item.to_string())
        .collect();
    match items.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// Spells out whatever could move a terminal's cursor or reorder its text.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if is_unprintable(character) {
            let _ = write!(shown, "{}", character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

pub fn is_unprintable(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// At most `max` characters, with an ellipsis if any were dropped.
pub fn shortened(text: &str, max: usize) -> String {
    let mut characters = text.chars();
    let mut kept: String = characters.by_ref().take(max).collect();
    if characters.next().is_some() {
        kept.push('…');
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_and_line_breaks_are_spelt_out() {
        assert_eq!(printable("é\x1b[2J\n\u{202e}"), "é\\u{1b}[2J\\n\\u{202e}");
    }

    #[test]
    fn durations_keep_two_units_at_most() {
        let spelt = [0.42, 94.7, 136.0, 720.0, 11_100.0, 352_800.0].map(duration);
        assert_eq!(
            spelt,
            [
                "0.4 s",
                "94 s",
                "2 min 16 s",
                "12 min",
                "3 h 5 min",
                "4 d 2 h"
            ]
        );
    }
}
