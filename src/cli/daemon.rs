//! Asks a running daemon, for `--daemon URL`.

use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use percent_encoding::percent_decode_str;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use url::Url;

const TIMEOUT: Duration = Duration::from_secs(15);
const MAX_REPLY_BYTES: u64 = 256 << 20;

pub struct Daemon {
    /// Without the credentials, so that it can be shown.
    base: Url,
    authorization: Option<String>,
}

#[derive(Deserialize)]
struct Refusal {
    error: String,
}

impl Daemon {
    /// `address` may have a path prefix and `user:password@`, and may leave out `http://`.
    pub fn at(address: &str) -> anyhow::Result<Self> {
        let scheme = if address.contains("://") {
            ""
        } else {
            "http://"
        };
        let mut base = Url::parse(&format!("{scheme}{address}"))
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"))
            // An unescaped password can spill into the parts after the host.
            .filter(|url| !url[url::Position::BeforePath..].contains('@'))
            .context("--daemon takes the daemon's address, such as http://127.0.0.1:10987, with any password percent-encoded")?;
        let authorization = base.password().map(|password| {
            let credentials = format!("{}:{password}", base.username());
            let credentials: Vec<u8> = percent_decode_str(&credentials).collect();
            format!("Basic {}", BASE64_STANDARD.encode(credentials))
        });
        // Neither fails on a URL that has a host.
        let _ = (base.set_password(None), base.set_username(""));
        base.set_query(None);
        base.set_fragment(None);
        Ok(Self {
            base,
            authorization,
        })
    }

    pub fn url(&self) -> &str {
        self.base.as_str()
    }

    /// `path` is what follows `/api/v1/`. This blocks the thread, which has nothing else to do.
    pub fn get<T: DeserializeOwned>(&self, path: &[&str], query: &str) -> anyhow::Result<T> {
        let base = &self.base;
        let mut url = base.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(["api", "v1"]).extend(path);
        }
        url.set_query(Some(query).filter(|query| !query.is_empty()));
        let (status, body) = self
            .fetch(&url)
            .map_err(|error| anyhow!("cannot reach the daemon at {base}: {error}"))?;
        if status == ureq::http::StatusCode::UNAUTHORIZED {
            bail!("the daemon at {base} wants a valid login: put USER:PASSWORD@ before the host");
        }
        if !status.is_success() {
            match serde_json::from_slice(&body) {
                Ok(Refusal { error }) => bail!("the daemon at {base} says: {error}"),
                Err(_) => bail!("{url} answers {status}"),
            }
        }
        serde_json::from_slice(&body)
            .with_context(|| format!("{base} does not answer as this version of dbtriage does"))
    }

    fn fetch(&self, url: &Url) -> Result<(ureq::http::StatusCode, Vec<u8>), ureq::Error> {
        let mut request = ureq::get(url.as_str())
            .config()
            .proxy(None)
            .tls_config(crate::crypto::for_https())
            .max_redirects(0)
            .http_status_as_error(false)
            .timeout_global(Some(TIMEOUT))
            .build();
        if let Some(authorization) = &self.authorization {
            request = request.header("authorization", authorization);
        }
        let mut reply = request.call()?;
        let body = reply.body_mut().with_config().limit(MAX_REPLY_BYTES);
        let body = body.read_to_vec()?;
        Ok((reply.status(), body))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_leave_the_address() {
        let daemon = Daemon::at("al:p%40ss@ops:80/triage/").unwrap();
        assert_eq!(daemon.base.as_str(), "http://ops/triage/");
        assert_eq!(daemon.authorization.unwrap(), "Basic YWw6cEBzcw==");
        for refused in ["http://al:12/s3cret@ops", "postgres://al:s3cret@db"] {
            let error = format!("{:#}", Daemon::at(refused).err().unwrap());
            assert!(!error.contains("s3cret"), "{error}");
        }
    }
}
