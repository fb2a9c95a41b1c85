//! Names, times and numbers as the pages spell them.

use std::time::SystemTime;

use crate::human;
pub(super) use crate::human::{clock, utc as date_and_clock};
use crate::report::{Finding, Kind};

/// `Metadata lock queue`.
pub(super) fn kind(kind: Kind) -> String {
    name(kind.into()).replace("ddl", "DDL")
}

/// `Metadata lock queue on shop.orders`.
pub(super) fn title(finding: &Finding) -> String {
    match &finding.object {
        Some(object) => format!("{} on {object}", kind(finding.kind)),
        None => kind(finding.kind),
    }
}

/// `Longest wait`, for `longest_wait`.
pub(super) fn name(snake_case: &str) -> String {
    human::capitalized(&snake_case.replace('_', " "))
}

/// 0 if `end` is the earlier.
pub(super) fn seconds_between(start: SystemTime, end: SystemTime) -> f64 {
    end.duration_since(start).unwrap_or_default().as_secs_f64()
}

/// `0.25`, `21`, `48.2k`, `1.5M`.
pub(super) fn amount(number: f64) -> String {
    let rounded = |number: f64, steps: f64| (number * steps).round() / steps;
    match number {
        ..10.0 => rounded(number, 100.0).to_string(),
        ..1e4 => format!("{number:.0}"),
        ..1e6 => format!("{}k", rounded(number / 1e3, 10.0)),
        ..1e9 => format!("{}M", rounded(number / 1e6, 10.0)),
        _ => format!("{}G", rounded(number / 1e9, 10.0)),
    }
}

/// What cannot be told is never shown as 0.
pub(super) fn or_unknown(value: Option<impl ToString>) -> String {
    value.map_or_else(|| "?".to_owned(), |value| value.to_string())
}
