//! `/incidents/ID`: one incident, with its tree at any recorded moment.

use std::sync::Arc;
use std::time::SystemTime;

use axum::extract::rejection::QueryRejection;
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::response::Response;
use maud::{Markup, html};
use serde::Deserialize;

use super::chart::{Chart, Line};
use super::frame::{self, Page};
use super::links::Links;
use super::{Site, finding, tree, words};
use crate::human;
use crate::incident::{Change, Incident, Outcome, Point, Recording, Snapshot, Timeline};
use crate::poll::Points;
use crate::store::StoreError;

#[derive(Deserialize)]
pub(super) struct Moment {
    #[serde(default, with = "humantime_serde")]
    at: Option<SystemTime>,
}

pub(super) async fn page(
    State(site): State<Arc<Site>>,
    Path(id): Path<String>,
    moment: Result<Query<Moment>, QueryRejection>,
) -> Response {
    let links = &site.links;
    let Ok(Query(moment)) = moment else {
        let why = "`at` must be a time such as 2026-03-14T02:15:09Z.";
        return frame::problem(links, StatusCode::BAD_REQUEST, why);
    };
    let recording = match site.fleet.recording(&id).await {
        Ok(Some(recording)) => recording,
        Ok(None) => {
            let why = "No incident has that id. It may have passed its retention.";
            return frame::problem(links, StatusCode::NOT_FOUND, why);
        }
        Err(error) => return unreadable(links, &error),
    };
    let Recording { incident, timeline } = &recording;
    let worst = &incident.worst;
    let snapshot = timeline.snapshot_at(moment.at.unwrap_or(incident.worst_at));
    let main = html! {
        div.heading {
            h1 { "Incident on " (worst.target) }
            (state(incident))
            @if site.fleet.has_target(&worst.target) { a href=(links.target(&worst.target)) { "See it now" } }
            a.last.button href=(links.post_mortem(&id)) download { "Download the post-mortem" }
        }
        dl.facts {
            div { dt { "Opened" } dd { (words::date_and_clock(incident.opened)) " UTC" } }
            div { dt { "Lasted" } dd { (human::duration(incident.seconds())) } }
            div { dt { "Most lock waiters" } dd { (incident.peak_waiters) } }
            @if incident.episodes > 1 { div { dt { "Episodes" } dd { (incident.episodes) } } }
        }
        @if incident.outcome == Some(Outcome::LostContact) {
            p.notice { "Contact was lost while this was open, so how it ended is not known." }
        }
        (finding::card(worst, html! { "at its worst, " (words::clock(incident.worst_at)) " UTC" }, links))
        section #waiters { h2 { "Over time " span.aside { "shaded while the incident was open" } } (charts(&recording, snapshot)) }
        div.columns {
            section #tree { (replay(&recording, snapshot, links)) }
            section #timeline {
                h2 { "Timeline" }
                ol.events {
                    @for event in &timeline.events {
                        li {
                            span.aside { (words::clock(event.at)) } " " strong { (human::capitalized(&event.change.to_string())) }
                            @if let Some(summary) = &event.summary { p { (summary) } }
                        }
                    }
                }
                h2 { "Prevention" }
                p { (crate::diagnosis::of_kind(worst.kind).prevention) }
            }
        }
    };
    Page {
        title: &words::title(worst),
        is_live: incident.closed.is_none(),
        main,
    }
    .respond(links)
}

pub(super) fn unreadable(links: &Links, error: &StoreError) -> Response {
    frame::problem(
        links,
        StatusCode::SERVICE_UNAVAILABLE,
        &format!("The incidents cannot be read: {error}"),
    )
}

pub(super) fn state(incident: &Incident) -> Markup {
    let tone = match incident.outcome {
        None => "critical",
        Some(Outcome::LostContact) => "stale",
        Some(Outcome::Resolved) => "fine",
    };
    html! { span.badge data-tone=(tone) { (incident.state()) } }
}

fn charts(Recording { incident, timeline }: &Recording, snapshot: Option<&Snapshot>) -> Markup {
    let chart = |title, lines| Chart {
        shade: Some((
            incident.opened,
            incident.closed.unwrap_or(incident.last_seen),
        )),
        cursor: snapshot.map(|snapshot| snapshot.at),
        ..Chart::new(title, lines)
    };
    let waiters =
        Line::of_layers(|layer| points(timeline, |point| point.waiters.of(layer).map(f64::from)));
    let connections = Line::plain(points(timeline, |point| {
        Some(point.connections_used? as f64)
    }));
    html! { (chart("Lock waiters", waiters)) (chart("Connections", vec![connections])) }
}

/// With gaps where the server did not answer or the daemon did not run.
fn points(timeline: &Timeline, value: impl Fn(&Point) -> Option<f64>) -> Points {
    let restarts = timeline
        .events
        .iter()
        .filter(|event| matches!(event.change, Change::Resumed));
    let polls = timeline
        .points
        .iter()
        .map(|point| (point.at, value(point).filter(|_| point.up)));
    let mut points: Points = restarts
        .map(|event| (event.at, None))
        .chain(polls)
        .collect();
    points.sort_by_key(|(at, _)| *at);
    points
}

fn replay(
    Recording { incident, timeline }: &Recording,
    shown: Option<&Snapshot>,
    links: &Links,
) -> Markup {
    html! {
        h2 { "Who blocked whom" @if let Some(shown) = shown { " " span.aside { "at " (words::clock(shown.at)) " UTC" } } }
        nav.moments aria-label="Recorded moments" {
            @for snapshot in &timeline.snapshots {
                a.button href={ (links.incident(incident.id())) "?at=" (humantime::format_rfc3339(snapshot.at).to_string()) "#waiters" }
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
