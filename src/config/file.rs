//! The TOML file. Errors give a line number but never the line, which may hold a password.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use humantime::format_duration;
use humantime_serde::Serde;
use serde::Deserialize;
use toml::Spanned;

use super::custom_queries::QueryFiles;
use super::password_command::PasswordCommand;
use crate::human;
use crate::names::is_prometheus_name;

use super::{
    Address, Config, ConfigError, Declared, Following, Password, Pool, Settings, Stamps, Target,
    Thresholds,
};

use crate::sample::{Collector, Engine};
use crate::sql_text::{Dialect, TextPolicy};

const DAY: Duration = Duration::from_secs(24 * 3600);
const MIN_ACTIVITY_BYTES: u64 = 1 << 20;

type GivenDuration = Option<Spanned<Serde<Duration>>>;

type Overrides = BTreeMap<Spanned<String>, toml::Value>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    interval: GivenDuration,
    slow_interval: GivenDuration,
    window: GivenDuration,
    retention: GivenDuration,
    activity_retention: GivenDuration,
    activity_max_bytes: Option<Spanned<u64>>,
    statement_text: Option<TextPolicy>,
    explain: Option<bool>,
    exporter_metrics: Option<bool>,
    exporter_interval: GivenDuration,
    state_dir: Option<PathBuf>,
    #[serde(default)]
    thresholds: Overrides,
    #[serde(default)]
    target: Vec<TargetTable>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TargetTable {
    name: Option<Spanned<String>>,
    url: Spanned<String>,
    /// Any value, because serde's type error would quote an unquoted numeric password.
    password: Option<Spanned<toml::Value>>,
    password_file: Option<PathBuf>,
    password_env: Option<String>,
    /// A line for the shell, or a list of words. It may hold a secret too.
    password_command: Option<Spanned<toml::Value>>,
    my_cnf: Option<Spanned<PathBuf>>,
    #[serde(default)]
    aws_iam: bool,
    #[serde(default)]
    follow_aurora_instances: bool,
    exporter_metrics: Option<bool>,
    custom_queries: Option<Spanned<Vec<PathBuf>>>,
    cluster: Option<String>,
    #[serde(default)]
    labels: BTreeMap<Spanned<String>, String>,
    disable_collectors: Option<Spanned<BTreeSet<Collector>>>,
    #[serde(default)]
    long_running_users: Vec<String>,
    cores: Option<u32>,
    disks: Option<u32>,
    reserve: Option<u32>,
    #[serde(default)]
    thresholds: Overrides,
    #[serde(default)]
    pool: Vec<Spanned<Pool>>,
}

struct Problem {
    offset: usize,
    message: String,
}

fn problem<T>(place: &Spanned<T>, message: impl ToString) -> Problem {
    Problem {
        offset: place.span().start,
        message: message.to_string(),
    }
}

pub(super) fn read(
    path: &Path,
    declared: &Declared,
    stamps: &mut Stamps,
) -> Result<Config, ConfigError> {
    stamps.add(path);
    let text = super::read_text(path).map_err(|cause| ConfigError::Unreadable {
        path: path.to_owned(),
        cause,
    })?;
    parse(&text, path, declared, &mut QueryFiles::new(stamps))
}

fn parse(
    text: &str,
    path: &Path,
    declared: &Declared,
    files: &mut QueryFiles<'_>,
) -> Result<Config, ConfigError> {
    toml::from_str::<File>(text)
        .map_err(|error| Problem {
            offset: error.span().map_or(0, |span| span.start),
            message: without_secrets(error.message()),
        })
        .and_then(|file| file.into_config(path.parent().unwrap_or(Path::new("")), declared, files))
        .map_err(|Problem { offset, message }| ConfigError::Invalid {
            path: path.to_owned(),
            line: 1 + text
                .bytes()
                .take(offset)
                .filter(|byte| *byte == b'\n')
                .count(),
            problem: message,
        })
}

/// Serde quotes a value that is in the wrong place, as in `target = ["mysql://user:password@db"]`.
fn without_secrets(message: &str) -> String {
    match message.rsplit_once(", expected ") {
        Some((found, _)) if found.contains(['@', '=']) || found.contains("://") => {
            "a URL belongs in the `url` of a [[target]] table".to_owned()
        }
        Some((_, "any valid TOML value")) => "a number that long must be in quotes".to_owned(),
        _ => message.replace("struct TargetTable", "a [[target]] table"),
    }
}

impl File {
    fn into_config(
        self,
        directory: &Path,
        declared: &Declared,
        files: &mut QueryFiles<'_>,
    ) -> Result<Config, Problem> {
        let default = Settings::default();
        let usual = Duration::from_millis(50)..=DAY;
        let ages = Duration::from_secs(1)..=DAY * 36_525;
        if let Some(given) =
            (self.activity_max_bytes.as_ref()).filter(|given| *given.get_ref() < MIN_ACTIVITY_BYTES)
        {
            return Err(problem(
                given,
                format!("`activity_max_bytes` must be {MIN_ACTIVITY_BYTES} at least"),
            ));
        }
        let settings = Arc::new(Settings {
            interval: within("interval", self.interval, &usual)?.unwrap_or(default.interval),
            slow_interval: within("slow_interval", self.slow_interval, &usual)?
                .unwrap_or(default.slow_interval),
            window: within("window", self.window, &usual)?.unwrap_or(default.window),
            retention: within("retention", self.retention, &ages)?.unwrap_or(default.retention),
            activity_retention: within("activity_retention", self.activity_retention, &ages)?
                .unwrap_or(default.activity_retention),
            activity_max_bytes: self
                .activity_max_bytes
                .map_or(default.activity_max_bytes, Spanned::into_inner),
            statement_text: self.statement_text.unwrap_or(default.statement_text),
            explain: self.explain.unwrap_or(default.explain),
            exporter_metrics: self.exporter_metrics.unwrap_or(default.exporter_metrics),
            exporter_interval: within("exporter_interval", self.exporter_interval, &usual)?
                .unwrap_or(default.exporter_interval),
            state_dir: self.state_dir.map(|path| directory.join(path)),
            thresholds: thresholds(&self.thresholds, default.thresholds, declared)?,
        });
        let targets = self
            .target
            .into_iter()
            .map(|table| {
                table
                    .into_target(&settings, directory, declared, files)
                    .map(Arc::new)
            })
            .collect::<Result<_, _>>()?;
        Ok(Config { settings, targets })
    }
}

fn thresholds(
    given: &Overrides,
    mut base: Thresholds,
    all: &Declared,
) -> Result<Thresholds, Problem> {
    for (name, value) in given {
        let Some(threshold) = all.thresholds.get(name.get_ref().as_str()) else {
            let known = human::list(all.thresholds.keys().map(|name| format!("`{name}`")), 99);
            let message = format!("unknown field `{name}`, expected one of {known}");
            return Err(problem(name, message));
        };
        (base.set(*threshold, value.clone()))
            .map_err(|error| problem(name, without_secrets(error.message())))?;
    }
    Ok(base)
}

fn check_label(name: &str, declared: &Declared) -> Result<(), String> {
    let fault = match is_prometheus_name(name) {
        false => {
            "is not a Prometheus label name: use letters, digits and _, and start with neither a digit nor __"
        }
        true if declared.labels.contains(name) => {
            "is built in and cannot be set; choose another name"
        }
        true => return Ok(()),
    };
    Err(format!("the label `{name}` {fault}"))
}

fn within(
    key: &str,
    given: GivenDuration,
    allowed: &RangeInclusive<Duration>,
) -> Result<Option<Duration>, Problem> {
    match given {
        Some(given) if !allowed.contains(&**given.get_ref()) => {
            let (min, max) = (
                format_duration(*allowed.start()),
                format_duration(*allowed.end()),
            );
            Err(problem(
                &given,
                format!("`{key}` must be between {min} and {max}"),
            ))
        }
        given => Ok(given.map(|given| given.into_inner().into_inner())),
    }
}

impl TargetTable {
    fn into_target(
        self,
        settings: &Arc<Settings>,
        directory: &Path,
        declared: &Declared,
        files: &mut QueryFiles<'_>,
    ) -> Result<Target, Problem> {
        let mut target = Target::from_url(self.url.get_ref(), settings)
            .map_err(|error| problem(&self.url, error))?;
        target.url.tls.resolve_paths(directory);
        if let Some(my_cnf) = &self.my_cnf
            && target.url.engine != Engine::MySql
        {
            return Err(problem(my_cnf, "`my_cnf` is for MySQL targets only"));
        }
        if self.aws_iam
            && (target.url.user.is_none() || matches!(target.url.address, Address::Socket(_)))
        {
            return Err(problem(
                &self.url,
                "`aws_iam` needs a user and a host in the URL",
            ));
        }
        if let Some(name) = &self.name {
            if name.get_ref().trim().is_empty() {
                return Err(problem(name, "`name` is empty"));
            }
            name.get_ref().clone_into(&mut target.name);
        }
        if self.follow_aurora_instances {
            target.following =
                Following::instances_at(&target.url).map_err(|why| problem(&self.url, why))?;
            if let Some(disabled) = &self.disable_collectors
                && disabled.get_ref().contains(&Collector::AuroraInstances)
            {
                return Err(problem(
                    disabled,
                    "`follow_aurora_instances` needs the collector `aurora_instances`",
                ));
            }
        }
        for label in self.labels.keys() {
            check_label(label.get_ref(), declared).map_err(|error| problem(label, error))?;
        }
        if let Some(disabled) = &self.disable_collectors
            && disabled.get_ref().contains(&Collector::Sessions)
        {
            return Err(problem(
                disabled,
                "`sessions` cannot be disabled: every diagnosis builds on it",
            ));
        }
        if let Some(pool) = self
            .pool
            .iter()
            .find(|pool| !(1.0..=100.0).contains(&pool.get_ref().surge))
        {
            return Err(problem(pool, "`surge` must be between 1 and 100"));
        }
        if let Some(given) = &self.custom_queries {
            let dialect = match target.url.engine {
                Engine::Postgres => Dialect::Postgres,
                Engine::MySql => Dialect::MySql,
                Engine::PgBouncer => {
                    return Err(problem(
                        given,
                        "PgBouncer's console runs no `custom_queries`",
                    ));
                }
            };
            let paths = given.get_ref().iter().map(|path| directory.join(path));
            target.custom_queries =
                (files.queries(paths, dialect)).map_err(|error| problem(given, error))?;
        }
        Ok(Target {
            exporter_metrics: self.exporter_metrics.unwrap_or(target.exporter_metrics),
            password: self.one_password(target.password.clone(), directory)?,
            thresholds: thresholds(&self.thresholds, target.thresholds, declared)?,
            cluster: (self.cluster)
                .or_else(|| self.follow_aurora_instances.then(|| target.name.clone())),
            labels: self
                .labels
                .into_iter()
                .map(|(name, value)| (name.into_inner(), value))
                .collect(),
            disabled_collectors: self
                .disable_collectors
                .map(Spanned::into_inner)
                .unwrap_or_default(),
            long_running_users: self.long_running_users,
            cores: self.cores,
            disks: self.disks,
            reserve: self.reserve,
            pools: self.pool.into_iter().map(Spanned::into_inner).collect(),
            ..target
        })
    }

    fn one_password(&self, from_url: Password, directory: &Path) -> Result<Password, Problem> {
        let literal = self
            .password
            .as_ref()
            .map(|given| match given.get_ref().as_str() {
                Some(password) => Ok(Password::Literal(password.into())),
                None => Err(problem(given, "`password` must be in quotes")),
            });
        let command = self
            .password_command
            .as_ref()
            .map(|given| command(given, directory));
        let mut given = [
            Some(from_url).filter(|password| !matches!(password, Password::Absent)),
            literal.transpose()?,
            self.password_file
                .as_ref()
                .map(|path| Password::File(directory.join(path))),
            self.password_env.clone().map(Password::Env),
            command.transpose()?,
            self.aws_iam.then_some(Password::AwsIam),
            self.my_cnf
                .as_ref()
                .map(|path| Password::MyCnf(directory.join(path.get_ref()))),
        ]
        .into_iter()
        .flatten();
        match (given.next(), given.next()) {
            (password, None) => Ok(password.unwrap_or(Password::Absent)),
            _ => Err(problem(
                &self.url,
                "this target has several passwords; keep one of the URL's, `password`, `password_file`, `password_env`, `password_command`, `aws_iam` and `my_cnf`",
            )),
        }
    }
}

fn command(given: &Spanned<toml::Value>, directory: &Path) -> Result<Password, Problem> {
    let words = match given.get_ref() {
        toml::Value::String(line) if !line.trim().is_empty() => Some(vec!["/bin/sh", "-c", line]),
        toml::Value::Array(words) => words.iter().map(toml::Value::as_str).collect(),
        _ => None,
    };
    let command = words
        .and_then(|words| PasswordCommand::new(&words, directory))
        .ok_or_else(|| {
            problem(
                given,
                "`password_command` must be a line for the shell, or a list of words in quotes",
            )
        })?;
    Ok(Password::Command(Arc::new(command)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::thresholds::{IDLE_IN_TRANSACTION, LOCK_WAIT, LONG_TRANSACTION};

    fn parsed(text: &str) -> Result<Config, String> {
        parse(
            text,
            Path::new("/etc/dbtriage/config.toml"),
            &crate::declared(),
            &mut QueryFiles::new(&mut Stamps::default()),
        )
        .map_err(|error| error.to_string())
    }

    #[test]
    fn a_target_overrides_only_the_thresholds_that_it_names() {
        let config = parsed(
            "\u{feff}[thresholds]\r\nlock_wait = '5s'\r\n[[target]]\r\nurl = 'mysql://db?ssl-ca=ca.pem'\r\n\
             password_file = 'p'\r\n[target.thresholds]\r\nlong_transaction = '1h'\r\n",
        )
        .unwrap();
        let target = &config.targets[0];
        assert_eq!(target.name, "db:3306");
        assert_eq!(target.thresholds.get(LOCK_WAIT), 5.0);
        assert_eq!(target.thresholds.get(LONG_TRANSACTION), 3600.0);
        assert_eq!(target.thresholds.get(IDLE_IN_TRANSACTION), 30.0);
        assert_eq!(
            target.url.tls.ca.as_deref(),
            Some(Path::new("/etc/dbtriage/ca.pem"))
        );
        assert!(
            matches!(&target.password, Password::File(path) if path == Path::new("/etc/dbtriage/p"))
        );
    }

    #[test]
    fn the_example_config_loads_and_shows_the_defaults() {
        let config = parsed(include_str!("../../deploy/dbtriage.toml")).unwrap();
        assert_eq!(*config.settings, Settings::default());
        assert!(!config.targets.is_empty());
    }

    #[test]
    fn mistakes_are_named_by_line_and_hold_no_password() {
        let target = "[[target]]\nurl = 'mysql://db'\n";
        for (text, expected) in [
            (
                "intervall = '1s'".to_owned(),
                "line 1: unknown field `intervall`",
            ),
            (
                "\ninterval = '0s'".to_owned(),
                "line 2: `interval` must be between",
            ),
            (
                "[thresholds]\nxmin_age = '1h'".to_owned(),
                "line 2: invalid type",
            ),
            (
                "[thresholds]\nlock = 1".to_owned(),
                "line 2: unknown field `lock`",
            ),
            ("window = 'soon'".to_owned(), "line 1: invalid value"),
            (
                "target = ['mysql://u:31337@db']".to_owned(),
                "line 1: a URL belongs",
            ),
            (
                format!("{target}password = 31337"),
                "line 3: `password` must be in quotes",
            ),
            (
                format!("{target}password = 99999999999999999931337"),
                "line 3",
            ),
            (format!("{target}password = \"31337"), "line 3"),
            (
                format!("{target}pasword = '31337'"),
                "line 3: unknown field `pasword`",
            ),
            (
                format!("{target}password = '31337'\npassword_env = 'P'"),
                "several passwords",
            ),
            (
                format!("{target}password_command = ['echo', 31337]"),
                "line 3: `password_command` must be",
            ),
            (
                format!("{target}labels = {{ user = 'x' }}"),
                "line 3: the label `user`",
            ),
            (
                format!("{target}labels = {{ a-b = 'x' }}"),
                "line 3: the label `a-b`",
            ),
            (
                format!("{target}disable_collectors = ['lock']"),
                "unknown variant `lock`",
            ),
        ] {
            let error = parsed(&text).unwrap_err();
            assert!(
                error.contains(expected) && !error.contains("31337"),
                "{error}"
            );
        }
    }
}
