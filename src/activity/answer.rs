//! The body of `/api/v1/targets/NAME/activity`.

use std::collections::BTreeMap;
use std::time::SystemTime;

use serde::{Deserialize, Deserializer, Serialize};

use super::Dimension;
use crate::human;
use crate::human::utc;

/// A span is rounded out to whole seconds, and its last may not have been polled yet.
const SLACK_SECONDS: f64 = 2.0;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Activity {
    #[serde(with = "humantime_serde")]
    pub since: SystemTime,
    #[serde(with = "humantime_serde")]
    pub until: SystemTime,
    pub by: Dimension,
    /// The text of the statement that it is filtered by.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub statement: Option<String>,
    pub observed_seconds: f64,
    pub session_seconds: f64,
    /// Null if none of the span was observed.
    pub mean_active_sessions: Option<f64>,
    /// Null if nothing is kept of this target.
    #[serde(with = "humantime_serde")]
    pub kept_since: Option<SystemTime>,
    #[serde(with = "humantime_serde")]
    pub minutes_kept_since: Option<SystemTime>,
    #[serde(with = "humantime_serde")]
    pub seconds_kept_since: Option<SystemTime>,
    /// Largest first.
    pub groups: Vec<Group>,
    pub step_seconds: u64,
    /// A point a step, over the part of the span that lies between `kept_since` and now.
    pub series: Vec<Point>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub compared: Option<Box<Activity>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Group {
    pub key: String,
    /// There when grouped by statement, and null if there is no text.
    #[serde(
        default,
        deserialize_with = "present",
        skip_serializing_if = "Option::is_none"
    )]
    pub statement: Option<Option<String>>,
    pub session_seconds: f64,
    pub mean_active_sessions: f64,
    pub samples: u64,
}

fn present<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Option<String>>, D::Error> {
    Option::deserialize(from).map(Some)
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Point {
    /// When its step begins.
    #[serde(with = "humantime_serde")]
    pub at: SystemTime,
    pub observed_seconds: f64,
    /// Null in a gap.
    pub mean_active_sessions: Option<f64>,
    /// That mean, split among the largest groups of the whole span and `other`.
    pub groups: BTreeMap<String, f64>,
}

impl Group {
    /// A statement's text, if there is one, or else the key.
    pub fn label(&self) -> &str {
        self.statement.iter().flatten().next().unwrap_or(&self.key)
    }
}

impl Activity {
    pub fn seconds(&self) -> f64 {
        (self.until.duration_since(self.since))
            .unwrap_or_default()
            .as_secs_f64()
    }

    /// `63%`.
    pub fn share(&self, group: &Group) -> String {
        match 100.0 * group.session_seconds / self.session_seconds {
            ..0.5 => "<1%".to_owned(),
            percent => format!("{percent:.0}%"),
        }
    }

    /// The mean of the group with that key, which is 0 if there is none, and unknown in a gap.
    pub fn mean_of(&self, key: &str) -> Option<f64> {
        let group = self.groups.iter().find(|group| group.key == key);
        (self.mean_active_sessions).map(|_| group.map_or(0.0, |group| group.mean_active_sessions))
    }

    /// `Observed for 58 min of 1 h 0 min.`
    pub fn coverage(&self) -> String {
        match self.observed_seconds {
            0.0 => "None of this span was observed.".to_owned(),
            seconds if seconds + SLACK_SECONDS >= self.seconds() => {
                "All of this span was observed.".to_owned()
            }
            seconds => format!(
                "Observed for {} of {}.",
                human::duration(seconds),
                human::duration(self.seconds())
            ),
        }
    }

    /// What is really kept, as a sentence.
    pub fn kept(&self) -> String {
        let Some(since) = self.kept_since else {
            return "Nothing is kept of this target yet.".to_owned();
        };
        let mut sentence = format!("The history goes back to {} UTC", utc(since));
        let mut coarser = since;
        for (unit, kept) in [
            ("minute", self.minutes_kept_since),
            ("second", self.seconds_kept_since),
        ] {
            if let Some(kept) = kept.filter(|kept| *kept > coarser) {
                sentence += &format!(", by the {unit} to {}", utc(kept));
                coarser = kept;
            }
        }
        sentence + "."
    }
}
