//! `/`: every target, the worst first.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::SystemTime;

use axum::extract::{Query, State};
use axum::response::Response;
use maud::{Markup, html};
use serde::Deserialize;

use super::frame::Page;
use super::links::Links;
use super::target_status::TargetStatus;
use super::{Site, connections, finding, replication, target, words};
use crate::human;
use crate::report::{Finding, Level, Report};

#[derive(Deserialize)]
pub(super) struct Search {
    #[serde(default)]
    q: String,
}

struct Row<'a> {
    name: &'a str,
    report: Option<Arc<Report>>,
    status: TargetStatus,
}

impl Row<'_> {
    fn findings(&self) -> &[Finding] {
        self.report.as_ref().map_or(&[], |report| &report.findings)
    }

    /// The worst finding, if it is a warning or worse and still true.
    fn trouble(&self) -> Option<&Finding> {
        let worst = self.findings().first()?;
        (worst.level > Level::Info && self.status != TargetStatus::Stale).then_some(worst)
    }

    fn waiters(&self) -> Option<u64> {
        let measures = &self.report.as_ref()?.measures;
        let for_locks = measures.layers.values().map(|layer| layer.waiters as u64);
        let is_pooler = self.report.as_ref()?.sample.as_ref().ok()?.pooler.is_some();
        let pools = measures.connections.pooler_pools.values();
        let in_pools = is_pooler.then(|| {
            pools
                .map(|pool| pool.clients_waiting)
                .fold(0, u64::saturating_add)
        });
        for_locks.chain(in_pools).reduce(u64::saturating_add)
    }

    fn matches(&self, lower_case: &str) -> bool {
        let traits = self
            .report
            .iter()
            .flat_map(|report| target::traits(&report.target));
        let wanted = lower_case.replace(" = ", "=").replace('"', "");
        (traits.chain([self.name.to_owned()])).any(|text| text.to_lowercase().contains(&wanted))
    }
}

pub(super) async fn page(State(site): State<Arc<Site>>, Query(search): Query<Search>) -> Response {
    let (links, now, wanted) = (
        &site.links,
        SystemTime::now(),
        search.q.trim().to_lowercase(),
    );
    let names = site.fleet.names();
    let rows = names.iter().map(|name| {
        let report = site.fleet.report(name);
        Row {
            name,
            status: TargetStatus::of(report.as_deref(), now),
            report,
        }
    });
    let mut rows: Vec<Row<'_>> = rows.filter(|row| row.matches(&wanted)).collect();
    rows.sort_by_key(|row| (row.status, Reverse(row.waiters().unwrap_or(0))));
    let mut tally: BTreeMap<TargetStatus, usize> = BTreeMap::new();
    for row in &rows {
        *tally.entry(row.status).or_default() += 1;
    }
    let counts: Vec<String> = tally
        .iter()
        .map(|(status, count)| format!("{count} {status}"))
        .collect();
    let counts = if counts.is_empty() {
        "No match".to_owned()
    } else {
        counts.join(", ")
    };

    let troubles = rows
        .iter()
        .filter_map(|row| Some((row.status, row.trouble()?)));
    let main = html! {
        div.heading {
            h1 { "Targets" }
            span.aside { (counts) }
            form role="search" action=(links.to("/")) {
                input type="search" name="q" value=(search.q) placeholder="Name, cluster or label" aria-label="Name, cluster or label";
                button { "Find" }
            }
        }
        @if let Some((_, worst)) = troubles.min_by_key(|(status, finding)| (*status, finding.worst_first())) {
            (finding::card(worst, html! { "on " a href=(links.target(&worst.target)) { (worst.target) } }, links))
        }
        @if rows.is_empty() {
            p.empty { "No target's name, cluster or labels hold that text." }
        } @else {
            table.list.targets {
                thead { tr { th { "State" } th { "Target" } th { "What is wrong" } th.number { "Waiters" } th.number { "Connections" } th.number { "Active sessions" } } }
                tbody { @for each in &rows { (row(each, now, links)) } }
            }
            (replication::section(&site, rows.iter().filter(|row| row.status != TargetStatus::Stale).filter_map(|row| row.report.as_deref())))
        }
    };
    Page {
        title: &counts,
        is_live: true,
        main,
    }
    .respond(links)
}

fn row(row: &Row<'_>, now: SystemTime, links: &Links) -> Markup {
    let report = row.report.as_deref();
    let sample = report
        .filter(|_| row.status != TargetStatus::Stale)
        .and_then(|report| report.sample.as_ref().ok());
    let notes = row
        .findings()
        .iter()
        .filter(|finding| finding.level == Level::Info)
        .count();
    let more = [
        (
            row.findings().len().saturating_sub(notes + 1),
            "more finding",
        ),
        (notes, "note"),
    ];
    let more = Vec::from_iter(
        more.iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, what)| human::count(*count, what)),
    );
    html! {
        tr data-key=(row.name) {
            td { (row.status) }
            th scope="row" {
                a href=(links.target(row.name)) { (row.name) }
                @if let Some(report) = report { span.aside { (target::server(report)) } (target::tags(&report.target)) }
            }
            td.prose {
                @if let Some(worst) = row.trouble() {
                    (worst.summary)
                    @if !more.is_empty() { " " span.aside { "And " (more.join(" and ")) "." } }
                } @else if let Some(report) = report.filter(|_| row.status == TargetStatus::Stale) {
                    (target::staleness(report, now))
                } @else if !row.findings().is_empty() {
                    span.aside { (human::count(row.findings().len(), "note")) }
                }
            }
            td.number data-label="Waiters" { (words::or_unknown(sample.and(row.waiters()))) }
            td.number data-label="Connections" { (connections::slots(sample.map(Arc::as_ref))) }
            td.number {
                @if let Some(mean) = sample.and(report).and_then(|report| report.measures.connections.mean_active_sessions) { (format!("{mean:.1} ")) }
                a.activity href=(links.activity(row.name)) { "Activity" }
            }
        }
    }
}
