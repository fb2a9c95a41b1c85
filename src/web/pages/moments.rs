//! An incident's tree at one of its recorded moments, which `?at=` chooses.

use std::time::{Duration, SystemTime};

use maud::{Markup, html};

use super::links::Links;
use super::{tree, words};
use crate::human;
use crate::incident::{self, Recording, Snapshot};

const DAY: Duration = Duration::from_secs(86_400);

/// A time of day, as the page prints it, is the one nearest to the incident's opening.
pub(super) fn parse(text: &str, opened: SystemTime) -> Option<SystemTime> {
    let on_the_day_of = |day: SystemTime| {
        let date = words::date_and_clock(day);
        incident::parse_time(&format!("{} {text}", date.split(' ').next()?)).ok()
    };

    let days = [
        opened.checked_sub(DAY),
        Some(opened),
        opened.checked_add(DAY),
    ];
    let distance = |at: &SystemTime| {
        at.duration_since(opened)
            .unwrap_or_else(|earlier| earlier.duration())
    };
    let times = days.into_iter().flatten().filter_map(on_the_day_of);
    times
        .min_by_key(distance)
        .or_else(|| incident::parse_time(text).ok())
}

/// That very moment, or one in the same second, or the nearest before it, or else the first.
pub(super) fn choose(
    Recording { incident, timeline }: &Recording,
    asked: Option<SystemTime>,
) -> Option<&Snapshot> {
    let Some(asked) = asked else {
        return timeline.snapshot_at(incident.worst_at);
    };
    let all = || timeline.snapshots.iter().map(AsRef::<Snapshot>::as_ref);
    (all().find(|one| one.at == asked))
        .or_else(|| all().find(|one| is_same_second(one.at, asked)))
        .or_else(|| timeline.snapshot_at(asked))
        .or_else(|| all().next())
}

fn is_same_second(one: SystemTime, other: SystemTime) -> bool {
    words::date_and_clock(one) == words::date_and_clock(other)
}

pub(super) fn replay(
    Recording { incident, timeline }: &Recording,
    asked: Option<SystemTime>,
    shown: Option<&Snapshot>,
    links: &Links,
) -> Markup {
    html! {
        h2 { "Who blocked whom" @if let Some(shown) = shown { " " span.aside { "at " (words::clock(shown.at)) " UTC" } } }
        @if let Some((asked, shown)) = asked.zip(shown).filter(|(asked, shown)| !is_same_second(*asked, shown.at)) {
            p.notice {
                "No tree is kept for " (words::date_and_clock(asked)) " UTC. This is the "
                @if shown.at < asked { "latest before it" } @else { "first after it" }
                ", of " (words::clock(shown.at)) " UTC."
            }
        }
        nav.moments aria-label="Recorded moments" {
            @for snapshot in &timeline.snapshots {
                @let at = humantime::format_rfc3339(snapshot.at).to_string();
                a.button data-key=(at) href={ (links.incident(incident.id())) "?at=" (at) "#waiters" }
                    aria-current=[shown.is_some_and(|shown| shown.at == snapshot.at).then_some("time")] {
                    (words::clock(snapshot.at))
                }
            }
        }
        @if let Some(shown) = shown {
            (tree::picture(&shown.locks))
            @if shown.sessions_left_out > 0 {
                p.aside { "The recording leaves out " (human::count(shown.sessions_left_out, "more session")) "." }
            }
        } @else {
            p.empty { "No tree was recorded by then." }
        }
    }
}
