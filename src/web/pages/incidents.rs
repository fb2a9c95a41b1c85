//! `/incidents`: what has been recorded, the newest first. Alerts link here.

use std::sync::Arc;

use axum::extract::{RawQuery, State};
use axum::response::{IntoResponse, Response};
use maud::{Markup, html};
use strum::IntoEnumIterator;

use super::frame::Page;
use super::links::Links;
use super::{Site, finding, incident, words};
use crate::human;
use crate::incident::{Filter, Incident, Parameters, parse_time, parse_until};
use crate::report::{Finding, Kind, Level};
use crate::web::api::ApiError;
use crate::web::incidents::find;

pub(super) async fn page(State(site): State<Arc<Site>>, RawQuery(query): RawQuery) -> Response {
    let (links, parameters) = (&site.links, Parameters::new(query.as_deref()));
    let (filter, found) = match find(&site.fleet, &parameters).await {
        Ok(found) => found,
        Err(ApiError(status, why)) => {
            let main = html! {
                div.heading { h1 { "Incidents" } }
                p.notice role="alert" { "Nothing can be listed. " strong { (why) } }
                (form(&site, &parameters))
            };
            return (
                status,
                Page {
                    title: "Incidents",
                    is_live: false,
                    main,
                }
                .respond(links),
            )
                .into_response();
        }
    };
    let main = html! {
        div.heading {
            h1 { "Incidents" }
            @if let Some(name) = filter.target.as_ref().filter(|name| site.fleet.has_target(name)) {
                a.last href=(links.target(name)) { (name) " now" }
            }
        }
        @if filter.before.is_none() && filter.until.is_none() { (answer(&site, &filter, &found.incidents)) }
        (form(&site, &parameters))
        @if found.incidents.is_empty() {
            p.empty { "No recorded incident matches. Findings are recorded from the level of warning up." }
        } @else {
            table.list.incidents {
                thead { tr {
                    th { "Level" } th { "Incident" } th { "At its worst" } th { "Opened (UTC)" } th.number { "Lasted" } th { "State" }
                } }
                tbody { @for each in &found.incidents { (row(each, links)) } }
            }
        }
        p.pager {
            @if filter.before.is_some() {
                a href=(links.incidents(&Filter { before: None, ..filter.clone() })) { "Newest" }
            }
            @if found.next.is_some() {
                a rel="next" href=(links.incidents(&Filter { before: found.next.clone(), ..filter.clone() })) { "Older" }
            }
        }
    };
    Page {
        title: "Incidents",
        is_live: true,
        main,
    }
    .respond(links)
}

/// For one who follows an alert: its finding as it is now, or else as it last was.
fn answer(site: &Site, filter: &Filter, incidents: &[Incident]) -> Markup {
    let (links, reports) = (&site.links, site.fleet.reports());
    let is_meant = |finding: &&Finding| {
        filter
            .target
            .as_ref()
            .is_none_or(|target| *target == finding.target)
            && filter
                .kind
                .map_or(finding.level > Level::Info, |kind| kind == finding.kind)
    };
    let live = reports
        .iter()
        .flat_map(|report| &report.findings)
        .filter(is_meant);
    html! {
        @if let Some(live) = live.min_by_key(|finding| finding.worst_first()) {
            (finding::card(live, html! { "now, on " a href=(links.target(&live.target)) { (live.target) } }, links))
        } @else if let Some(latest) = incidents.first().filter(|_| filter.kind.is_some()) {
            (finding::card(&latest.worst, html! {
                (incident::state(latest)) " "
                a href=(links.incident(latest.id())) { "the latest" }
                " at its worst, " (words::date_and_clock(latest.worst_at)) " UTC"
            }, links))
        }
    }
}

fn form(site: &Site, given: &Parameters) -> Markup {
    let time = |name, parse: fn(&str) -> Result<_, _>| {
        Some(words::date_and_clock(parse(given.get(name)?).ok()?).replace(' ', "T"))
    };
    html! {
        form.filter action=(site.links.to("/incidents")) {
            // Not a menu: the store also holds targets that are no longer configured.
            label { "Target" input name="target" list="names" value=[given.get("target")] placeholder="any"; }
            datalist #names { @for name in site.fleet.names() { option value=(name) {} } }
            label {
                "Kind"
                select name="kind" {
                    option value="" { "any" }
                    @for kind in Kind::iter() {
                        option value=(kind.to_string()) selected[given.get("kind") == Some(kind.into())] { (words::kind(kind)) }
                    }
                }
            }
            label { "From (UTC)" input type="datetime-local" step="1" name="since" value=[time("since", parse_time)]; }
            label { "To (UTC)" input type="datetime-local" step="1" name="until" value=[time("until", parse_until)]; }
            label.switch { input type="checkbox" name="open" value="true" checked[matches!(given.get("open"), Some("true" | "on" | "1"))]; "Only open" }
            @if let Some(limit) = given.get("limit") { input type="hidden" name="limit" value=(limit); }
            button { "Filter" }
        }
    }
}

fn row(incident: &Incident, links: &Links) -> Markup {
    let worst = &incident.worst;
    html! {
        tr data-key=(incident.id()) {
            td { (finding::badge(worst.level)) }
            th scope="row" {
                a href=(links.incident(incident.id())) { (words::kind(worst.kind)) }
                span.aside { (worst.target) }
            }
            td.prose {
                (worst.summary)
                @if incident.objects.len() > 1 { " " span.aside { "On " (incident.objects.len()) " objects in all." } }
            }
            td.time { (words::date_and_clock(incident.opened)) }
            @match incident.occurrences {
                Some(count) => td.number { (human::count(count, "time")) },
                None => td.number data-label="Lasted" { (human::duration(incident.seconds())) },
            }
            td { (incident::state(incident)) }
        }
    }
}
