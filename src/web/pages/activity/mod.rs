//! `/targets/NAME/activity`: what ran, over any span. Every control is a link or a form, so every view has an address.

mod chart;
mod groups;
mod incident;

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use axum::extract::{Path, RawQuery, State};
use axum::response::Response;
use maud::{Markup, html};
use strum::IntoEnumIterator;

pub(super) use self::incident::what_ran;
use super::frame::{self, Page};
use super::links::Links;
use super::{Site, words};
use crate::activity::{Activity, Comparison, Dimension, Request};
use crate::human;
use crate::incident::{Filter, Incident};
use crate::sample::Collector;
use crate::web::api::ApiError;

const SPANS: [&str; 6] = ["15m", "1h", "6h", "24h", "7d", "30d"];
/// A longer span changes too little, and costs too much, to be renewed every few seconds.
const MAX_LIVE_SECONDS: f64 = 3700.0;
const GIST_CHARACTERS: usize = 80;

/// One answer, and the ways from it to others.
struct View<'a> {
    links: &'a Links,
    target: &'a str,
    request: &'a Request,
    activity: &'a Activity,
}

impl View<'_> {
    fn link(&self, request: &Request) -> String {
        format!(
            "{}?{}",
            self.links.activity(self.target),
            request.query_string()
        )
    }

    fn changed(&self, change: impl FnOnce(&mut Request)) -> String {
        let mut request = self.request.clone();
        change(&mut request);
        self.link(&request)
    }

    /// Filters by a group, and groups by what is likeliest to be asked next.
    fn narrowed(&self, key: &str) -> String {
        use Dimension::{Application, Database, Host, Statement, User, Wait};
        self.changed(|request| {
            request.filters.insert(self.activity.by, key.to_owned());
            let mut next = [Statement, Application, Wait, Host, User, Database].into_iter();
            request.by = next
                .find(|one| !request.filters.contains_key(one))
                .unwrap_or(request.by);
        })
    }

    /// The part of the span that can hold anything.
    fn drawn(&self) -> (SystemTime, SystemTime) {
        let Activity {
            series,
            step_seconds,
            since,
            until,
            ..
        } = self.activity;
        match series.first().zip(series.last()) {
            Some((first, last)) => (first.at, last.at + Duration::from_secs(*step_seconds)),
            None => (*since, *until),
        }
    }

    /// With each end moved by so many times the span's length.
    fn moved(&self, since_by: f64, until_by: f64) -> String {
        let (since, until) = (self.activity.since, self.activity.until);
        let moved = |time: SystemTime, by: f64| {
            let distance = Duration::from_secs_f64((self.activity.seconds() * by.abs()).ceil());
            let moved = if by < 0.0 {
                time.checked_sub(distance)
            } else {
                time.checked_add(distance)
            };
            moved.unwrap_or(time)
        };
        let until = moved(until, until_by).min(SystemTime::now());
        self.link(
            &self
                .request
                .clone()
                .between(moved(since, since_by).min(until), until),
        )
    }
}

pub(super) async fn page(
    State(site): State<Arc<Site>>,
    Path(name): Path<String>,
    RawQuery(query): RawQuery,
) -> Response {
    let links = &site.links;
    let (request, activity) = match crate::web::activity::answer(&site.fleet, &name, query).await {
        Ok(answered) => answered,
        Err(ApiError(status, why)) => {
            return frame::problem(links, status, &format!("{}.", human::capitalized(&why)));
        }
    };
    let view = View {
        links,
        target: &name,
        request: &request,
        activity: &activity,
    };
    let during = Filter {
        target: Some(name.clone()),
        since: Some(activity.since),
        until: Some(activity.until),
        ..Filter::default()
    };
    let incidents = site.fleet.incidents(&during).await;
    let marked = incidents.as_ref().map_or(&[][..], |page| &page.incidents);
    let target = site
        .fleet
        .report(&name)
        .map(|report| Arc::clone(&report.target));
    let disabled = [Collector::Activity, Collector::Store].into_iter();
    let mut disabled =
        disabled.filter(|one| target.as_ref().is_some_and(|target| !target.collects(*one)));
    let main = html! {
        (assets(links))
        div.heading {
            h1 { "Activity on " (name) }
            span.aside { (words::date_and_clock(activity.since)) " to " (words::date_and_clock(activity.until)) " UTC" }
            @if site.fleet.has_target(&name) { a.last href=(links.target(&name)) { "See it now" } }
        }
        @if let Some(collector) = disabled.next() {
            p.notice { "Nothing is being recorded: " code { (<&str>::from(collector)) } " is in this target's " code { "disable_collectors" } "." }
        } @else if let Some(Err(gap)) = site.fleet.activity.health() {
            p.notice { "Nothing is being recorded: " (gap.reason) ". " (gap.remedy) }
        }
        (controls(&view))
        (filters(&view))
        (chart::figure(&view, target.and_then(|target| target.cores), marked))
        (groups::section(&view))
        @match &incidents {
            Ok(page) if page.incidents.is_empty() => {}
            Ok(page) => { (incident_list(&page.incidents, page.next.as_ref().map(|_| links.incidents(&during)), links)) }
            Err(error) => { p.notice { "Incidents cannot be marked: " (error.to_string()) } }
        }
        p.aside.kept { (activity.kept()) " A poll finds what runs at that instant, so these are estimates of time, not counts of calls." }
    };
    Page {
        title: &format!("Activity on {name}"),
        is_live: request.is_open_ended() && activity.seconds() < MAX_LIVE_SECONDS,
        main,
    }
    .respond(links)
}

fn assets(links: &Links) -> Markup {
    html! {
        link rel="stylesheet" href=(links.to("/assets/activity.css"));
        script type="module" src=(links.to("/assets/activity.js")) {}
    }
}

fn choice(label: &str, href: &str, is_chosen: bool) -> Markup {
    html! { a.button href=(href) aria-current=[is_chosen.then_some("true")] { (label) } }
}

fn controls(view: &View<'_>) -> Markup {
    let (request, parameters) = (view.request, view.request.parameters());
    let given = |wanted| {
        parameters
            .iter()
            .find(|(name, _)| *name == wanted)
            .map(|(_, value)| value.as_str())
    };
    let age = request
        .is_open_ended()
        .then(|| given("since").unwrap_or("1h"));
    let comparisons = [
        ("Span before", Comparison::Previous),
        ("Last week", Comparison::LastWeek),
    ];
    html! {
        div.controls {
            nav.choices #spans aria-label="Span" {
                span.aside { "Last" }
                @for span in SPANS { (choice(span, &view.link(&request.clone().of_the_last(span)), age == Some(span))) }
            }
            nav.choices #moves aria-label="Move the span" {
                (choice("Earlier", &view.moved(-1.0, -1.0), false))
                (choice("Wider", &view.moved(-1.0, 1.0), false))
                @if !request.is_open_ended() { (choice("Later", &view.moved(1.0, 1.0), false)) }
            }
            nav.choices #comparisons aria-label="Compare" {
                span.aside { "Compare with" }
                @for (label, comparison) in comparisons {
                    @let is_chosen = request.compare == Some(comparison);
                    (choice(label, &view.changed(|request| request.compare = (!is_chosen).then_some(comparison)), is_chosen))
                }
            }
            nav.choices #dimensions aria-label="Stack by" {
                span.aside { "By" }
                @for by in Dimension::iter() { (choice(&words::name(by.into()), &view.changed(|request| request.by = by), by == request.by)) }
            }
            form.choices action=(view.links.activity(view.target)) {
                @for (name, label, example) in [("since", "Since", "2026-03-14 03:05"), ("until", "Until", "now")] {
                    label.aside { (label) " " input name=(name) value=[given(name)] placeholder=(example); }
                }
                @for (name, value) in parameters.iter().filter(|(name, _)| !["since", "until"].contains(name)) {
                    input type="hidden" name=(name) value=(value);
                }
                button { "Show" }
            }
        }
    }
}

fn filters(view: &View<'_>) -> Markup {
    let (request, activity) = (view.request, view.activity);
    html! {
        @if !request.filters.is_empty() {
            nav.choices.controls #filters aria-label="Filters" {
                span.aside { "Only" }
                @for (dimension, key) in &request.filters {
                    @let text = activity.statement.as_ref().filter(|_| *dimension == Dimension::Statement);
                    a.button.chip href=(view.changed(|request| drop(request.filters.remove(dimension)))) title="Remove this filter" {
                        span.aside { (words::name(dimension.into())) } " "
                        code { (human::shortened(text.unwrap_or(key), GIST_CHARACTERS)) } " ×"
                    }
                }
            }
        }
    }
}

fn incident_list(incidents: &[Incident], more: Option<String>, links: &Links) -> Markup {
    html! {
        section #incidents {
            h2 { "Incidents in this span" }
            ol.events {
                @for incident in incidents {
                    li {
                        span.aside { (words::date_and_clock(incident.opened)) } " "
                        a href=(links.incident(incident.id())) { (words::title(&incident.worst)) } " "
                        span.aside { (human::duration(incident.seconds())) }
                    }
                }
            }
            @if let Some(more) = more { p { "Only the latest are marked. " a href=(more) { "See them all" } } }
        }
    }
}
