//! A config and the polls of its targets, as read from a folder and as replayed.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use dbtriage::config::Config;
use dbtriage::diagnosis::Diagnostician;
use dbtriage::report::Report;
use dbtriage::sample::{Moment, Outage, Sample};
use serde_json::{Map, Value, json};

pub const CONFIG: &str = "dbtriage.toml";
const SAMPLES: &str = "samples.jsonl";

pub fn fixtures() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/replay")
}

pub fn folders_in(parent: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(parent).unwrap();
    let mut folders: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    folders.sort();
    folders
}

#[derive(Clone)]
pub struct Poll {
    pub target: String,
    pub sample: Result<Sample, Outage>,
}

#[derive(Clone)]
pub struct Recording {
    pub config: Arc<Config>,
    pub polls: Vec<Poll>,
}

impl Recording {
    /// A line of the samples holds only the fields that differ from its target's line before.
    pub fn read(folder: &Path) -> Result<Self, Box<dyn std::error::Error>> {
        let config = Arc::new(Config::load(
            Some(&folder.join(CONFIG)),
            &[],
            &dbtriage::declared(),
        )?);
        let mut earlier: BTreeMap<String, (Map<String, Value>, Sample)> = BTreeMap::new();
        let mut polls = Vec::new();
        for line in fs::read_to_string(folder.join(SAMPLES))?.lines() {
            let (target, changes): (String, Result<Map<String, Value>, Outage>) =
                serde_json::from_str(line)?;
            let (fields, previous) = earlier.entry(target.clone()).or_default();
            let sample = match changes {
                Ok(changes) => {
                    let slow_reads = fields.get("slow").cloned();
                    fields.extend(changes);
                    let mut sample: Sample = serde_json::from_value(fields.clone().into())?;
                    // Diagnoses tell a new reading from a repeated one by its address.
                    if slow_reads.as_ref() == fields.get("slow") {
                        sample.slow = Arc::clone(&previous.slow);
                    }
                    *previous = sample.clone();
                    Ok(sample)
                }
                Err(outage) => Err(outage),
            };
            polls.push(Poll { target, sample });
        }
        Ok(Self { config, polls })
    }

    pub fn write_samples(&self, folder: &Path) {
        fs::write(folder.join(SAMPLES), self.samples_text()).unwrap();
    }

    pub fn samples_text(&self) -> String {
        let fields = |sample: &Sample| match json!(sample) {
            Value::Object(fields) => fields,
            other => panic!("a sample as {other}"),
        };
        let mut earlier = BTreeMap::new();
        let line = |Poll { target, sample }: &Poll| {
            let changes = sample.as_ref().map(|sample| {
                let mut changes = fields(sample);
                let before = earlier.insert(target.clone(), changes.clone());
                let before = before.unwrap_or_else(|| fields(&Sample::default()));
                changes.retain(|name, value| before[name] != *value);
                changes.values_mut().for_each(drop_nulls);
                changes
            });
            format!("{}\n", json!([target, changes]))
        };
        self.polls.iter().map(line).collect()
    }

    /// A report for each poll. As in the daemon, each sees the latest reports of its `cluster`.
    pub fn replay(&self) -> Vec<Arc<Report>> {
        let mut diagnosticians = BTreeMap::new();
        let mut latest: BTreeMap<&str, Arc<Report>> = BTreeMap::new();
        let mut reports = Vec::new();
        let mut now = Moment::default();
        for poll in &self.polls {
            let mut targets = self.config.targets.iter();
            let Some(target) = targets.find(|target| target.name == poll.target) else {
                continue;
            };
            let diagnostician = diagnosticians
                .entry(&poll.target)
                .or_insert_with(|| Diagnostician::new(Arc::clone(target)));
            let peers = (latest.values()).filter(|peer| target.is_peer_of(&peer.target));
            let report = Arc::new(match poll.sample.clone() {
                Ok(sample) => {
                    now = sample.taken;
                    diagnostician.on_sample(sample, &peers.cloned().collect::<Vec<_>>())
                }
                Err(outage) => diagnostician.on_outage(outage, now),
            });
            latest.insert(&poll.target, Arc::clone(&report));
            reports.push(report);
        }
        reports
    }

    pub fn last_report(&self) -> Option<Arc<Report>> {
        self.replay().pop()
    }
}

fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}
