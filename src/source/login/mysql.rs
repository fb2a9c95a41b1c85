//! Logging in to MySQL and MariaDB.

use std::sync::LazyLock;

use secrecy::ExposeSecret;
use sqlx::mysql::{MySqlConnectOptions, MySqlSslMode};
use sqlx::{ConnectOptions, MySqlConnection};

use super::credentials::Credentials;
use super::tls::TlsPlan;
use super::{misconfigured, refusal, system_cas};
use crate::config::{Address, TlsMode};
use crate::sample::{Outage, OutageReason};

/// Its clones share one parsed copy of the system's CAs, as long as no TLS option is set on them.
static TRUSTING_THE_SYSTEM: LazyLock<MySqlConnectOptions> = LazyLock::new(|| {
    (MySqlConnectOptions::new().ssl_mode(MySqlSslMode::VerifyIdentity))
        .ssl_ca_from_pem(system_cas())
});

/// There is no default database: choosing one would wait behind a pending DROP DATABASE.
pub async fn log_in(login: &Credentials, tls: &TlsPlan) -> Result<MySqlConnection, Outage> {
    let url = &login.url;
    let user = url.user.as_deref().ok_or_else(|| {
        misconfigured("no user is given; write mysql://USER@HOST, or `user` under [client] in the option file")
    })?;
    let is_socket = matches!(url.address, Address::Socket(_));
    let is_required = tls.mode != TlsMode::Disable && !tls.is_optional;
    let trusting = |cas: &String| MySqlConnectOptions::new().ssl_ca_from_pem(cas.clone().into());
    let mut options = match (tls.mode, &tls.cas) {
        (TlsMode::VerifyFull, None) => TRUSTING_THE_SYSTEM.clone(),
        (TlsMode::VerifyFull, Some(cas)) => trusting(cas).ssl_mode(MySqlSslMode::VerifyIdentity),
        (_, Some(cas)) => trusting(cas).ssl_mode(MySqlSslMode::VerifyCa),
        _ if is_required => MySqlConnectOptions::new().ssl_mode(MySqlSslMode::Required),
        // Over a socket, the driver passes a cold caching_sha2_password login only with TLS.
        _ if tls.is_optional || is_socket => {
            MySqlConnectOptions::new().ssl_mode(MySqlSslMode::Preferred)
        }
        _ => MySqlConnectOptions::new().ssl_mode(MySqlSslMode::Disabled),
    };
    if let Some((chain, key)) = &tls.identity {
        options = options
            .ssl_client_cert_from_pem(chain)
            .ssl_client_key_from_pem(key);
    }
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
