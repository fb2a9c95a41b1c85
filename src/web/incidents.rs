//! `/api/v1/incidents`.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, RawQuery, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};

use super::api::ApiError;
use crate::incident::{self, Filter, Page, Parameters, Recording};
use crate::poll::Fleet;
use crate::store::StoreError;

pub(super) async fn list(
    State(fleet): State<Arc<Fleet>>,
    RawQuery(query): RawQuery,
) -> Result<Json<Page>, ApiError> {
    let (_, page) = find(&fleet, &Parameters::new(query.as_deref())).await?;
    Ok(Json(page))
}

pub(super) async fn find(
    fleet: &Fleet,
    parameters: &Parameters,
) -> Result<(Filter, Page), ApiError> {
    let refused = |why| ApiError(StatusCode::BAD_REQUEST, why);
    let filter = parameters.filter().map_err(refused)?;
    if let Some(name) = &filter.target
        && !fleet.knows_target(name).await.map_err(unavailable)?
    {
        return Err(refused(incident::unknown_target(name)));
    }
    let page = fleet.incidents(&filter).await.map_err(unavailable)?;
    Ok((filter, page))
}

pub(super) async fn one(
    State(fleet): State<Arc<Fleet>>,
    Path(id): Path<String>,
) -> Result<Json<Recording>, ApiError> {
    recording(&fleet, &id).await.map(Json)
}

pub(super) async fn post_mortem(
    State((fleet, external_url)): State<(Arc<Fleet>, Arc<str>)>,
    Path(id): Path<String>,
) -> Result<Response, ApiError> {
    let recording = recording(&fleet, &id).await?;
    let file = format!("attachment; filename=\"{}.md\"", recording.incident.id());
    let headers = [
        (header::CONTENT_TYPE, "text/markdown; charset=utf-8"),
        (header::CONTENT_DISPOSITION, file.as_str()),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    let (target, span) = (&recording.incident.worst.target, recording.incident.span());
    let ran = fleet
        .activity
        .what_ran(target, span)
        .await
        .markdown(&external_url);
    Ok((headers, incident::post_mortem(&recording) + &ran).into_response())
}

async fn recording(fleet: &Fleet, id: &str) -> Result<Recording, ApiError> {
    let recording = fleet.recording(id).await.map_err(unavailable)?;
    recording.ok_or_else(|| {
        let why = "no incident has that id; it may have expired";
        ApiError(StatusCode::NOT_FOUND, why.to_owned())
    })
}

fn unavailable(error: StoreError) -> ApiError {
    ApiError(StatusCode::SERVICE_UNAVAILABLE, error.to_string())
}
