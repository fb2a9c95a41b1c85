//! When a finding opens. Who is woken is for the alert rules to say.
//!
//! A diagnosis declares its own thresholds. Those here are shared, or are needed to decide what to read.

use std::collections::BTreeMap;
use std::time::Duration;

use humantime_serde::Serde;

pub const LOCK_WAIT: Threshold = Threshold::seconds("lock_wait", 2);
pub const IDLE_IN_TRANSACTION: Threshold = Threshold::seconds("idle_in_transaction", 30);
pub const LONG_TRANSACTION: Threshold = Threshold::seconds("long_transaction", 5 * 60);
pub const HISTORY_LIST_LENGTH: Threshold = Threshold::count("history_list_length", 100_000);
pub const XMIN_AGE: Threshold = Threshold::count("xmin_age", 1_000_000);
pub const REPLICATION_LAG: Threshold = Threshold::seconds("replication_lag", 30);
/// 0 leaves it to the server's settings.
pub const WRAPAROUND_AGE: Threshold = Threshold::count("wraparound_age", 0);

#[derive(Clone, Copy, Debug)]
pub struct Threshold {
    pub name: &'static str,
    default: f64,
    read: fn(toml::Value) -> Result<f64, toml::de::Error>,
}

impl Threshold {
    pub const fn seconds(name: &'static str, default: u64) -> Self {
        Self {
            read: |value| Ok(value.try_into::<Serde<Duration>>()?.as_secs_f64()),
            ..Self::count(name, default)
        }
    }

    pub const fn ratio(name: &'static str, default: f64) -> Self {
        Self {
            name,
            default,
            read: |value| match value.try_into()? {
                ratio @ 0.0..=1.0 => Ok(ratio),
                _ => Err(serde::de::Error::custom("expected a number from 0 to 1")),
            },
        }
    }

    pub const fn count(name: &'static str, default: u64) -> Self {
        Self {
            name,
            default: default as f64,
            read: |value| Ok(value.try_into::<u64>()? as f64),
        }
    }
}

/// The values that differ from their defaults.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Thresholds(BTreeMap<&'static str, f64>);

impl Thresholds {
    /// A duration is in seconds.
    pub fn get(&self, threshold: Threshold) -> f64 {
        *self.0.get(threshold.name).unwrap_or(&threshold.default)
    }

    pub(super) fn set(&mut self, of: Threshold, value: toml::Value) -> Result<(), toml::de::Error> {
        self.0.insert(of.name, (of.read)(value)?);
        self.0
            .retain(|name, value| (*name, *value) != (of.name, of.default));
        Ok(())
    }
}
