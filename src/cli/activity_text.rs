//! The history of sessions for a terminal: a small chart, and the largest groups.

use crate::activity::{Activity, Dimension, Group, Point};
use crate::human::utc;
use crate::human::{self, printable};
use crate::terminal::{FAINT, STRONG, WIDTH};

const CHART_COLUMNS: usize = 80;
const CHART_ROWS: usize = 5;
const EIGHTHS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
const GAP: char = '·';
const MAX_GROUPS: usize = 15;

pub(super) fn render(target: &str, activity: &Activity) -> String {
    let (since, until) = (utc(activity.since), utc(activity.until));
    let mut lines = vec![format!(
        "{STRONG}{}{STRONG:#}, {since} to {until} UTC",
        printable(target)
    )];
    let mean = human::optional(activity.mean_active_sessions, |mean| {
        format!("Mean active sessions: {mean:.2}. ")
    });
    lines.push(mean + &activity.coverage());
    lines.extend(
        activity
            .statement
            .iter()
            .map(|text| format!("Only {}", printable(text))),
    );
    if let Some(earlier) = &activity.compared {
        let (since, until) = (utc(earlier.since), utc(earlier.until));
        lines.push(format!(
            "Before is {since} to {until}. {}",
            earlier.coverage()
        ));
    }
    if activity.mean_active_sessions.is_some() {
        for part in [chart(activity), table(activity)] {
            lines.push(String::new());
            lines.extend(part);
        }
    }
    lines.push(format!("\n{FAINT}{}{FAINT:#}\n", activity.kept()));
    lines.join("\n")
}

fn mean(points: &[Point]) -> Option<f64> {
    let observed_seconds: f64 = points.iter().map(|point| point.observed_seconds).sum();
    let session_seconds = (points.iter())
        .filter_map(|point| Some(point.mean_active_sessions? * point.observed_seconds));
    (observed_seconds > 0.0).then(|| session_seconds.sum::<f64>() / observed_seconds)
}

fn chart(activity: &Activity) -> Vec<String> {
    let points_per_column = activity.series.len().div_ceil(CHART_COLUMNS).max(1);
    let columns: Vec<_> = activity
        .series
        .chunks(points_per_column)
        .map(mean)
        .collect();
    let top = columns
        .iter()
        .flatten()
        .fold(1.0, |top: f64, mean| top.max(*mean));
    let line = |row: usize| {
        let cell = |mean: &Option<f64>| match mean {
            Some(mean) => {
                let eighths = (mean / top * (8 * CHART_ROWS) as f64).ceil() as usize;
                EIGHTHS[eighths.saturating_sub(8 * row).min(8)]
            }
            None if row == 0 => GAP,
            None => ' ',
        };
        let label = match row {
            0 => "0".to_owned(),
            _ if row + 1 == CHART_ROWS => format!("{top:.1}"),
            _ => String::new(),
        };
        format!(
            "{label:>7} │{}",
            String::from_iter(columns.iter().map(cell)).trim_end()
        )
    };
    let mut lines: Vec<String> = (0..CHART_ROWS).rev().map(line).collect();
    lines.push(format!("{:>7} └{}", "", "─".repeat(columns.len())));
    lines.push(format!(
        "{:>9}{FAINT}From {}, {} a column{}{FAINT:#}",
        "",
        utc(activity
            .series
            .first()
            .map_or(activity.since, |point| point.at)),
        human::duration((activity.step_seconds * points_per_column as u64) as f64),
        if columns.contains(&None) {
            format!("; {GAP} was not observed")
        } else {
            String::new()
        },
    ));
    lines
}

fn table(activity: &Activity) -> Vec<String> {
    if activity.groups.is_empty() {
        return vec!["No such session was seen.".to_owned()];
    }
    let before =
        |text: &str| human::optional(activity.compared.as_ref(), |_| format!(" {text:>8}"));
    let head = format!(
        "Share     Mean{}  Session-seconds  Samples  ",
        before("Before")
    );
    let row = |group: &Group| {
        let earlier = activity
            .compared
            .as_ref()
            .and_then(|earlier| earlier.mean_of(&group.key));
        let label = match group.statement.iter().flatten().next() {
            Some(text) => format!(
                "{}\n{:>7}{}",
                group.key,
                "",
                human::shortened(&printable(text), WIDTH - 8)
            ),
            None => printable(&group.key),
        };
        format!(
            "{:>5} {:>8.2}{} {:>16.0} {:>8}  {label}",
            activity.share(group),
            group.mean_active_sessions,
            before(&earlier.map_or("?".to_owned(), |mean| format!("{mean:.2}"))),
            group.session_seconds,
            group.samples,
        )
    };
    let title = match activity.by {
        Dimension::RootBlocker => "Stuck behind".to_owned(),
        by => human::capitalized(by.into()),
    };
    let mut lines = vec![format!("{STRONG}{head}{title}{STRONG:#}")];
    lines.extend(activity.groups.iter().take(MAX_GROUPS).map(row));
    if let Some(more @ 1..) = activity.groups.len().checked_sub(MAX_GROUPS) {
        lines.push(format!("And {more} more, which --json lists."));
    }
    lines
}
