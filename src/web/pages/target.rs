//! `/targets/NAME`: one target, now.

use std::sync::Arc;
use std::time::SystemTime;

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::Response;
use maud::{Markup, html};

use super::chart::{Chart, Line};
use super::frame::{self, Page};
use super::target_status::TargetStatus;
use super::{Site, connections, finding, replication, statements, tree, words};
use crate::config::Target;
use crate::human;
use crate::incident::Filter;
use crate::poll::{Gauge, Trends};
use crate::report::{Finding, Level, Report};
use crate::sample::{Engine, Role};

pub(super) async fn page(State(site): State<Arc<Site>>, Path(name): Path<String>) -> Response {
    if !site.fleet.has_target(&name) {
        let why = "No configured target has that name.";
        return frame::problem(&site.links, StatusCode::NOT_FOUND, why);
    }
    let (report, now) = (site.fleet.report(&name), SystemTime::now());
    let status = TargetStatus::of(report.as_deref(), now);
    let incidents = Filter {
        target: Some(name.clone()),
        ..Filter::default()
    };
    let main = html! {
        div.heading {
            h1 { (name) }
            (status)
            @if let Some(report) = &report { span.aside { (server(report)) } (tags(&report.target)) }
            a.last href=(site.links.activity(&name)) { "Its activity" }
            a href=(site.links.incidents(&incidents)) { "Its incidents" }
        }
        @if let Some(report) = &report {
            @if status == TargetStatus::Stale {
                p.notice role="alert" { strong { "Stale. " } (staleness(report, now)) " What follows may no longer be true." }
            }
            div.stale[status == TargetStatus::Stale] { (sections(&site, report, now)) }
        } @else {
            p.empty { "The first poll is under way." }
        }
    };
    Page {
        title: &format!("{name}: {status}"),
        is_live: true,
        main,
    }
    .respond(&site.links)
}

/// `PostgreSQL 18.1, replica`. Nothing while it is down.
pub(super) fn server(report: &Report) -> String {
    let Ok(sample) = &report.sample else {
        return String::new();
    };
    let product = sample.server.product();
    let role = if sample.server.role == Role::Replica {
        ", replica"
    } else {
        ""
    };
    format!("{product} {}{role}", sample.server.version)
}

/// `cluster=shop`, `team=payments`.
pub(super) fn traits(target: &Target) -> impl Iterator<Item = String> {
    let cluster = target.cluster.iter().map(|name| format!("cluster={name}"));
    cluster.chain(
        target
            .labels
            .iter()
            .map(|(name, value)| format!("{name}={value}")),
    )
}

pub(super) fn tags(target: &Target) -> Markup {
    html! { span.tags { @for text in traits(target) { span { (text) } " " } } }
}

pub(super) fn staleness(report: &Report, now: SystemTime) -> String {
    format!(
        "No poll has ended for {}.",
        human::duration(words::seconds_between(report.polled, now))
    )
}

fn sections(site: &Site, report: &Report, now: SystemTime) -> Markup {
    let (links, trends) = (&site.links, site.fleet.trends(&report.target.name));
    let (troubles, notes): (Vec<&Finding>, Vec<&Finding>) = report
        .findings
        .iter()
        .partition(|finding| finding.level > Level::Info);
    let mut peers = site.fleet.reports();
    peers.retain(|other| {
        report.target.is_peer_of(&other.target)
            && TargetStatus::of(Some(other), now) != TargetStatus::Stale
    });
    let is_pooler = report.target.url.engine == Engine::PgBouncer;
    html! {
        @if let Some((worst, others)) = troubles.split_first() {
            (finding::card(worst, html! { "open for " (human::duration(words::seconds_between(worst.since, now))) }, links))
            @for other in others { (finding::folded(other, links)) }
        } @else {
            p.calm { "No warning is open." }
        }
        div.columns {
            @if report.sample.is_ok() && !is_pooler {
                section #tree { h2 { "Who blocks whom" } (tree::picture(&report.locks)) }
            }
            section #charts { h2 { "The last minutes" } (charts(report, &trends, is_pooler)) }
        }
        (replication::section(site, peers.iter().map(Arc::as_ref).chain([report])))
        @if report.sample.is_ok() {
            (connections::section(report))
            @if !is_pooler { (statements::section(report, &trends)) }
        }
        @if !notes.is_empty() {
            section #notes { h2 { "Notes" } @for note in &notes { (finding::folded(note, links)) } }
        }
    }
}

fn charts(report: &Report, trends: &Trends, is_pooler: bool) -> Markup {
    let of = |title, gauge| Chart::new(title, vec![Line::plain(trends.points(gauge))]);
    let waiters = Chart::new(
        "Lock waiters",
        Line::of_layers(|layer| trends.points(Gauge::Waiters(layer))),
    );
    let longest_wait = Chart {
        spell: human::duration,
        ..of("Longest wait", Gauge::LongestWaitSeconds)
    };
    let limit = (report.sample.as_ref().ok()).and_then(|sample| sample.connections_limit);
    let connections = Chart {
        limit: limit.map(|limit| ("limit", limit as f64)),
        ..of("Connections", Gauge::Connections)
    };
    html! {
        @if is_pooler { (of("Waiting clients", Gauge::PoolerQueue)) } @else { (waiters) (longest_wait) }
        (connections)
    }
}
