//! A target's settings, turned into each driver's connect options.

pub mod cleartext;
pub mod credentials;
pub mod encryption;
pub mod hung_logins;

use secrecy::{ExposeSecret, SecretString};
use sqlx::mysql::{MySqlConnectOptions, MySqlSslMode};
use sqlx::postgres::{PgConnectOptions, PgSslMode};
use sqlx::{ConnectOptions, MySqlConnection, PgConnection};

use self::credentials::Credentials;

use super::connection::error;
use crate::config::{Address, Password, ServerUrl, Target, Tls, TlsMode};
use crate::sample::{Engine, Outage, OutageReason};

/// How our own PostgreSQL sessions introduce themselves.
pub(super) const APPLICATION_NAME: &str = "dbtriage";

pub(super) enum Driver {
    Postgres(PgConnection),
    MySql(MySqlConnection),
}

pub(super) async fn connect(target: &Target, database: Option<&str>) -> Result<Driver, Outage> {
    let Credentials {
        url,
        password,
        kind,
    } = Credentials::of(target, database.is_some()).await?;
    let is_token = matches!(target.password, Password::Command(_));
    let mut outcome = log_in(&url, database, password, is_token).await;
    if let Password::Command(command) = &target.password {
        match outcome.as_ref().map_err(|outage| outage.reason) {
            Ok(_) => command.note_use(true),
            // RDS turns down an IAM token with the code of any other refusal.
            Err(OutageReason::PasswordRejected | OutageReason::LoginRefused) => {
                command.note_use(false)
            }
            Err(_) => {}
        }
    }
    if let (Err(outage), Some(kind)) = (&mut outcome, kind)
        && outage.reason == OutageReason::PasswordRejected
    {
        outage.detail += &format!("; the target has no password, and {kind}");
    }
    outcome
}

async fn log_in(
    url: &ServerUrl,
    database: Option<&str>,
    password: Option<SecretString>,
    is_token: bool,
) -> Result<Driver, Outage> {
    // The drivers' own error would not name the file.
    for path in [&url.tls.ca, &url.tls.certificate, &url.tls.key]
        .into_iter()
        .flatten()
    {
        if let Err(cause) = tokio::fs::File::open(path).await {
            return Err(OutageReason::Certificate
                .because(format!("cannot read {}: {cause}", path.display())));
        }
    }
    let connection = match url.engine {
        Engine::MySql => mysql_options(url, password)
            .connect()
            .await
            .map(Driver::MySql),
        Engine::Postgres | Engine::PgBouncer => {
            let database = database.unwrap_or(home_database(url));
            let options = postgres_options(url, database, password)?;
            match &url.address {
                Address::Host(host) if is_token => connect_never_in_clear(host, options).await?,
                _ => options.connect().await,
            }
            .map(Driver::Postgres)
        }
    };
    connection.map_err(|error| error::of_login(&error))
}

/// Without TLS, logs in only if the server asks for a proof of the password and not for the password itself.
async fn connect_never_in_clear(
    host: &str,
    options: PgConnectOptions,
) -> Result<sqlx::Result<PgConnection>, Outage> {
    match options.get_ssl_mode() {
        PgSslMode::Disable => {}
        PgSslMode::Prefer => match options.clone().ssl_mode(PgSslMode::Require).connect().await {
            Err(sqlx::Error::Tls(_)) => {}
            outcome => return Ok(outcome),
        },
        _ => return Ok(options.connect().await),
    }
    let database = options.get_database().unwrap_or_default();
    match cleartext::is_asked_for(host, options.get_port(), options.get_username(), database).await
    {
        Ok(true) => Err(error::cleartext_refused()),
        Ok(false) => Ok(options.connect().await),
        Err(cause) => Ok(Err(cause.into())),
    }
}

/// Where connections rest on PostgreSQL.
pub fn home_database(url: &ServerUrl) -> &str {
    match url.engine {
        Engine::PgBouncer => "pgbouncer",
        _ => url.database.as_deref().unwrap_or("postgres"),
    }
}

/// As in both official clients, a required connection is verified once a CA is given; the drivers would ignore the CA.
fn verified_if_possible(mode: Option<TlsMode>, tls: &Tls) -> TlsMode {
    match mode {
        None | Some(TlsMode::Require) if tls.ca.is_some() => TlsMode::VerifyCa,
        mode => mode.unwrap_or(TlsMode::Prefer),
    }
}

/// The URL's mode; on PostgreSQL's protocol, the environment's if the URL gives none.
pub(super) fn tls_mode(url: &ServerUrl) -> Result<TlsMode, Outage> {
    let from_environment = std::env::var("PGSSLMODE")
        .ok()
        .filter(|_| url.tls.mode.is_none() && url.engine != Engine::MySql)
        .map(|mode| mode.parse())
        .transpose()
        .map_err(|_| {
            OutageReason::Misconfigured.because(
                "PGSSLMODE is none of disable, allow, prefer, require, verify-ca and verify-full",
            )
        })?;
    Ok(verified_if_possible(
        url.tls.mode.or(from_environment),
        &url.tls,
    ))
}

fn postgres_options(
    url: &ServerUrl,
    database: &str,
    password: Option<SecretString>,
) -> Result<PgConnectOptions, Outage> {
    let misconfigured = |why: &str| OutageReason::Misconfigured.because(why);
    if std::env::var_os("PGHOSTADDR").is_some() {
        return Err(misconfigured(
            "PGHOSTADDR is set and would send every target's login to that address; unset it",
        ));
    }
    let options = PgConnectOptions::new_without_pgpass()
        .port(url.port)
        .database(database);
    let options = match &url.address {
        Address::Host(host) => options.host(host),
        Address::Socket(path)
            if path
                .file_name()
                .is_some_and(|name| name.to_string_lossy().starts_with(".s.PGSQL.")) =>
        {
            return Err(misconfigured(
                "the URL names PostgreSQL's socket file; name its directory and the port",
            ));
        }
        Address::Socket(directory) => options.socket(directory),
    };
    let mut options = options
        .application_name(url.application_name.as_deref().unwrap_or(APPLICATION_NAME))
        // A stock PgBouncer refuses the parameter, and any target may be one.
        .extra_float_digits(None)
        .disable_statement_logging()
        .ssl_mode(match tls_mode(url)? {
            // PostgreSQL has no TLS on its sockets, and libpq ignores the mode there too.
            _ if matches!(url.address, Address::Socket(_)) => PgSslMode::Disable,
            TlsMode::Disable => PgSslMode::Disable,
            TlsMode::Prefer => PgSslMode::Prefer,
            TlsMode::Require => PgSslMode::Require,
            TlsMode::VerifyCa => PgSslMode::VerifyCa,
            TlsMode::VerifyFull => PgSslMode::VerifyFull,
        });
    if let Some(user) = &url.user {
        options = options.username(user);
    }
    if let Some(password) = password {
        options = options.password(password.expose_secret());
    }
    if let Some(ca) = &url.tls.ca {
        options = options.ssl_root_cert(ca);
    }
    if let Some(certificate) = &url.tls.certificate {
        options = options.ssl_client_cert(certificate);
    }
    if let Some(key) = &url.tls.key {
        options = options.ssl_client_key(key);
    }
    Ok(options)
}

/// There is no default database: choosing one would wait behind a pending DROP DATABASE.
fn mysql_options(url: &ServerUrl, password: Option<SecretString>) -> MySqlConnectOptions {
    let mode = verified_if_possible(url.tls.mode, &url.tls);
    let is_private = matches!(url.address, Address::Socket(_))
        || !matches!(mode, TlsMode::Disable | TlsMode::Prefer);
    let mut options = MySqlConnectOptions::new()
        .port(url.port)
        // IAM, PAM and LDAP accounts need it.
        .enable_cleartext_plugin(is_private)
        .pipes_as_concat(false)
        .no_engine_substitution(false)
        // InnoDB states its times in the system's zone, whatever the session's is.
        .timezone(Some("SYSTEM".to_owned()))
        .disable_statement_logging()
        .ssl_mode(match mode {
            // Over a socket, the driver passes a cold caching_sha2_password login only with TLS.
            TlsMode::Disable if matches!(url.address, Address::Socket(_)) => {
                MySqlSslMode::Preferred
            }
            TlsMode::Disable => MySqlSslMode::Disabled,
            TlsMode::Prefer => MySqlSslMode::Preferred,
            TlsMode::Require => MySqlSslMode::Required,
            TlsMode::VerifyCa => MySqlSslMode::VerifyCa,
            TlsMode::VerifyFull => MySqlSslMode::VerifyIdentity,
        });
    options = match &url.address {
        Address::Host(host) => options.host(host),
        Address::Socket(path) => options.socket(path),
    };
    if let Some(user) = &url.user {
        options = options.username(user);
    }
    if let Some(password) = password {
        options = options.password(password.expose_secret());
    }
    if let Some(ca) = &url.tls.ca {
        options = options.ssl_ca(ca);
    }
    if let Some(certificate) = &url.tls.certificate {
        options = options.ssl_client_cert(certificate);
    }
    if let Some(key) = &url.tls.key {
        options = options.ssl_client_key(key);
    }
    options
}
