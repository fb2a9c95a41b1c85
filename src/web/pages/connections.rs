//! Who holds a target's connections, and whether the declared pools fit.

use maud::{Markup, html};

use super::{finding, words};
use crate::human;
use crate::report::{ApplicationConnections, Budget, Report};
use crate::sample::{Collector, Sample};

const MAX_APPLICATIONS: usize = 20;

/// `23 of 97`.
pub(super) fn slots(sample: Option<&Sample>) -> String {
    let used = words::or_unknown(sample.and_then(|sample| sample.connections_used));
    match sample.and_then(|sample| sample.connections_limit) {
        Some(limit) => format!("{used} of {limit}"),
        None => used,
    }
}

pub(super) fn section(report: &Report) -> Markup {
    let (sample, connections) = (report.sample.as_deref().ok(), &report.measures.connections);
    html! {
        section #connections {
            h2 { "Connections " span.aside { (slots(sample)) } }
            @if !connections.applications.is_empty() {
                (applications(&connections.applications, sample.and_then(|sample| sample.connections_used)))
            } @else if sample.is_some_and(|sample| sample.coverage.sees(Collector::Sessions)) {
                p.empty { "No application is connected." }
            } @else {
                p.empty { "Sessions cannot be seen." }
            }
        }
        @if let Some(budget) = &connections.budget { (self::budget(budget, &report.target.name)) }
    }
}

fn applications(applications: &[ApplicationConnections], used: Option<u64>) -> Markup {
    let listed = applications
        .iter()
        .take(MAX_APPLICATIONS)
        .map(|each| each.total)
        .fold(0, u64::saturating_add);
    let unlisted = used.unwrap_or(0).saturating_sub(listed);
    let smaller = applications.len().saturating_sub(MAX_APPLICATIONS);
    let max = applications.iter().fold(1, |max, one| one.total.max(max));
    html! {
        table.list {
            thead { tr {
                th { "Application" } th { "Share" } th.number { "Total" }
                @for (state, _) in states(&ApplicationConnections::default()) {
                    th.number { span.key data-state=(state) { (words::name(state)) } }
                }
            } }
            tbody {
                @for each in applications.iter().take(MAX_APPLICATIONS) {
                    tr {
                        th scope="row" {
                            @if each.application.is_empty() { "no name" } @else { (each.application) }
                            span.aside { "user " (each.user) }
                        }
                        td.prose { (bar(&states(each), max)) }
                        td.number data-label="Total" { strong { (each.total) } }
                        @for (state, count) in states(each) {
                            td.number.zero[count == 0] data-label=(words::name(state)) { (count) }
                        }
                    }
                }
                @if unlisted > 0 {
                    tr {
                        th scope="row" {
                            "Others"
                            span.aside { @if smaller > 0 { (human::count(smaller, "smaller application")) ", " } "dbtriage's and the server's own" }
                        }
                        td {}
                        td.number data-label="Total" { strong { (unlisted) } }
                        td colspan="4" {}
                    }
                }
            }
        }
    }
}

fn states(of: &ApplicationConnections) -> [(&'static str, u64); 4] {
    [
        ("active", of.active),
        ("waiting", of.waiting),
        ("idle_in_transaction", of.idle_in_transaction),
        ("idle", of.idle),
    ]
}

fn bar(parts: &[(&str, u64)], full: u64) -> Markup {
    let starts = parts.iter().scan(0, |end: &mut u64, (_, count)| {
        Some(std::mem::replace(end, end.saturating_add(*count)))
    });
    html! {
        svg.bar viewBox={ "0 0 " (full) " 1" } preserveAspectRatio="none" aria-hidden="true" {
            @for ((state, count), start) in parts.iter().zip(starts) {
                rect data-state=(state) x=(start) width=(count) height="1" {}
            }
        }
    }
}

fn budget(budget: &Budget, target: &str) -> Markup {
    let (tone, verdict) = if !budget.fits_without_surge() {
        ("warning", "does not fit")
    } else if !budget.fits() {
        ("warning", "does not fit in a deploy")
    } else if !budget.unseen_poolers.is_empty() {
        ("info", "incomplete")
    } else {
        ("fine", "fits")
    };
    html! {
        section #budget {
            h2 { "Connection budget " span.badge data-tone=(tone) { (verdict) } }
            p {
                "The pools may open " (budget.demand) ". With " (budget.reserve) " in reserve that makes "
                strong { (budget.total) " of " (budget.usable) } " usable slots."
                @if !budget.unseen_poolers.is_empty() {
                    " Left out, since they do not answer: " (budget.unseen_poolers.join(", ")) "."
                }
            }
            table.list {
                thead { tr {
                    th { "Pool" } th { "Instances × size × surge" }
                    th.number { "May open" } th.number { "Open now" } th.number { "Its share" } th.number { "Size that fits" }
                } }
                tbody {
                    @for pool in &budget.pools {
                        tr {
                            th scope="row" { (pool.name) }
                            td { @if pool.unlimited { "unlimited" } @else { (pool.instances) " × " (pool.size) " × " (pool.surge) } }
                            td.number data-label="May open" { strong { (pool.demand) } }
                            td.number data-label="Open now" { (words::or_unknown(pool.used)) }
                            td.number data-label="Its share" { (pool.share) }
                            td.number data-label="Size that fits" { (pool.fitting_size) }
                        }
                    }
                }
            }
            @if !budget.enforcement.is_empty() {
                details { summary { "Enforce these shares" } (finding::actions(&budget.enforcement, target)) }
            }
        }
    }
}
