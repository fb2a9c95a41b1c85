//! `/incidents/ID`: one incident, as it was at its worst and as it is now.

use std::sync::Arc;
use std::time::SystemTime;

use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::response::Response;
use maud::{Markup, html};
use serde::Deserialize;
use strum::IntoEnumIterator;

use super::chart::{Chart, Line};
use super::frame::{self, Page};
use super::links::Links;
use super::{Site, activity, evidence, finding, moments, words};
use crate::human;
use crate::incident::{
    Change, Event, Incident, Outcome, Point, RESUMES_WITHIN, Recording, Snapshot, Timeline, Waiters,
};
use crate::poll::Points;
use crate::sample::Layer;

#[derive(Deserialize)]
pub(super) struct Moment {
    at: Option<String>,
}

pub(super) async fn page(
    State(site): State<Arc<Site>>,
    Path(id): Path<String>,
    Query(moment): Query<Moment>,
) -> Response {
    let links = &site.links;
    let typed = moment
        .at
        .as_deref()
        .map(str::trim)
        .filter(|text| !text.is_empty());
    if typed.is_some_and(|text| moments::parse(text, SystemTime::now()).is_none()) {
        let why = "`at` must be a time in UTC, such as 2026-03-14T02:15:09Z or 02:15:09.";
        return frame::problem(links, StatusCode::BAD_REQUEST, why);
    }
    let recording = match site.fleet.recording(&id).await {
        Ok(Some(recording)) => recording,
        Ok(None) => {
            let why = "No incident has that id. It may have passed its retention.";
            return frame::problem(links, StatusCode::NOT_FOUND, why);
        }
        Err(error) => {
            let why = format!("The incidents cannot be read: {error}");
            return frame::problem(links, StatusCode::SERVICE_UNAVAILABLE, &why);
        }
    };
    let Recording { incident, timeline } = &recording;
    let (worst, asked) = (
        &incident.worst,
        typed.and_then(|text| moments::parse(text, incident.opened)),
    );
    let snapshot = moments::choose(&recording, asked);
    let ran = activity::what_ran(&site, &worst.target, incident.span()).await;
    let main = html! {
        div.heading {
            h1 { "Incident on " (worst.target) }
            (state(incident))
            @if site.fleet.has_target(&worst.target) { a href=(links.target(&worst.target)) { "See it now" } }
            a.last.button href=(links.post_mortem(&id)) download { "Download the post-mortem" }
        }
        (facts(incident))
        @if incident.outcome == Some(Outcome::LostContact) {
            p.notice { "Contact was lost while this was open, so how it ended is not known." }
        }
        (cards(incident, links))
        @if let Some(objects) = incident.all_objects() {
            details #objects { summary { "Its root held others up on " (incident.objects.len()) " objects" } p { (objects) } }
        }
        @if incident.occurrences.is_none() {
            section #waiters { h2 { "Over time " span.aside { "shaded while the incident was open" } } (charts(&recording, snapshot)) }
        }
        (ran)
        div.columns {
            @if !timeline.snapshots.is_empty() { section #tree { (moments::replay(&recording, asked, snapshot, links)) } }
            section #timeline {
                h2 { "Timeline" }
                ol.events { @for each in &timeline.events { (event(each)) } }
                @if timeline.events_left_out > 0 { p.aside { "Left out from the middle: " (human::count(timeline.events_left_out, "event")) "." } }
                h2 { "Prevention" }
                p { (crate::diagnosis::of_kind(worst.kind).prevention) }
            }
        }
    };
    let may_come_back =
        |closed| words::seconds_between(closed, SystemTime::now()) < RESUMES_WITHIN.as_secs_f64();
    Page {
        title: &format!("{}: {}", words::title(worst), incident.state()),
        is_live: incident.closed.is_none_or(may_come_back),
        main,
    }
    .respond(links)
}

fn facts(incident: &Incident) -> Markup {
    let fact = |name, value: String| html! { div { dt { (name) } dd { (value) } } };
    let time = |time| format!("{} UTC", words::date_and_clock(time));
    html! {
        dl.facts {
            @if let Some(count) = incident.occurrences {
                (fact("Happened", human::count(count, "time")))
                (fact("First", time(incident.opened)))
                @if count > 1 { (fact("Latest", time(incident.last_seen))) }
            } @else {
                (fact("Opened", time(incident.opened)))
                (fact(if incident.closed.is_some() { "Lasted" } else { "Open for" }, human::duration(incident.seconds())))
            }
            @if let Some(peak) = incident.peak_waiters.filter(|peak| *peak > 0) { (fact("Most waiters", peak.to_string())) }
            @if incident.episodes > 1 { (fact("Episodes", incident.episodes.to_string())) }
        }
    }
}

fn cards(incident: &Incident, links: &Links) -> Markup {
    let worst = &incident.worst;
    let then = html! { "at its worst, " (words::clock(incident.worst_at)) " UTC" };
    html! {
        @if incident.occurrences.is_some() {
            article.finding data-tone=(worst.level.to_string()) {
                header { (finding::badge(worst.level)) h2 { (words::title(worst)) } }
                p.summary { (worst.summary) }
                p { (worst.remedy) }
                (evidence::all(worst))
            }
        } @else if let Some(now) = incident.now.as_ref().filter(|now| !now.has_culprit_of(worst)) {
            (finding::card(now, html! { strong { "now" } ", with another culprit" }, links))
            (finding::card(worst, html! { strong { "then" } ", " (then) }, links))
        } @else {
            (finding::card(worst, then, links))
        }
    }
}

fn event(event: &Event) -> Markup {
    html! {
        li {
            span.aside { (words::clock(event.at)) } " " strong { (human::capitalized(&event.change.to_string())) }
            @if let Some(summary) = event.summary.as_ref().filter(|_| event.parties.is_empty()) { p { (summary) } }
            @for party in &event.parties {
                div.party {
                    p { strong { (party.who()) } " " (party.name()) " " (event.fate(party)) "." }
                    @if let Some(text) = &party.statement { (finding::statement("Ran", text)) }
                }
            }
        }
    }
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
    let counts = |count: &dyn Fn(Waiters) -> Option<u32>| {
        points(timeline, |point| count(point.waiters).map(f64::from))
    };
    let others = [
        ("Waiting clients", counts(&|waiters| waiters.pooler)),
        ("Waiting commits", counts(&|waiters| waiters.commit)),
    ];
    let has_any = |points: &Points| points.iter().any(|(_, count)| *count > Some(0.0));
    let has_lock_waiters =
        Layer::iter().any(|layer| has_any(&counts(&|waiters| waiters.of(layer))));
    let connections = Line::plain(points(timeline, |point| {
        Some(point.connections_used? as f64)
    }));
    html! {
        @for (title, points) in others.into_iter().filter(|(_, points)| has_any(points)) { (chart(title, vec![Line::plain(points)])) }
        @if has_lock_waiters { (chart("Lock waiters", Line::of_layers(|layer| counts(&|waiters| waiters.of(layer))))) }
        (chart("Connections on the target", vec![connections]))
    }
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
