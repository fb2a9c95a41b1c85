//! `--web.config.file`, in the format of Prometheus's exporter toolkit.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, anyhow};
use axum::extract::{Request, State};
use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use tokio_rustls::TlsAcceptor;

use super::LatestSecurity;
use super::logins::Logins;
use super::tls::TlsTable;
use crate::config::{Stamps, read_text};

/// The toolkit allows no others.
const SETTABLE_HEADERS: [HeaderName; 5] = [
    header::CONTENT_SECURITY_POLICY,
    header::STRICT_TRANSPORT_SECURITY,
    header::X_CONTENT_TYPE_OPTIONS,
    header::X_FRAME_OPTIONS,
    header::X_XSS_PROTECTION,
];

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    tls_server_config: Option<TlsTable>,
    http_server_config: HttpTable,
    basic_auth_users: BTreeMap<String, String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct HttpTable {
    /// Clients fall back to HTTP/1.1.
    #[serde(rename = "http2")]
    _http2: bool,
    headers: BTreeMap<String, String>,
}

/// The default is plain HTTP, open to all.
#[derive(Default)]
pub struct Security {
    pub(super) tls: Option<TlsAcceptor>,
    demands_certificates: bool,
    logins: Logins,
    headers: HeaderMap,
}

impl Security {
    /// Adds the files that it reads to `stamps`, even if it fails.
    pub fn load(path: &Path, stamps: &mut Stamps) -> anyhow::Result<Self> {
        stamps.add(path);
        let text = read_text(path).with_context(|| format!("cannot read {}", path.display()))?;
        let directory = path.parent().unwrap_or(Path::new(""));
        Self::parse(&text, directory, stamps).with_context(|| path.display().to_string())
    }

    pub fn is_encrypted(&self) -> bool {
        self.tls.is_some()
    }

    pub fn authenticates(&self) -> bool {
        self.demands_certificates || self.logins.are_required()
    }

    fn parse(text: &str, directory: &Path, stamps: &mut Stamps) -> anyhow::Result<Self> {
        let file: File = serde_norway::from_str(text).map_err(|error| without_values(&error))?;
        let mut headers = HeaderMap::new();
        for (name, value) in &file.http_server_config.headers {
            let known = SETTABLE_HEADERS
                .into_iter()
                .find(|known| name.eq_ignore_ascii_case(known.as_str()));
            headers.append(
                known.with_context(|| format!("the header {name} cannot be set"))?,
                HeaderValue::from_str(value)
                    .with_context(|| format!("the header {name} is malformed"))?,
            );
        }
        let tls = file.tls_server_config.filter(|tls| !tls.is_empty());
        Ok(Self {
            demands_certificates: tls.as_ref().is_some_and(TlsTable::demands_certificates),
            tls: tls
                .map(|tls| tls.into_acceptor(directory, stamps))
                .transpose()?,
            logins: Logins::new(file.basic_auth_users)?,
            headers,
        })
    }
}

/// Serde quotes a value that is in the wrong place, and that may be a password or a key.
fn without_values(error: &serde_norway::Error) -> anyhow::Error {
    let message = error.to_string();
    match (
        message.split_once("invalid type"),
        message.rsplit_once(", expected "),
    ) {
        (Some((place, _)), Some((_, expected))) => anyhow!("{place}expected {expected}"),
        _ => anyhow!(message),
    }
}

pub(super) async fn guard(
    State(latest): State<LatestSecurity>,
    request: Request,
    next: Next,
) -> Response {
    let security = Arc::clone(&latest.borrow());
    let is_admitted = match request.headers().get(header::AUTHORIZATION) {
        _ if !security.logins.are_required() => true,
        Some(authorization) => security.logins.admit(authorization).await,
        None => false,
    };
    let mut response = if is_admitted {
        next.run(request).await
    } else {
        let challenge = [(
            header::WWW_AUTHENTICATE,
            r#"Basic realm="dbtriage", charset="UTF-8""#,
        )];
        (
            StatusCode::UNAUTHORIZED,
            challenge,
            "a valid user and password are needed\n",
        )
            .into_response()
    };
    // Added, not replaced: a second policy can only tighten the pages' own.
    for (name, value) in &security.headers {
        response.headers_mut().append(name, value.clone());
    }
    response
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(text: &str) -> Result<Security, String> {
        Security::parse(text, Path::new("/nowhere"), &mut Stamps::default())
            .map_err(|error| format!("{error:#}"))
    }

    #[test]
    fn a_file_with_nothing_in_it_asks_for_nothing() {
        for text in [
            "",
            "# Later.\n",
            "basic_auth_users:\n",
            "http_server_config: {http2: true}",
            "tls_server_config:",
            "tls_server_config: {}",
            "tls_server_config: {cert_file: '', client_auth_type: '', prefer_server_cipher_suites: true}",
        ] {
            let security = parsed(text).unwrap();
            assert!(!security.is_encrypted() && !security.authenticates());
        }
    }

    #[test]
    fn what_is_not_honoured_is_refused_and_no_secret_is_quoted() {
        for (text, expected) in [
            ("rate_limit: {burst: 1}", "unknown field `rate_limit`"),
            (
                "tls_server_config: {cert: a, key: a, cipher_suites: [TLS_RSA_WITH_RC4_128_SHA]}",
                "none of `cipher_suites`",
            ),
            (
                "tls_server_config: {client_allowed_sans: [a]}",
                "`client_allowed_sans` is not checked",
            ),
            (
                "tls_server_config: {cert: a, key: a, max_version: TLS11}",
                "leave neither",
            ),
            (
                "tls_server_config: {min_version: TLS13}",
                "`cert_file` is missing",
            ),
            (
                "tls_server_config: {client_auth_type: RequireAnyClientCert}",
                "unknown variant",
            ),
            ("tls_server_config: {cert: a}", "`key_file` is missing"),
            (
                "tls_server_config: {cert_file: a}",
                "cannot read cert_file /nowhere/a",
            ),
            (
                "tls_server_config: {cert: a, key: s3cret}",
                "no unencrypted private key",
            ),
            (
                "tls_server_config: {cert: a, key: a, client_ca: a}",
                "without `client_auth_type`",
            ),
            (
                "http_server_config: {headers: {Server: x}}",
                "Server cannot be set",
            ),
            (
                "basic_auth_users: {al: s3cret}",
                "basic_auth_users.al is not a bcrypt hash",
            ),
            (
                "basic_auth_users: al:s3cret",
                "basic_auth_users: expected a map at line 1",
            ),
        ] {
            let error = parsed(text).err().unwrap();
            assert!(
                error.contains(expected) && !error.contains("s3cret"),
                "{error}"
            );
        }
    }
}
