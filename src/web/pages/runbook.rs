//! `/runbook`: the manual's runbook. Alerts link to its entries.

use std::sync::Arc;

use axum::extract::State;
use axum::response::Response;
use maud::{PreEscaped, html};
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use super::Site;
use super::frame::Page;

const RUNBOOK: &str = include_str!("../../../docs/runbook.md");

pub(super) async fn page(State(site): State<Arc<Site>>) -> Response {
    let with_anchor = |line: &str| match line.strip_prefix("## ") {
        Some(alert) => format!("{line} {{#{}}}\n", alert.to_lowercase()),
        None => format!("{line}\n"),
    };
    let markdown = String::from_iter(RUNBOOK.lines().map(with_anchor));
    // The rest of the manual is not served, so a link to it is left as its text.
    let mut is_served = false;
    let events = Parser::new_ext(
        &markdown,
        Options::ENABLE_TABLES | Options::ENABLE_HEADING_ATTRIBUTES,
    )
    .filter(|event| match event {
        Event::Start(Tag::Link { dest_url, .. }) => {
            is_served = dest_url.starts_with('#');
            is_served
        }
        Event::End(TagEnd::Link) => is_served,
        _ => true,
    });
    let mut body = String::new();
    pulldown_cmark::html::push_html(&mut body, events);
    Page {
        title: "Runbook",
        is_live: false,
        main: html! { div.manual { (PreEscaped(body)) } },
    }
    .respond(&site.links)
}
