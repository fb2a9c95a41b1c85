//! Logging in to PostgreSQL and PgBouncer.

use secrecy::ExposeSecret;
use sqlx::postgres::{PgConnectOptions, PgSslMode};
use sqlx::{ConnectOptions, PgConnection};

use super::credentials::Credentials;
use super::tls::{SharedOptions, TlsPlan};
use super::{APPLICATION_NAME, cleartext, misconfigured, refusal, system_cas};
use crate::config::{Address, TlsMode};
use crate::sample::Outage;

static ENCRYPTED: SharedOptions<PgConnectOptions> = SharedOptions::new();

pub async fn log_in(
    login: &Credentials,
    tls: &TlsPlan,
    database: &str,
) -> Result<PgConnection, Outage> {
    let guarded_host = match &login.url.address {
        Address::Socket(path) if path.to_string_lossy().contains("/.s.PGSQL.") => {
            return Err(misconfigured(
                "the URL names PostgreSQL's socket file; name its directory and the port",
            ));
        }
        Address::Host(host) if login.password.is_some() && !login.may_go_in_clear => Some(host),
        _ => None,
    };
    let mut refused_with_tls = None;
    if tls.mode != TlsMode::Disable {
        let mut options = with_login(ENCRYPTED.of(tls, encrypted), login, database);
        if tls.is_optional && tls.mode == TlsMode::Require && guarded_host.is_none() {
            // Spares a server without TLS a second connection.
            options = options.ssl_mode(PgSslMode::Prefer);
        }
        match options.connect().await {
            Err(error) if tls.is_optional && refusal::offers_no_tls(&error) => {}
            Err(error) if tls.is_optional && refusal::may_admit_without_tls(&error) => {
                refused_with_tls = Some(error)
            }
            outcome => return outcome.map_err(refusal::explain),
        }
    }
    let options = PgConnectOptions::new_without_pgpass().ssl_mode(PgSslMode::Disable);
    let options = with_login(options, login, database);
    if let Some(host) = guarded_host {
        let asking =
            cleartext::is_asked_for(host, login.url.port, options.get_username(), database);
        if asking
            .await
            .map_err(|cause| refusal::explain(cause.into()))?
        {
            return Err(refusal::of_cleartext(!login.is_token));
        }
    }
    options.connect().await.map_err(|error| {
        let is_alike = refusal::is_not_admitted(&error);
        refusal::explain(refused_with_tls.filter(|_| is_alike).unwrap_or(error))
    })
}

fn encrypted(tls: &TlsPlan) -> PgConnectOptions {
    let plain = PgConnectOptions::new_without_pgpass;
    let trusting = |cas: &String| plain().ssl_root_cert_from_pem(cas.clone().into());
    let options = match (tls.mode, &tls.cas) {
        (TlsMode::VerifyFull, None) => plain()
            .ssl_mode(PgSslMode::VerifyFull)
            .ssl_root_cert_from_pem(system_cas()),
        (TlsMode::VerifyFull, Some(cas)) => trusting(cas).ssl_mode(PgSslMode::VerifyFull),
        (_, Some(cas)) => trusting(cas).ssl_mode(PgSslMode::VerifyCa),
        (_, None) => plain().ssl_mode(PgSslMode::Require),
    };
    match &tls.identity {
        Some((chain, key)) => options
            .ssl_client_cert_from_pem(chain)
            .ssl_client_key_from_pem(key),
        None => options,
    }
}

fn with_login(options: PgConnectOptions, login: &Credentials, database: &str) -> PgConnectOptions {
    let url = &login.url;
    let mut options = match &url.address {
        Address::Host(host) => options.host(host),
        Address::Socket(directory) => options.socket(directory),
    };
    if let Some(user) = &url.user {
        options = options.username(user);
    }
    if let Some(password) = &login.password {
        options = options.password(password.expose_secret());
    }
    options
        .port(url.port)
        .database(database)
        .application_name(url.application_name.as_deref().unwrap_or(APPLICATION_NAME))
        // A stock PgBouncer refuses the parameter, and any target may be one.
        .extra_float_digits(None)
        .disable_statement_logging()
}
