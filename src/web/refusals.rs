//! What the framework refuses before a route is reached, in our own words and in the form of that route's answers.

use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::api::ApiError;
use super::{ExternalUrl, pages};
use crate::human;

pub(super) async fn reword(
    State(url): State<ExternalUrl>,
    request: Request,
    next: Next,
) -> Response {
    let is_api = request.uri().path().starts_with("/api/");
    let response = next.run(request).await;
    let is_ours = response
        .headers()
        .get(header::CONTENT_TYPE)
        .is_some_and(|kind| !kind.as_bytes().starts_with(b"text/plain"));
    let (status, why) = match response.status() {
        _ if is_ours => return response,
        status @ StatusCode::BAD_REQUEST => (
            status,
            "the address cannot be read: it gives a parameter twice, or a value of the wrong type, or is not UTF-8",
        ),
        status @ StatusCode::METHOD_NOT_ALLOWED => (
            status,
            "only GET and HEAD are answered, since no route changes anything",
        ),
        _ => return response,
    };
    let mut reworded = match is_api {
        true => ApiError(status, why.to_owned()).into_response(),
        false => pages::problem(
            url.prefix(),
            status,
            &format!("{}.", human::capitalized(why)),
        ),
    };
    let allowed = response.headers().get(header::ALLOW).cloned();
    reworded
        .headers_mut()
        .extend(allowed.map(|methods| (header::ALLOW, methods)));
    reworded
}

pub(super) async fn no_such_route() -> ApiError {
    ApiError(StatusCode::NOT_FOUND, "there is no such route".to_owned())
}
