//! What one login uses: the target's settings, with their gaps filled from where the official clients look.

use std::io::ErrorKind;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use secrecy::SecretString;
use sqlx::postgres::PgConnectOptions;

use super::home_database;
use crate::config::{Address, Password, ServerUrl, Target, my_cnf, pgpass, read_text_aside};
use crate::sample::{Engine, Outage, OutageReason};

pub struct Credentials {
    pub url: ServerUrl,
    pub password: Option<SecretString>,
    /// Why there is no password. It is only told if the server turns out to want one.
    pub kind: Option<String>,
}

impl Credentials {
    pub async fn of(target: &Target, is_visit: bool) -> Result<Self, Outage> {
        let mut url = target.url.clone();
        let given = target
            .password
            .fetch(is_visit)
            .await
            .map_err(misconfigured)?;
        let found = match given {
            Some(password) => Ok(password),
            None if url.engine == Engine::MySql => from_my_cnf(target, &mut url).await?,
            None => from_libpq(&url).await,
        };
        Ok(Self {
            url,
            kind: found.as_ref().err().cloned(),
            password: found.ok(),
        })
    }
}

/// Runs a `password_command` ahead of the login, so that the time it takes is not held against the server.
pub async fn prepare(target: &Target) -> Result<(), Outage> {
    if matches!(target.password, Password::Command(_)) {
        target.password.fetch(false).await.map_err(misconfigured)?;
    }
    Ok(())
}

fn misconfigured(why: impl ToString) -> Outage {
    OutageReason::Misconfigured.because(why)
}

fn at_home(name: &str) -> PathBuf {
    std::env::home_dir()
        .unwrap_or_else(|| "/".into())
        .join(name)
}

/// A password, or why there is none.
type Found = Result<SecretString, String>;

async fn from_libpq(url: &ServerUrl) -> Found {
    if let Ok(password) = std::env::var("PGPASSWORD") {
        return Ok(password.into());
    }
    let path = std::env::var_os("PGPASSFILE").map_or_else(|| at_home(".pgpass"), PathBuf::from);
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
async fn from_my_cnf(target: &Target, url: &mut ServerUrl) -> Result<Found, Outage> {
    let (path, is_named) = match &target.password {
        Password::MyCnf(path) => (path.clone(), true),
        _ => (at_home(".my.cnf"), false),
    };
    let shown = path.display();
    let text = match read_text_aside(&path).await {
        Ok(text) => text,
        Err(cause) => {
            let why = format!("{shown} cannot be read: {cause}");
            let is_absent = matches!(
                cause.kind(),
                ErrorKind::NotFound | ErrorKind::NotADirectory | ErrorKind::PermissionDenied
            );
            return if is_absent && !is_named {
                Ok(Err(why))
            } else {
                Err(misconfigured(why))
            };
        }
    };
    if mode_of(&path).await & 0o002 != 0 {
        return Err(misconfigured(format!(
            "anyone may write to {shown}: chmod 600 it"
        )));
    }
    let mut options = my_cnf::parse(&text, &target.name)
        .map_err(|error| misconfigured(format!("{shown}, {error}")))?;
    options
        .tls
        .resolve_paths(path.parent().unwrap_or(Path::new("")));
    url.tls.fill_from(options.tls);
    // An administrator's own file must not send their password out under the monitor's name.
    if url.user.is_some() && options.user.is_some() && url.user != options.user {
        return Ok(Err(format!("{shown} is for another user")));
    }
    url.user = url.user.take().or(options.user);
    Ok(options
        .password
        .ok_or_else(|| format!("{shown} has none under [client]")))
}

async fn mode_of(path: &Path) -> u32 {
    let metadata = tokio::fs::metadata(path).await;
    metadata.map_or(0, |metadata| metadata.permissions().mode())
}
