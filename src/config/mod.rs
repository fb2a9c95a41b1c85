//! What to watch and how: targets from a TOML file or from bare URLs.

mod aurora;
mod custom_queries;
mod file;
pub mod my_cnf;
mod other_clients;
mod password;
mod password_command;
pub mod pgpass;
mod shard;
mod stamps;
mod text_file;
pub mod thresholds;
mod tls;
mod url;
mod version_range;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;

pub use self::aurora::Following;
pub use self::custom_queries::{CustomColumn, CustomQuery, Refusal, Usage};
pub use self::password::{Password, PasswordError, without_line_ends};
pub use self::shard::Shard;
pub use self::stamps::Stamps;
pub use self::text_file::{read_text, read_text_aside};
pub use self::thresholds::{Threshold, Thresholds};
pub use self::tls::{Tls, TlsMode, check_demand};
pub use self::url::{Address, ServerUrl, UrlError};
use crate::sample::Collector;
use crate::sql_text::TextPolicy;

#[derive(Clone, Debug, Default)]
pub struct Config {
    pub settings: Arc<Settings>,
    pub targets: Vec<Arc<Target>>,
}

/// What other parts of dbtriage declare, and a config file is held to.
pub struct Declared {
    pub thresholds: BTreeMap<&'static str, Threshold>,
    /// Names that a target's own labels may not take.
    pub labels: BTreeSet<&'static str>,
}

/// The settings that all targets share.
#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    pub interval: Duration,
    pub slow_interval: Duration,
    pub window: Duration,
    pub statement_text: TextPolicy,
    pub explain: bool,
    pub retention: Duration,
    pub activity_retention: Duration,
    pub activity_max_bytes: u64,
    /// What a target has unless it says otherwise.
    pub exporter_metrics: bool,
    pub exporter_interval: Duration,
    pub state_dir: Option<PathBuf>,
    pub thresholds: Thresholds,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            interval: Duration::from_secs(1),
            slow_interval: Duration::from_secs(30),
            window: Duration::from_secs(60),
            statement_text: TextPolicy::Redacted,
            explain: false,
            retention: Duration::from_secs(30 * 24 * 3600),
            activity_retention: Duration::from_secs(30 * 24 * 3600),
            activity_max_bytes: 768 << 20,
            exporter_metrics: false,
            exporter_interval: Duration::from_secs(15),
            state_dir: None,
            thresholds: Thresholds::default(),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Target {
    pub name: String,
    pub url: ServerUrl,
    pub password: Password,
    pub settings: Arc<Settings>,
    /// The shared thresholds with this target's overrides applied.
    pub thresholds: Thresholds,
    pub cluster: Option<String>,
    pub following: Following,
    pub labels: BTreeMap<String, String>,
    pub disabled_collectors: BTreeSet<Collector>,
    pub long_running_users: Vec<String>,
    pub cores: Option<u32>,
    pub disks: Option<u32>,
    /// Connection slots to keep free for migrations and people.
    pub reserve: Option<u32>,
    pub pools: Vec<Pool>,
    pub exporter_metrics: bool,
    pub custom_queries: Vec<Arc<CustomQuery>>,
}

/// An application's connection pool, as its owner declares it.
#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(deny_unknown_fields)]
pub struct Pool {
    pub application: String,
    /// Whom it logs in as; by default, whoever its sessions are seen to be.
    pub user: Option<String>,
    pub instances: u32,
    pub size: u32,
    /// What `instances` is multiplied by during a rolling deploy.
    #[serde(default = "no_surge")]
    pub surge: f64,
}

fn no_surge() -> f64 {
    1.0
}

impl Target {
    /// A target with no settings of its own, named `host:port`.
    pub fn from_url(url: &str, settings: &Arc<Settings>) -> Result<Self, UrlError> {
        let (url, password) = ServerUrl::parse(url)?;
        Ok(Self {
            name: url.default_name(),
            url,
            password: password.map_or(Password::Absent, Password::Literal),
            settings: Arc::clone(settings),
            thresholds: settings.thresholds.clone(),
            cluster: None,
            following: Following::Nothing,
            labels: BTreeMap::new(),
            disabled_collectors: BTreeSet::new(),
            long_running_users: Vec::new(),
            cores: None,
            disks: None,
            reserve: None,
            pools: Vec::new(),
            exporter_metrics: settings.exporter_metrics,
            custom_queries: Vec::new(),
        })
    }

    /// Whether connections that were made for `other` serve this one too.
    pub fn has_login_of(&self, other: &Self) -> bool {
        self.url == other.url && self.password == other.password
    }

    /// Whether `other` is another target of this one's cluster.
    pub fn is_peer_of(&self, other: &Self) -> bool {
        self.cluster.is_some() && self.cluster == other.cluster && self.name != other.name
    }

    pub fn collects(&self, collector: Collector) -> bool {
        !self.disabled_collectors.contains(&collector)
    }
}

#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    #[error("cannot read {}: {cause}", path.display())]
    Unreadable {
        path: PathBuf,
        cause: std::io::Error,
    },
    #[error("{}, line {line}: {problem}", path.display())]
    Invalid {
        path: PathBuf,
        line: usize,
        problem: String,
    },
    #[error("URL {position} on the command line: {cause}")]
    Url { position: usize, cause: UrlError },
    #[error("two targets are named {0:?}; give each its own `name` in a config file")]
    DuplicateName(String),
    #[error(
        "nothing to watch: give a URL such as postgres://monitor@db:5432, or a [[target]] in --config.file"
    )]
    NoTargets,
}

impl Config {
    /// The file's targets, followed by one for each bare URL.
    pub fn load(
        file: Option<&Path>,
        urls: &[String],
        declared: &Declared,
    ) -> Result<Self, ConfigError> {
        Self::load_stamped(file, urls, declared, &mut Stamps::default())
    }

    /// Adds each file that it reads to `stamps`, even if it then fails.
    pub fn load_stamped(
        file: Option<&Path>,
        urls: &[String],
        declared: &Declared,
        stamps: &mut Stamps,
    ) -> Result<Self, ConfigError> {
        let config = file.map(|path| file::read(path, declared, stamps));
        let mut config = config.transpose()?.unwrap_or_default();
        for (position, url) in (1..).zip(urls) {
            let target = Target::from_url(url, &config.settings)
                .map_err(|cause| ConfigError::Url { position, cause })?;
            config.targets.push(Arc::new(target));
        }
        let mut names = BTreeSet::new();
        if let Some(twin) = config
            .targets
            .iter()
            .find(|target| !names.insert(&target.name))
        {
            return Err(ConfigError::DuplicateName(twin.name.clone()));
        }
        Ok(config)
    }

    /// For commands that have nothing to do without a target.
    pub fn with_targets(self) -> Result<Self, ConfigError> {
        let has_targets = !self.targets.is_empty();
        has_targets.then_some(self).ok_or(ConfigError::NoTargets)
    }
}

/// Text that is rich in what URLs and password files treat specially, for property tests.
#[cfg(test)]
fn awkward_text(random: &mut fastrand::Rng) -> String {
    let alphabet: Vec<char> = r#"#;?@/%:$ \\'"*=&+[]!,.-nst41é😀"#.chars().collect();
    (0..random.usize(1..12))
        .map(|_| alphabet[random.usize(..alphabet.len())])
        .collect()
}
