//! What surrounds every page: its headers, the navigation, and the notice that it has gone stale.

use std::time::SystemTime;

use axum::http::{StatusCode, header};
use axum::response::{Html, IntoResponse, Response};
use maud::{DOCTYPE, Markup, html};

use super::links::Links;
use super::words;
use crate::human;

const POLICY: &str = "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; img-src 'self'; \
    form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

pub(super) struct Page<'a> {
    pub title: &'a str,
    /// Whether the script keeps it up to date.
    pub is_live: bool,
    pub main: Markup,
}

impl Page<'_> {
    pub fn respond(self, links: &Links) -> Response {
        let headers = [
            (header::CONTENT_SECURITY_POLICY, POLICY),
            (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (header::REFERRER_POLICY, "no-referrer"),
            (header::CACHE_CONTROL, "no-store"),
        ];
        (
            headers,
            Html(without_controls(&self.document(links).into_string())),
        )
            .into_response()
    }

    fn document(self, links: &Links) -> Markup {
        let now = words::clock(SystemTime::now());
        html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    title { (self.title) " · dbtriage" }
                    link rel="icon" href=(links.to("/assets/icon.svg"));
                    link rel="stylesheet" href=(links.to("/assets/style.css"));
                    script type="module" src=(links.to("/assets/live.js")) {}
                }
                body data-live[self.is_live] {
                    a.skip href="#main" { "Skip to the content" }
                    header.top {
                        nav {
                            a.brand href=(links.to("/")) { "dbtriage" }
                            a href=(links.to("/")) { "Targets" }
                            a href=(links.to("/incidents")) { "Incidents" }
                            a.wide href=(links.to("/runbook")) { "Runbook" }
                        }
                        span #clock { (now) " UTC" }
                        button #pause type="button" hidden { "Pause" }
                    }
                    p #stale role="alert" hidden {}
                    @if self.is_live {
                        noscript { p.notice { "Without JavaScript this page stays as it was at " (now) " UTC. Reload it before you act." } }
                    }
                    main #main { (self.main) }
                }
            }
        }
    }
}

pub(super) fn problem(links: &Links, status: StatusCode, why: &str) -> Response {
    let title = status.canonical_reason().unwrap_or("Error");
    let main = html! {
        h1 { (title) }
        p { (why) }
        p { a href=(links.to("/")) { "See all targets" } }
    };
    (
        status,
        Page {
            title,
            is_live: false,
            main,
        }
        .respond(links),
    )
        .into_response()
}

/// Escaping keeps untrusted text from becoming markup. This keeps it from reordering the words around it.
fn without_controls(document: &str) -> String {
    let mut shown = String::with_capacity(document.len());
    for character in document.chars() {
        if human::is_unprintable(character) && !character.is_ascii_whitespace() {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}
