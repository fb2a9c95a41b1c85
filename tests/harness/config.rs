//! dbtriage's settings file.

use std::collections::BTreeMap;
use std::fmt;

use serde_json::Value;

use super::{PRIMARY, REPLICA, Server};

/// The name of the target of [`Config::watching`].
pub const TARGET: &str = "db";

/// Values are strings, numbers, booleans or arrays of these, which TOML spells as JSON does.
#[derive(Clone, Debug, Default)]
pub struct Config {
    settings: BTreeMap<String, Value>,
    targets: String,
}

impl Config {
    /// The product's own defaults, and no target.
    pub fn defaults() -> Config {
        Config::default().set("state_dir", "state")
    }

    /// Quick polls and a low `lock_wait`, so that drills are short; no target.
    pub fn quick() -> Config {
        Config::defaults()
            .set("interval", "250ms")
            .set("slow_interval", "1s")
            .set("window", "3s")
            .threshold("lock_wait", "500ms")
    }

    /// [`Config::quick`], with `server` as the target [`TARGET`].
    pub fn watching(server: &Server) -> Config {
        Config::quick().target(TARGET, &server.url())
    }

    pub fn set(mut self, key: &str, value: impl Into<Value>) -> Config {
        self.settings.insert(key.into(), value.into());
        self
    }

    pub fn threshold(self, key: &str, value: impl Into<Value>) -> Config {
        self.set(&format!("thresholds.{key}"), value)
    }

    pub fn target(self, name: &str, url: &str) -> Config {
        self.toml("[[target]]").with("name", name).with("url", url)
    }

    /// Adds the targets [`PRIMARY`] and [`REPLICA`], both in the cluster `shop`.
    pub fn cluster(self, primary: &Server, replica: &Server) -> Config {
        self.target(PRIMARY, &primary.url())
            .with("cluster", "shop")
            .target(REPLICA, &replica.url())
            .with("cluster", "shop")
    }

    /// A key of the latest target. It may be dotted, as in `labels.team` or `thresholds.lock_wait`.
    pub fn with(self, key: &str, value: impl Into<Value>) -> Config {
        self.toml(&format!("{key} = {}", value.into()))
    }

    /// Any text, added after the latest target.
    pub fn toml(mut self, text: &str) -> Config {
        self.targets.extend([text, "\n"]);
        self
    }
}

impl fmt::Display for Config {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (key, value) in &self.settings {
            writeln!(f, "{key} = {value}")?;
        }
        f.write_str(&self.targets)
    }
}
