//! The HTTP routes. They read the latest reports and never reach a server.

mod activity;
mod api;
mod discovery;
mod external_url;
mod incidents;
mod listener;
mod logins;
mod pages;
mod refusals;
mod scrape;
mod security;
mod statements;
mod tls;

use std::sync::Arc;

use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::get;
use axum::{Router, middleware};
use tokio::sync::watch;
use tower_http::CompressionLevel;
use tower_http::compression::CompressionLayer;
use tower_http::compression::predicate::SizeAbove;

pub use self::external_url::ExternalUrl;
pub use self::listener::listen;
pub use self::security::Security;
use crate::poll::Fleet;

/// A smaller reply fits one packet anyway.
const MIN_COMPRESSED_BYTES: u16 = 1024;

/// Follows reloads.
type LatestSecurity = watch::Receiver<Arc<Security>>;

pub fn router(fleet: &Arc<Fleet>, external_url: &ExternalUrl, security: LatestSecurity) -> Router {
    let scraped = scrape::Scrapes::new(fleet, external_url.as_str());
    let compression = CompressionLayer::new()
        .quality(CompressionLevel::Fastest)
        .compress_when(SizeAbove::new(MIN_COMPRESSED_BYTES));
    let routes = Router::new()
        .route("/metrics", get(scrape::metrics).with_state(scraped))
        .route("/api/v1/findings", get(api::findings))
        .route("/api/v1/incidents", get(incidents::list))
        .route("/api/v1/incidents/{id}", get(incidents::one))
        .route(
            "/api/v1/incidents/{id}/post-mortem.md",
            get(incidents::post_mortem)
                .with_state((Arc::clone(fleet), Arc::from(external_url.as_str()))),
        )
        .route("/api/v1/targets", get(api::targets))
        .route("/api/v1/targets/{name}/activity", get(activity::history))
        .route("/api/v1/targets/{name}/locks", get(api::locks))
        .route(
            "/api/v1/targets/{name}/statements",
            get(statements::rankings),
        )
        .route("/api/{*rest}", get(refusals::no_such_route))
        .route("/sd", get(discovery::targets))
        .merge(pages::router(Arc::clone(fleet), external_url.prefix()))
        .layer(middleware::from_fn_with_state(
            external_url.clone(),
            refusals::reword,
        ))
        .layer(middleware::from_fn_with_state(security, security::guard))
        .layer(compression)
        // Added after the guard, so that probes need no password.
        .route("/-/healthy", get(async || "healthy\n"))
        .route("/-/ready", get(ready))
        .with_state(Arc::clone(fleet));
    external_url.mount(routes)
}

async fn ready(State(fleet): State<Arc<Fleet>>) -> (StatusCode, &'static str) {
    if fleet.is_ready() {
        (StatusCode::OK, "ready\n")
    } else {
        (
            StatusCode::SERVICE_UNAVAILABLE,
            "the first polls are under way\n",
        )
    }
}
