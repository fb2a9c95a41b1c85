//! What the credential chain needs of the system, done with what dbtriage has anyway.

use std::net::IpAddr;
use std::process::Stdio;
use std::time::Duration;

use bytes::Bytes;
use reqsign_core::crypto::CryptoProvider;
use reqsign_core::{
    CommandExecute, CommandOutput, Context, Env, Error, FileRead, HttpSend, OsEnv, Result,
};
use ring::{digest, hmac};
use ureq::http::{Request, Response, Uri};

use crate::config::read_text_aside;
use crate::{crypto, environment};

/// Away from EC2, nothing answers at the metadata address.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
const TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Debug)]
struct System;

pub fn context() -> Context {
    context_of(OsEnv, System)
}

/// The crate opens no socket itself: each of its requests is routed here, and then goes to `network`.
pub fn context_of(variables: impl Env + Clone, network: impl HttpSend) -> Context {
    (Context::new().with_env(variables.clone()))
        .with_http_send(Routed { variables, network })
        .with_file_read(System)
        .with_command_execute(System)
        .with_crypto(System)
}

#[derive(Debug)]
struct Routed<V, N> {
    variables: V,
    network: N,
}

impl<V: Env, N: HttpSend> HttpSend for Routed<V, N> {
    async fn http_send(&self, mut request: Request<Bytes>) -> Result<Response<Bytes>> {
        let variable = |name: &str| self.variables.var(name).filter(|value| !value.is_empty());
        if let Some(endpoint) = overridden(request.uri(), variable) {
            *request.uri_mut() = endpoint.parse().map_err(failure)?;
        }
        let host = request.uri().host().unwrap_or_default();
        if request.uri().scheme_str() != Some("https") && !is_on_this_machine(host) {
            return Err(failure(format!(
                "{host} is not on this machine, so it needs https"
            )));
        }
        self.network.http_send(request).await
    }
}

fn failure(cause: impl ToString) -> Error {
    Error::unexpected(cause.to_string())
}

impl FileRead for System {
    async fn file_read(&self, path: &str) -> Result<Vec<u8>> {
        let text = read_text_aside(path.as_ref()).await;
        let unreadable = |cause| failure(format!("cannot read {path}")).with_source(cause);
        text.map(String::into_bytes).map_err(unreadable)
    }
}

impl HttpSend for System {
    async fn http_send(&self, request: Request<Bytes>) -> Result<Response<Bytes>> {
        let is_encrypted = request.uri().scheme_str() == Some("https");
        let send = move || -> std::result::Result<_, ureq::Error> {
            let mut config = (ureq::Agent::config_builder().max_redirects(0))
                .http_status_as_error(false)
                .timeout_connect(Some(CONNECT_TIMEOUT))
                .timeout_global(Some(TIMEOUT));
            config = if is_encrypted {
                config.tls_config(crypto::for_https())
            } else {
                config.proxy(None)
            };
            let (agent, (head, body)) = (config.build().new_agent(), request.into_parts());
            let reply = match head.method.as_str() {
                "GET" => agent.run(Request::from_parts(head, ())),
                _ => agent.run(Request::from_parts(head, &*body)),
            };
            let (head, mut body) = reply?.into_parts();
            Ok(Response::from_parts(head, body.read_to_vec()?.into()))
        };
        (tokio::task::spawn_blocking(send).await.map_err(failure)?).map_err(failure)
    }
}

/// Where the user's variables send a request for AWS. The crate heeds them for some calls only.
fn overridden(uri: &Uri, variable: impl Fn(&str) -> Option<String>) -> Option<String> {
    // By the service's name, since each partition of AWS has a domain of its own.
    let own = match uri.host()?.split('.').next()? {
        "sts" => "AWS_ENDPOINT_URL_STS",
        "portal" => "AWS_ENDPOINT_URL_SSO",
        "oidc" => "AWS_ENDPOINT_URL_SSO_OIDC",
        _ => return None,
    };
    let endpoint = variable(own).or(variable("AWS_ENDPOINT_URL"))?;
    let (endpoint, path) = (endpoint.trim_end_matches('/'), uri.path_and_query()?);
    (!uri.to_string().starts_with(endpoint)).then(|| format!("{endpoint}{path}"))
}

/// Loopback, or where the agents of EC2, ECS and EKS listen.
fn is_on_this_machine(host: &str) -> bool {
    match host.trim_matches(['[', ']']).parse() {
        Ok(IpAddr::V4(address)) => address.is_loopback() || address.is_link_local(),
        Ok(IpAddr::V6(address)) => {
            address.is_loopback() || address.segments().starts_with(&[0xfd00, 0xec2])
        }
        Err(_) => host == "localhost",
    }
}

impl CommandExecute for System {
    async fn command_execute(&self, program: &str, arguments: &[&str]) -> Result<CommandOutput> {
        let mut command = environment::command(program);
        command
            .args(arguments)
            .stdin(Stdio::null())
            .kill_on_drop(true);
        let output = command.output().await.map_err(failure)?;
        Ok(CommandOutput {
            status: output.status.code().unwrap_or(-1),
            stdout: output.stdout,
            // It may hold a secret.
            stderr: Vec::new(),
        })
    }
}

impl CryptoProvider for System {
    fn sha1(&self, input: &[u8]) -> Result<[u8; 20]> {
        sized(digest::digest(&digest::SHA1_FOR_LEGACY_USE_ONLY, input))
    }

    fn sha256(&self, input: &[u8]) -> Result<[u8; 32]> {
        sized(digest::digest(&digest::SHA256, input))
    }

    fn hmac_sha1(&self, _: &[u8], _: &[u8]) -> Result<[u8; 20]> {
        Err(failure("AWS signs nothing with SHA-1"))
    }

    fn hmac_sha256(&self, key: &[u8], input: &[u8]) -> Result<[u8; 32]> {
        sized(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), input))
    }
}

fn sized<const N: usize>(hash: impl AsRef<[u8]>) -> Result<[u8; N]> {
    hash.as_ref().try_into().map_err(failure)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_endpoint_that_the_user_names_gets_every_call() {
        let sts = Uri::from_static("https://sts.eu-west-1.amazonaws.com/?Action=AssumeRole");
        for name in ["AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_STS"] {
            let variable = |asked: &str| (asked == name).then(|| "http://localhost:1/".to_owned());
            assert_eq!(
                overridden(&sts, variable).unwrap(),
                "http://localhost:1/?Action=AssumeRole"
            );
        }
        assert_eq!(overridden(&sts, |_| None), None);
    }

    #[test]
    fn only_loopback_and_the_agents_are_spoken_to_in_clear() {
        for host in ["localhost", "[::1]", "169.254.170.23", "[fd00:ec2::23]"] {
            assert!(is_on_this_machine(host), "{host}");
        }
        for host in ["192.0.2.1", "localhost.example", "[fd00::1]", ""] {
            assert!(!is_on_this_machine(host), "{host}");
        }
    }
}
