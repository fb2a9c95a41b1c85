//! Connection URLs, read strictly: the drivers would ignore a misspelt TLS parameter, or take part of
//! a password for the host. No error here quotes anything that could be a password.

use std::fmt;
use std::net::IpAddr;
use std::path::PathBuf;

use percent_encoding::percent_decode_str;
use secrecy::SecretString;
use url::{Host, Url};

use super::other_clients;
use super::tls::{Tls, TlsMode, UnmetDemand, check_demand, plain_name};
use crate::sample::Engine;

/// Where a server is and how to log in, less the password.
#[derive(Clone, Debug, PartialEq)]
pub struct ServerUrl {
    pub engine: Engine,
    pub address: Address,
    pub port: u16,
    pub user: Option<String>,
    pub database: Option<String>,
    pub application_name: Option<String>,
    pub tls: Tls,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Address {
    Host(String),
    /// MySQL's socket file, or the directory that holds PostgreSQL's.
    Socket(PathBuf),
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum UrlError {
    #[error(
        "a key=value string is not a URL; write postgres://user@host:5432/database or mysql://user@host:3306"
    )]
    KeyValue,
    #[error("a Go DSN is not a URL; write mysql://user@host:3306")]
    GoDsn,
    #[error(
        "a JDBC URL is not accepted; drop `jdbc:` and write postgres://user@host:5432/database or mysql://user@host:3306"
    )]
    Jdbc,
    #[error(
        "the URL's scheme must be postgres://, postgresql://, mysql://, mariadb:// or pgbouncer://"
    )]
    Scheme,
    #[error(
        "the URL has an @ after its host; escape / ? # in a password as %2F %3F %23 and a later @ as %40, or use password_file"
    )]
    UnescapedPassword,
    #[error("the URL is malformed: {0}")]
    Malformed(url::ParseError),
    #[error("the URL has a % escape that is not UTF-8; escape a plain % as %25")]
    Escape,
    #[error("the URL has a #; escape it as %23")]
    Fragment,
    #[error(
        "the URL names no host; for a Unix socket write postgres://user@/database?host=/run/postgresql or mysql://user@localhost?socket=/run/mysqld/mysqld.sock"
    )]
    NoHost,
    #[error("the URL names several hosts; make each server a target of its own")]
    SeveralHosts,
    #[error("the URL's `port` is not a number from 0 to 65535")]
    Port,
    #[error(
        "the URL's TLS mode is unknown; write sslmode=disable, prefer, require, verify-ca or verify-full (or MySQL's ssl-mode=disabled, preferred, required, verify_ca or verify_identity)"
    )]
    TlsMode,
    #[error(
        "the URL parameter `{0}` is unknown; remove it if it is for another client. For TLS write sslmode=verify-full or sslmode=require (MySQL's spelling: ssl-mode=verify_identity or ssl-mode=required). The others are sslrootcert, sslcert, sslkey, host, socket, port, user, password, dbname and application_name"
    )]
    Parameter(String),
    #[error("the URL has an unknown parameter after `password`; escape & in a password as %26")]
    ParameterAfterPassword,
    #[error("the URL parameter {0}")]
    Unmet(#[from] UnmetDemand),
}

impl ServerUrl {
    /// Splits a URL into its public part and its password.
    pub fn parse(text: &str) -> Result<(Self, Option<SecretString>), UrlError> {
        let (engine, url) = split(text.trim())?;
        let mut password = url.password().map(decode).transpose()?;
        let mut host = match url.host() {
            Some(Host::Ipv6(address)) => address.to_string(),
            Some(host) => decode(&host.to_string())?,
            None => String::new(),
        };
        let mut port = url.port().unwrap_or(default_port(engine));
        let mut user = decode(url.username())?;
        let mut database = decode(url.path().trim_start_matches('/'))?;
        let mut application_name = None;
        let mut tls = Tls::default();
        let (mut after_password, mut switches) = (false, Vec::new());
        // Not `query_pairs`, which would turn a password's + into a space.
        for pair in url
            .query()
            .unwrap_or_default()
            .split('&')
            .filter(|pair| !pair.is_empty())
        {
            let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
            let value = decode(value)?;
            let file = || (!value.is_empty()).then(|| value.clone().into());
            match plain_name(key).as_str() {
                "sslmode" => tls.mode = Some(value.parse().map_err(|_| UrlError::TlsMode)?),
                "sslrootcert" | "sslca" => tls.ca = file(),
                "sslcert" => tls.certificate = file(),
                "sslkey" => tls.key = file(),
                "host" | "socket" | "unixsocket" | "socketpath" => host = value,
                "port" => port = value.parse().map_err(|_| UrlError::Port)?,
                "user" | "username" => user = value,
                "password" => (password, after_password) = (Some(value), true),
                "dbname" | "database" => database = value,
                "applicationname" => application_name = Some(value),
                name if other_clients::is_ignored(name) || check_demand(key, &value)? => {}
                name => match other_clients::tls_switch(name, &value) {
                    Some(mode) => switches.push(mode),
                    None if after_password => return Err(UrlError::ParameterAfterPassword),
                    None => return Err(UrlError::Parameter(key.to_owned())),
                },
            }
        }
        // A switch that is off says no more than the default does.
        switches.retain(|mode| *mode != TlsMode::Prefer);
        tls.mode = tls.mode.max(switches.into_iter().max());
        let address = match host.as_str() {
            "" | NO_HOST => return Err(UrlError::NoHost),
            path if path.starts_with('/') => Address::Socket(path.into()),
            hosts if hosts.contains(',') => return Err(UrlError::SeveralHosts),
            _ => Address::Host(host),
        };
        let given = |text: String| Some(text).filter(|text| !text.is_empty());
        let url = Self {
            engine,
            address,
            port,
            user: given(user),
            database: given(database),
            application_name,
            tls,
        };
        Ok((url, password.map(SecretString::from)))
    }

    /// `host:port`, which also serves in a route.
    pub fn default_name(&self) -> String {
        match &self.address {
            Address::Host(_) => self.to_string(),
            Address::Socket(_) => format!("localhost:{}", self.port),
        }
    }
}

impl Address {
    pub fn is_loopback(&self) -> bool {
        matches!(self, Self::Host(host)
            if host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback()))
    }
}

impl fmt::Display for ServerUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.address {
            Address::Host(host) if host.contains(':') => write!(f, "[{host}]:{}", self.port),
            Address::Host(host) => write!(f, "{host}:{}", self.port),
            Address::Socket(path) => write!(f, "{}", path.display()),
        }
    }
}

/// Stands in for the host in libpq's `user@/database?host=/dir`, which the `url` crate refuses.
const NO_HOST: &str = "no-host.invalid";

fn split(text: &str) -> Result<(Engine, Url), UrlError> {
    if text.starts_with("jdbc:") {
        return Err(UrlError::Jdbc);
    }
    let has = |parts: &[&str]| parts.iter().any(|part| text.contains(part));
    let Some((scheme, rest)) = text
        .split_once("://")
        .filter(|_| !has(&["@tcp(", "@unix("]))
    else {
        let is_key = |key: &str| {
            key.chars()
                .all(|c| c.is_ascii_alphabetic() || " _".contains(c))
        };
        return Err(match text.split_once('=') {
            Some((key, _)) if is_key(key) && !has(&["://"]) => UrlError::KeyValue,
            _ if has(&["tcp(", "tcp6(", "unix(", "@(", "@/"]) => UrlError::GoDsn,
            _ => UrlError::Scheme,
        });
    };
    // SQLAlchemy names its driver after a plus.
    let engine = match scheme.to_ascii_lowercase().split('+').next() {
        Some("postgres" | "postgresql" | "postgis" | "pgsql" | "psql") => Engine::Postgres,
        Some("mysql" | "mysql2" | "mariadb" | "trilogy" | "mysqlgis") => Engine::MySql,
        Some("pgbouncer") => Engine::PgBouncer,
        _ => return Err(UrlError::Scheme),
    };
    let (authority, tail) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
    if tail.contains('@') {
        return Err(UrlError::UnescapedPassword);
    }
    if tail.contains('#') {
        return Err(UrlError::Fragment);
    }
    let (login, place) = authority.split_at(authority.rfind('@').map_or(0, |at| at + 1));
    if place.contains(',') {
        return Err(UrlError::SeveralHosts);
    }
    let filler = if place.is_empty() || place.starts_with(':') {
        NO_HOST
    } else {
        ""
    };
    let url =
        Url::parse(&format!("db://{login}{filler}{place}{tail}")).map_err(UrlError::Malformed)?;
    Ok((engine, url))
}

fn decode(text: &str) -> Result<String, UrlError> {
    percent_decode_str(text)
        .decode_utf8()
        .map(String::from)
        .map_err(|_| UrlError::Escape)
}

fn default_port(engine: Engine) -> u16 {
    match engine {
        Engine::Postgres => 5432,
        Engine::MySql => 3306,
        Engine::PgBouncer => 6432,
    }
}

#[cfg(test)]
mod tests {
    use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
    use secrecy::ExposeSecret;

    use super::*;
    use crate::config::awkward_text;

    #[test]
    fn names_and_passwords_are_read_as_meant() {
        for (text, name, password) in [
            ("postgres://u:a@b:c +d@db/shop", "db:5432", "a@b:c +d"),
            ("MariaDB://u:a%2Fb@[::1]:3307", "[::1]:3307", "a/b"),
            ("pgbouncer://db?user=u&password=a+b", "db:6432", "a+b"),
            (
                "postgres://u:p@/shop?host=/run/pg&port=5433",
                "localhost:5433",
                "p",
            ),
            ("postgresql://u:p@%2Frun%2Fpg/shop", "localhost:5432", "p"),
            (
                "postgres://u:p@:5433/shop?host=/run/pg",
                "localhost:5433",
                "p",
            ),
        ] {
            let (url, secret) = ServerUrl::parse(text).unwrap();
            assert_eq!(url.default_name(), name);
            assert_eq!(url.user.as_deref(), Some("u"));
            assert_eq!(secret.unwrap().expose_secret(), password);
        }
    }

    #[test]
    fn an_escaped_login_is_read_back_exactly() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..5000 {
            let plain = [(); 3].map(|()| awkward_text(&mut random));
            let [user, password, database] = plain
                .each_ref()
                .map(|text| utf8_percent_encode(text, NON_ALPHANUMERIC));
            for text in [
                format!("postgres://{user}:{password}@db:1/d{database}"),
                format!("mysql://db:1?password={password}&user={user}&dbname=d{database}"),
            ] {
                let (url, secret) = ServerUrl::parse(&text).unwrap();
                assert_eq!(url.default_name(), "db:1");
                assert_eq!(url.user.as_ref(), Some(&plain[0]));
                assert_eq!(secret.unwrap().expose_secret(), plain[1]);
                assert_eq!(url.database, Some(format!("d{}", plain[2])));
            }
        }
    }

    #[test]
    fn an_unescaped_password_is_never_shown_and_never_moves_the_login() {
        let mut random = fastrand::Rng::with_seed(4);
        for _ in 0..20_000 {
            let [before, after] = [(); 2].map(|()| awkward_text(&mut random));
            let password = format!("{before}hunter2{after}");
            for text in [
                format!("postgres://u:{password}@db:1/shop"),
                format!("mysql://u@db:1?password={password}"),
                format!("host=db password={password}"),
                format!("u:{password}@tcp(db:1)/"),
            ] {
                let shown = match ServerUrl::parse(&text) {
                    Ok((url, _)) => {
                        assert_eq!(url.default_name(), "db:1", "{text}");
                        assert_eq!(url.user.as_deref(), Some("u"), "{text}");
                        format!("{url:?}")
                    }
                    Err(error) => error.to_string(),
                };
                assert!(!shown.contains("hunter2"), "{text}: {shown}");
            }
        }
    }

    #[test]
    fn either_familys_tls_spelling_is_honoured() {
        for text in [
            "mysql://db?sslMode=VERIFY_IDENTITY",
            "mysql://db?sslmode=verify-full",
            "postgres://db?ssl_mode=verify_identity",
        ] {
            assert_eq!(
                ServerUrl::parse(text).unwrap().0.tls.mode,
                Some(TlsMode::VerifyFull)
            );
        }
    }

    #[test]
    fn what_hosts_and_frameworks_write_is_read_and_no_switch_weakens_another() {
        use TlsMode::{Disable, Require, VerifyCa, VerifyFull};
        for (text, mode) in [
            (
                "postgresql+psycopg2://u@db?connect_timeout=5&options=-c%20a%3Db",
                None,
            ),
            (
                "postgres://u@db?schema=public&pgbouncer=true&connection_limit=1&sslrootcert=",
                None,
            ),
            (
                "postgres://u@db?sslmode=require&supa=base-pooler.x&channel_binding=prefer",
                Some(Require),
            ),
            ("postgres://u@db?ssl=true", Some(Require)),
            (
                "postgres://u@db?sslmode=verify-ca&ssl=false",
                Some(VerifyCa),
            ),
            ("mysql2://u@db?reconnect=true&encoding=utf8mb4&pool=5", None),
            (
                "mysql+mysql_connector://u@db?ssl_verify_identity=true&ssl-mode=required",
                Some(VerifyFull),
            ),
            (
                r#"mysql://u@db?ssl={"rejectUnauthorized":true}"#,
                Some(VerifyFull),
            ),
            ("mysql://u@db?sslaccept=strict", Some(VerifyFull)),
            (
                "mysql://u@db?useSSL=false&verifyServerCertificate=false",
                Some(Disable),
            ),
        ] {
            assert_eq!(
                ServerUrl::parse(text).expect(text).0.tls.mode,
                mode,
                "{text}"
            );
        }
    }

    #[test]
    fn a_promise_that_cannot_be_kept_is_refused_by_name() {
        for pair in [
            "channel_binding=require",
            "sslpassword=hunter2",
            "sslcrl=a",
            "ssl_min_protocol_version=TLSv1.3",
        ] {
            let error = ServerUrl::parse(&format!("postgres://db?{pair}"))
                .unwrap_err()
                .to_string();
            let named = format!("`{}` asks for", pair.split('=').next().unwrap());
            assert!(
                error.contains(&named) && !error.contains("hunter2"),
                "{error}"
            );
        }
    }

    #[test]
    fn what_could_log_in_elsewhere_is_refused_without_the_password() {
        for (text, expected) in [
            ("host=db password=hunter2", UrlError::KeyValue),
            ("u:hunter2@tcp(db:3306)/", UrlError::GoDsn),
            ("jdbc:postgresql://db/d?password=hunter2", UrlError::Jdbc),
            ("u:hunter2@localhost:5432", UrlError::Scheme),
            ("postgres://u:123/hunter2@db", UrlError::UnescapedPassword),
            ("postgres://u:a@b/hunter2@db", UrlError::UnescapedPassword),
            ("postgres://u:123#hunter2@db", UrlError::UnescapedPassword),
            ("postgres://u:hunter2%ff@db", UrlError::Escape),
            ("postgres://u:hunter2@a:1,b:2", UrlError::SeveralHosts),
            ("postgres://u:hunter2@/shop", UrlError::NoHost),
            (
                "postgres://db?password=a&hunter2",
                UrlError::ParameterAfterPassword,
            ),
            (
                "postgres://db?sslmod=hunter2",
                UrlError::Parameter("sslmod".into()),
            ),
            ("u:hunter2@/shop?parseTime=true", UrlError::GoDsn),
            ("u:hunter2@(db:3306)/shop?charset=utf8", UrlError::GoDsn),
            (
                "mysql://u:hunter2@db?tls=true",
                UrlError::Parameter("tls".into()),
            ),
            ("mysql://u:hunter2@db?ssl-mode=yes", UrlError::TlsMode),
        ] {
            let error = ServerUrl::parse(text).unwrap_err();
            assert!(!error.to_string().contains("hunter2"));
            assert_eq!(error, expected, "{text}");
        }
    }
}
