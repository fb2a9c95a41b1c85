//! `dbtriage check`.

use std::path::Path;

use futures_util::{StreamExt, stream};
use serde_json::json;

use super::Outcome;
use crate::check::{Checklist, Status, checklist, of_custom_gap, text};
use crate::config::{Config, Target};
use crate::source::exporter::custom_query_faults;
use crate::{declared, human, poll, source, terminal};

const TARGETS_AT_ONCE: usize = 32;

#[derive(clap::Args)]
pub struct Arguments {
    /// Servers to check, such as postgres://monitor@db:5432 or pgbouncer://stats@db:6432
    #[arg(value_name = "URL")]
    urls: Vec<String>,
    /// Validate the config and connect to nothing
    #[arg(long)]
    offline: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Exit with 1 for gaps of level info too
    #[arg(long)]
    strict: bool,
}

pub async fn run(arguments: Arguments, config_file: Option<&Path>) -> anyhow::Result<Outcome> {
    let config = Config::load(config_file, &arguments.urls, &declared())?.with_targets()?;
    let checklists = if arguments.offline {
        let unchecked = |target: &Target| Checklist {
            target: target.name.clone(),
            checks: custom_query_faults(target)
                .iter()
                .map(of_custom_gap)
                .collect(),
            budget: None,
        };
        config
            .targets
            .iter()
            .map(|target| unchecked(target))
            .collect()
    } else {
        examine(&config).await
    };
    let checks = checklists.iter().flat_map(|list| &list.checks);
    let outcome = match checks.map(|check| check.status).max() {
        Some(Status::Failed) => Outcome::CouldNotRun,
        Some(Status::Warning) => Outcome::Found,
        Some(Status::Info) if arguments.strict => Outcome::Found,
        _ => Outcome::Fine,
    };
    if arguments.json {
        terminal::print_json(
            &json!({ "passed": outcome == Outcome::Fine, "targets": checklists }),
        )?;
    } else if arguments.offline && outcome == Outcome::Fine {
        let targets = human::count(checklists.len(), "target");
        terminal::print(&format!(
            "The config is valid, with {targets}. Nothing was contacted.\n"
        ))?;
    } else {
        terminal::print(&text::render(&checklists, outcome == Outcome::Fine))?;
    }
    Ok(outcome)
}

async fn examine(config: &Config) -> Vec<Checklist> {
    // First, since MySQL holds a broken-off handshake against our host until the next good login.
    let mut encryptions: Vec<_> = stream::iter(&config.targets)
        .map(|target| source::encryption(target))
        .buffered(TARGETS_AT_ONCE)
        .collect()
        .await;
    let reports = poll::look_at_everything(&config.targets).await;

    for found in &reports[encryptions.len()..] {
        encryptions.push(source::encryption(&found.target).await);
    }
    let pairs = reports.iter().zip(encryptions);
    pairs
        .map(|(report, encryption)| checklist(report, encryption))
        .collect()
}
