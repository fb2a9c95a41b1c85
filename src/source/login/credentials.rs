//! What one login uses: the target's settings, with their gaps filled from where the official clients look.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use secrecy::SecretString;
use sqlx::postgres::PgConnectOptions;

use super::{aws, home_database, misconfigured};
use crate::config::{
    Address, Password, ServerUrl, Target, TlsMode, my_cnf, pgpass, read_text_aside,
};
use crate::environment::{self, at_home};
use crate::sample::{Engine, Outage};

pub struct Credentials {
    pub url: ServerUrl,
    pub password: Option<SecretString>,
    /// It is only told if the server turns out to want one.
    pub why_no_password: Option<String>,
    pub is_token: bool,
    /// Whether PostgreSQL may have the password itself without TLS.
    pub may_go_in_clear: bool,
}

impl Credentials {
    pub async fn of(target: &Target, is_visit: bool) -> Result<Self, Outage> {
        let mut url = target.url.clone();
        let given = match &target.password {
            Password::AwsIam => Some(aws::token(&url).await.map_err(misconfigured)?),
            other => other.fetch(is_visit).await.map_err(misconfigured)?,
        };
        let found = match (url.engine, given) {
            (Engine::MySql, given) => {
                let in_files = from_option_files(target, &mut url).await?;
                given.map_or(in_files, Ok)
            }
            (_, Some(password)) => Ok(password),
            (_, None) => from_libpq(&url).await,
        };
        let is_token = matches!(target.password, Password::Command(_) | Password::AwsIam);
        let is_allowed = url.address.is_loopback() || target.url.tls.mode == Some(TlsMode::Disable);
        Ok(Self {
            url,
            why_no_password: found.as_ref().err().cloned(),
            password: found.ok(),
            is_token,
            may_go_in_clear: is_allowed && !is_token,
        })
    }
}

/// Fetches a token ahead of the login, so that the time it takes is not held against the server.
pub async fn prepare(target: &Target) -> Result<(), Outage> {
    match &target.password {
        Password::Command(_) => {
            (target.password.fetch(false).await.map(drop)).map_err(misconfigured)
        }
        Password::AwsIam => (aws::credentials::current().await.map(drop)).map_err(misconfigured),
        _ => Ok(()),
    }
}

/// A password, or why there is none.
type Found = Result<SecretString, String>;

async fn from_libpq(url: &ServerUrl) -> Found {
    if let Some(password) = environment::text("PGPASSWORD") {
        return Ok(password.into());
    }
    let path = environment::var("PGPASSFILE").map_or_else(|| at_home(".pgpass"), PathBuf::from);
    let shown = path.display();
    let text = read_text_aside(&path)
        .await
        .map_err(|cause| format!("{shown} cannot be read: {cause}"))?;
    if mode_of(&path).await & 0o077 != 0 {
        return Err(format!(
            "{shown} is ignored while others have access to it: chmod 600 it"
        ));
    }
    let hosts: &[&str] = match &url.address {
        Address::Host(host) => &[host],
        Address::Socket(directory) => &["localhost", &directory.to_string_lossy()],
    };
    let defaults = PgConnectOptions::new_without_pgpass();
    let user = url.user.as_deref().unwrap_or(defaults.get_username());
    // Also for visits to other databases: a role has one password for them all.
    let database = home_database(url);
    pgpass::find(
        &text,
        [hosts, &[&url.port.to_string()], &[database], &[user]],
    )
    .ok_or_else(|| format!("no line of {shown} matches"))
}

/// Also fills in the user and the TLS settings that `url` lacks.
async fn from_option_files(target: &Target, url: &mut ServerUrl) -> Result<Found, Outage> {
    let (mut files, own) = match &target.password {
        Password::MyCnf(path) => {
            let unreadable =
                |cause| misconfigured(format!("{} cannot be read: {cause}", path.display()));
            tokio::fs::File::open(path).await.map_err(unreadable)?;
            (Vec::new(), path.clone())
        }
        _ => {
            let folders = ["/etc".into(), "/etc/mysql".into()]
                .into_iter()
                .chain(environment::var("MYSQL_HOME"));
            (
                folders
                    .map(|folder| Path::new(&folder).join("my.cnf"))
                    .collect(),
                at_home(".my.cnf"),
            )
        }
    };
    let (shown, name) = (
        own.display().to_string(),
        target.configured_name().to_owned(),
    );
    files.push(own);
    let reading = tokio::task::spawn_blocking(move || my_cnf::read(&files, &name));
    let options = reading
        .await
        .map_err(misconfigured)?
        .map_err(misconfigured)?;
    url.tls.fill_from(options.tls);
    // An administrator's own file must not send their password out under the monitor's name.
    if url.user.is_some() && options.user.is_some() && url.user != options.user {
        return Ok(Err(format!("{shown} is for another user")));
    }
    url.user = url.user.take().or(options.user);
    let password = options
        .password
        .or(environment::text("MYSQL_PWD").map(Into::into));
    Ok(password.ok_or_else(|| {
        format!("there is none under [client] or [mysql] in {shown} (.mylogin.cnf is not read)")
    }))
}

async fn mode_of(path: &Path) -> u32 {
    let metadata = tokio::fs::metadata(path).await;
    metadata.map_or(0, |metadata| metadata.permissions().mode())
}
