//! Logging in to MySQL and MariaDB.

use secrecy::ExposeSecret;
use sqlx::mysql::{MySqlConnectOptions, MySqlSslMode};
use sqlx::{ConnectOptions, MySqlConnection};

use super::credentials::Credentials;
use super::tls::{SharedOptions, TlsPlan};
use super::{misconfigured, refusal, system_cas};
use crate::config::{Address, TlsMode};
use crate::sample::{Outage, OutageReason};

static OPTIONS: SharedOptions<MySqlConnectOptions> = SharedOptions::new();

/// There is no default database: choosing one would wait behind a pending DROP DATABASE.
pub async fn log_in(login: &Credentials, tls: &TlsPlan) -> Result<MySqlConnection, Outage> {
    let url = &login.url;
    let user = url.user.as_deref().ok_or_else(|| {
        misconfigured("no user is given; write mysql://USER@HOST, or `user` under [client] in the option file")
    })?;
    let is_socket = matches!(url.address, Address::Socket(_));
    let is_required = tls.mode != TlsMode::Disable && !tls.is_optional;
    let mut options = match tls.mode {
        // Over a socket, the driver passes a cold caching_sha2_password login only with TLS.
        TlsMode::Disable if is_socket => {
            MySqlConnectOptions::new().ssl_mode(MySqlSslMode::Preferred)
        }
        _ => OPTIONS.of(tls, with_tls),
    };
    options = match &url.address {
        Address::Host(host) => options.host(host),
        Address::Socket(path) => options.socket(path),
    };
    if let Some(password) = &login.password {
        options = options.password(password.expose_secret());
    }
    let options = options
        .port(url.port)
        .username(user)
        // IAM, PAM and LDAP accounts need it.
        .enable_cleartext_plugin(is_socket || is_required)
        .pipes_as_concat(false)
        .no_engine_substitution(false)
        // InnoDB states its times in the system's zone, whatever the session's is.
        .timezone(Some("SYSTEM".to_owned()))
        .disable_statement_logging();
    match options.connect().await.map_err(refusal::explain) {
        Err(outage) if outage.reason == OutageReason::Certificate && is_socket && !is_required => {
            let options = options.ssl_mode(MySqlSslMode::Disabled);
            options.connect().await.map_err(refusal::explain)
        }
        outcome => outcome,
    }
}

fn with_tls(tls: &TlsPlan) -> MySqlConnectOptions {
    let in_mode = |mode| MySqlConnectOptions::new().ssl_mode(mode);
    let cas = tls.cas.clone().map(String::into_bytes);
    let options = match (tls.mode, cas) {
        (TlsMode::VerifyFull, cas) => {
            in_mode(MySqlSslMode::VerifyIdentity).ssl_ca_from_pem(cas.unwrap_or_else(system_cas))
        }
        (_, Some(cas)) => in_mode(MySqlSslMode::VerifyCa).ssl_ca_from_pem(cas),
        _ if tls.is_optional => in_mode(MySqlSslMode::Preferred),
        (TlsMode::Disable, _) => in_mode(MySqlSslMode::Disabled),
        _ => in_mode(MySqlSslMode::Required),
    };
    match &tls.identity {
        Some((chain, key)) => options
            .ssl_client_cert_from_pem(chain)
            .ssl_client_key_from_pem(key),
        None => options,
    }
}
