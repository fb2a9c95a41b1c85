//! The pages for people. The templates escape whatever they are given, and no route changes anything.

mod activity;
mod chart;
mod connections;
mod evidence;
mod finding;
mod frame;
mod incident;
mod incidents;
mod links;
mod moments;
mod overview;
mod replication;
mod runbook;
mod statements;
mod target;
mod target_status;
mod tree;
mod words;

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::Response;
use axum::routing::{MethodRouter, get};

use self::links::Links;
use crate::poll::Fleet;

struct Site {
    fleet: Arc<Fleet>,
    links: Links,
}

/// `prefix` begins every link.
pub(super) fn router<S>(fleet: Arc<Fleet>, prefix: &str) -> Router<S> {
    let site = Site {
        links: Links::under(prefix),
        fleet,
    };
    let style = asset("text/css", include_str!("assets/style.css"));
    let script = asset("text/javascript", include_str!("assets/live.js"));
    let icon = asset("image/svg+xml", include_str!("assets/icon.svg"));
    Router::new()
        .route("/", get(overview::page))
        .route("/targets/{name}", get(target::page))
        .route("/targets/{name}/activity", get(activity::page))
        .route("/incidents", get(incidents::page))
        .route("/incidents/{id}", get(incident::page))
        .route("/runbook", get(runbook::page))
        .route(
            "/assets/vendor/morphdom.js",
            asset("text/javascript", include_str!("assets/vendor/morphdom.js")),
        )
        .route("/assets/style.css", style)
        .route("/assets/live.js", script)
        .route("/assets/icon.svg", icon)
        .route(
            "/assets/activity.css",
            asset("text/css", include_str!("assets/activity.css")),
        )
        .route(
            "/assets/activity.js",
            asset("text/javascript", include_str!("assets/activity.js")),
        )
        .fallback(async |State(site): State<Arc<Site>>| {
            let why = "Nothing is served at this address.";
            frame::problem(&site.links, StatusCode::NOT_FOUND, why)
        })
        .with_state(Arc::new(site))
}

pub(super) fn problem(prefix: &str, status: StatusCode, why: &str) -> Response {
    frame::problem(&Links::under(prefix), status, why)
}

fn asset(content_type: &'static str, body: &'static str) -> MethodRouter<Arc<Site>> {
    let headers = [
        (header::CONTENT_TYPE, content_type),
        (header::CACHE_CONTROL, "no-cache"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    get(move || std::future::ready((headers, body)))
}
