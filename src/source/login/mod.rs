//! Logs in where the official clients do, and trusts no more than they do.

mod aws;
mod certificates;
mod cleartext;
pub mod credentials;
pub mod encryption;
pub mod gate;
pub mod hung_logins;
mod mysql;
mod postgres;
mod refusal;
mod tls;

use std::time::Duration;

use sqlx::{Connection, MySqlConnection, PgConnection};
use tokio_rustls::rustls::RootCertStore;

use self::credentials::Credentials;
use self::tls::TlsPlan;
use crate::config::{Password, ServerUrl, Target};
use crate::sample::{Engine, Outage, OutageReason};

/// How our own PostgreSQL sessions introduce themselves.
pub(super) const APPLICATION_NAME: &str = "dbtriage";

pub(super) enum Driver {
    Postgres(PgConnection),
    MySql(MySqlConnection),
}

impl Driver {
    pub fn shrink_buffers(&mut self) {
        match self {
            Self::Postgres(connection) => connection.shrink_buffers(),
            Self::MySql(connection) => connection.shrink_buffers(),
        }
    }

    /// Says goodbye, so that the server counts no aborted connection.
    pub async fn close(self) {
        let closing = async {
            match self {
                Self::Postgres(connection) => connection.close().await,
                Self::MySql(connection) => connection.close().await,
            }
        };
        let _ = tokio::time::timeout(Duration::from_millis(500), closing).await;
    }
}

pub(super) async fn connect(target: &Target, database: Option<&str>) -> Result<Driver, Outage> {
    let login = Credentials::of(target, database.is_some()).await?;
    let mut tls = TlsPlan::of(&login.url).await?;
    tls.is_optional &= target.password != Password::AwsIam;
    let mut outcome = log_in(&login, &tls, database).await;
    let reason = outcome.as_ref().err().map(|outage| outage.reason);
    // RDS turns down an IAM token with the code of any other refusal.
    let is_refused = matches!(
        reason,
        Some(OutageReason::PasswordRejected | OutageReason::LoginRefused)
    );
    match &target.password {
        Password::Command(command) if is_refused || reason.is_none() => {
            command.note_use(!is_refused)
        }
        Password::AwsIam if is_refused => aws::credentials::note_refusal(),
        _ => {}
    }
    if let (Err(outage), Some(why)) = (&mut outcome, login.why_no_password)
        && outage.reason == OutageReason::PasswordRejected
    {
        outage.detail += &format!("; the target has no password, and {why}");
    }
    outcome
}

async fn log_in(
    login: &Credentials,
    tls: &TlsPlan,
    database: Option<&str>,
) -> Result<Driver, Outage> {
    let url = &login.url;
    if url.engine == Engine::MySql {
        return mysql::log_in(login, tls).await.map(Driver::MySql);
    }
    let connection = postgres::log_in(login, tls, database.unwrap_or(home_database(url))).await?;
    // The console gives PgBouncer's own version, which is far below any of PostgreSQL's.
    let is_console =
        home_database(url) == "pgbouncer" && connection.server_version_num() < Some(70_000);
    if is_console && url.engine == Engine::Postgres {
        Driver::Postgres(connection).close().await;
        return Err(misconfigured(
            "this is PgBouncer's console; write pgbouncer:// in place of postgres://, with its port",
        ));
    }
    Ok(Driver::Postgres(connection))
}

/// Where connections rest on PostgreSQL.
pub fn home_database(url: &ServerUrl) -> &str {
    match url.engine {
        Engine::PgBouncer => "pgbouncer",
        _ => url.database.as_deref().unwrap_or("postgres"),
    }
}

fn misconfigured(why: impl ToString) -> Outage {
    OutageReason::Misconfigured.because(why)
}

/// In PEM, less any that would make the driver refuse them all.
fn system_cas() -> Vec<u8> {
    let mut cas = crate::crypto::system_cas();
    cas.retain(|ca| RootCertStore::empty().add(ca.clone()).is_ok());
    certificates::to_pem(&cas).into_bytes()
}
