//! `/api/v1/targets/NAME/activity`.

use std::sync::Arc;
use std::time::SystemTime;

use axum::Json;
use axum::extract::{Path, RawQuery, State};
use axum::http::StatusCode;

use super::api::ApiError;
use crate::activity::{Activity, Request};
use crate::poll::Fleet;

pub(super) async fn history(
    State(fleet): State<Arc<Fleet>>,
    Path(name): Path<String>,
    RawQuery(query): RawQuery,
) -> Result<Json<Activity>, ApiError> {
    Ok(Json(answer(&fleet, &name, query).await?.1))
}

/// The past can be asked about while a target is down, and after it has left the config.
pub(super) async fn answer(
    fleet: &Fleet,
    name: &str,
    query: Option<String>,
) -> Result<(Request, Activity), ApiError> {
    let request = Request::from_query(&query.unwrap_or_default())
        .map_err(|why| ApiError(StatusCode::BAD_REQUEST, why))?;
    let answer = fleet
        .activity
        .answer(name, &request, SystemTime::now())
        .await;
    let activity =
        answer.map_err(|error| ApiError(StatusCode::SERVICE_UNAVAILABLE, error.to_string()))?;
    if activity.kept_since.is_none() && !fleet.has_target(name) {
        return Err(ApiError(
            StatusCode::NOT_FOUND,
            "no configured target has that name".to_owned(),
        ));
    }
    Ok((request, activity))
}
