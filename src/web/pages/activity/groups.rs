//! The table of groups below the chart, which is also its legend.

use maud::{Markup, html};

use super::{GIST_CHARACTERS, View, chart, words};
use crate::activity::{Activity, Dimension, Group};
use crate::human;

const MAX_ROWS: usize = 25;
const MAX_VANISHED: usize = 5;
const LABEL_CHARACTERS: usize = 240;

/// `4,100`.
pub(super) fn whole(number: f64) -> String {
    let digits = format!("{number:.0}");
    let groups = digits
        .as_bytes()
        .rchunks(3)
        .rev()
        .map(String::from_utf8_lossy);
    groups.collect::<Vec<_>>().join(",")
}

pub(super) fn label(group: &Group, max_characters: usize) -> Markup {
    let text = human::shortened(group.label(), max_characters);
    html! { @if group.statement.is_some() { code { (text) } } @else { (text) } }
}

pub(super) fn section(view: &View<'_>) -> Markup {
    let activity = view.activity;
    let shown = &activity.groups[..activity.groups.len().min(MAX_ROWS)];
    let rest = &activity.groups[shown.len()..];
    let earlier = activity.compared.as_deref();
    let has_vanished = |group: &&Group| activity.mean_of(&group.key) == Some(0.0);
    let vanished = earlier
        .iter()
        .flat_map(|earlier| &earlier.groups)
        .filter(has_vanished)
        .take(MAX_VANISHED);
    let vanished: Vec<Group> = vanished
        .map(|group| Group {
            session_seconds: 0.0,
            mean_active_sessions: 0.0,
            samples: 0,
            ..group.clone()
        })
        .collect();
    html! {
        section #groups {
            @if let Some(text) = activity.statement.as_ref().filter(|text| text.chars().count() > GIST_CHARACTERS) {
                div.statement { code { (text) } }
            }
            @if let (Dimension::RootBlocker, Some(worst)) = (activity.by, shown.first()) {
                p.summary { strong { (worst.key) } " made others wait " (whole(worst.session_seconds)) " session-seconds in this span." }
            }
            @if shown.is_empty() && vanished.is_empty() {
                p.empty { (nothing(view)) }
            } @else {
                table.list {
                    thead { tr {
                        th { (words::name(activity.by.into())) } th.number { "Share" } th.number { "Mean sessions" }
                        @if earlier.is_some() { th.number { "Before" } th.number { "Change" } }
                        th.number { "Session-seconds" } th.number { "Samples" }
                    } }
                    tbody { @for group in shown.iter().chain(&vanished) { (row(view, group, earlier)) } }
                }
            }
            @if !rest.is_empty() {
                p.aside { "And " (rest.len()) " more, with " (whole(rest.iter().map(|group| group.session_seconds).sum())) " session-seconds." }
            }
        }
    }
}

fn nothing(view: &View<'_>) -> &'static str {
    match (view.activity.mean_active_sessions, view.activity.by) {
        (None, _) => "None of this span was observed.",
        _ if !view.request.filters.is_empty() => "No session that meets these filters was seen.",
        (_, Dimension::RootBlocker) => "No session was seen stuck behind another.",
        _ => "No session was seen at work.",
    }
}

fn row(view: &View<'_>, group: &Group, earlier: Option<&Activity>) -> Markup {
    let mean = group.mean_active_sessions;
    html! {
        tr data-key=(group.key) {
            td.prose {
                a.group href=(view.narrowed(&group.key)) data-ink=(chart::ink(view.activity, &group.key)) { (label(group, LABEL_CHARACTERS)) }
            }
            td.number data-label="Share" { @if group.samples > 0 { (view.activity.share(group)) } }
            td.number data-label="Mean sessions" { (format!("{mean:.2}")) }
            @if let Some(before) = earlier.map(|earlier| earlier.mean_of(&group.key)) {
                td.number data-label="Before" { (words::or_unknown(before.map(|before| format!("{before:.2}")))) }
                td.number data-label="Change" { (words::or_unknown(before.map(|before| format!("{:+.2}", mean - before)))) }
            }
            td.number data-label="Session-seconds" { (whole(group.session_seconds)) }
            td.number data-label="Samples" { (whole(group.samples as f64)) }
        }
    }
}
