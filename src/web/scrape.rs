//! `/metrics`, for all targets or for one.

use std::collections::VecDeque;
use std::net::IpAddr;
use std::sync::{Arc, Mutex, PoisonError};

use axum::Extension;
use axum::extract::{Query, State};
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::Deserialize;

use crate::metrics::{self, Scraper};
use crate::poll::Fleet;

const MAX_SCRAPERS: usize = 16;

/// With its address, these tell one scraper from another: of another make, behind the same proxy, or another job.
const TELLING_HEADERS: [&str; 3] = [
    "user-agent",
    "x-forwarded-for",
    "x-prometheus-scrape-timeout-seconds",
];

type ScraperName = (IpAddr, [Option<HeaderValue>; TELLING_HEADERS.len()]);

pub(super) struct Scrapes {
    fleet: Arc<Fleet>,
    external_url: String,
    /// The latest to scrape comes first.
    scrapers: Mutex<VecDeque<(ScraperName, Scraper)>>,
}

impl Scrapes {
    pub fn new(fleet: &Arc<Fleet>, external_url: &str) -> Arc<Self> {
        Arc::new(Self {
            fleet: Arc::clone(fleet),
            external_url: external_url.to_owned(),
            scrapers: Mutex::default(),
        })
    }
}

#[derive(Deserialize)]
pub(super) struct Choice {
    target: Option<String>,
}

pub(super) async fn metrics(
    State(scrapes): State<Arc<Scrapes>>,
    Extension(address): Extension<IpAddr>,
    headers: HeaderMap,
    Query(choice): Query<Choice>,
) -> Response {
    let fleet = &scrapes.fleet;
    let reports = match &choice.target {
        None => fleet.reports(),
        Some(name) if fleet.has_target(name) => fleet.report(name).into_iter().collect(),
        Some(_) => {
            return (
                StatusCode::NOT_FOUND,
                "no configured target has that name\n",
            )
                .into_response();
        }
    };
    let name = (
        address,
        TELLING_HEADERS.map(|name| headers.get(name).cloned()),
    );
    let mut scrapers = scrapes
        .scrapers
        .lock()
        .unwrap_or_else(PoisonError::into_inner);
    let place = scrapers.iter().position(|(known, _)| *known == name);
    let (name, mut scraper) = place
        .and_then(|place| scrapers.remove(place))
        .unwrap_or((name, Scraper::default()));
    let text = metrics::render(
        &reports,
        fleet.reloads(),
        &scrapes.external_url,
        &mut scraper,
    ) + &metrics::render_process();
    scraper.keep_targets(|name| fleet.has_target(name));
    scrapers.push_front((name, scraper));
    scrapers.truncate(MAX_SCRAPERS);
    ([(header::CONTENT_TYPE, metrics::CONTENT_TYPE)], text).into_response()
}
