//! The JSON routes.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};

use crate::poll::Fleet;
use crate::report::{Findings, Report, TargetStatuses};

/// Answers as `{"error": "..."}`.
pub(super) struct ApiError(pub StatusCode, pub String);

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        (self.0, Json(serde_json::json!({ "error": self.1 }))).into_response()
    }
}

pub(super) async fn findings(State(fleet): State<Arc<Fleet>>) -> Json<Findings> {
    let reports = fleet.reports();
    Json(reports.iter().flat_map(|report| &report.findings).collect())
}

pub(super) async fn targets(State(fleet): State<Arc<Fleet>>) -> Json<TargetStatuses> {
    // In this order, a target whose first poll ends meanwhile is in both lists and not in neither.
    let pending = fleet.pending();
    Json(TargetStatuses::of(&fleet.reports(), pending))
}

pub(super) async fn locks(
    State(fleet): State<Arc<Fleet>>,
    Path(name): Path<String>,
) -> Result<Response, ApiError> {
    Ok(Json(&answering_target(&fleet, &name)?.locks).into_response())
}

/// An empty answer for a target that is down would read as "all is well".
pub(super) fn answering_target(fleet: &Fleet, name: &str) -> Result<Arc<Report>, ApiError> {
    if !fleet.has_target(name) {
        return Err(ApiError(
            StatusCode::NOT_FOUND,
            "no configured target has that name".to_owned(),
        ));
    }
    let unavailable = |why: String| ApiError(StatusCode::SERVICE_UNAVAILABLE, why);
    let report = fleet
        .report(name)
        .ok_or_else(|| unavailable("the first poll is under way".to_owned()))?;
    report
        .sample
        .as_ref()
        .map_err(|outage| unavailable(format!("the target is down: {outage}")))?;
    Ok(report)
}
