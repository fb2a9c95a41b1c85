//! `dbtriage status`.

use std::path::Path;

use super::daemon::Daemon;
use super::{Outcome, status_text};
use crate::config::Config;
use crate::report::{Findings, Kind, Level, TargetStatuses};
use crate::{declared, human, poll, terminal};

#[derive(clap::Args)]
pub struct Arguments {
    /// Servers to look at, such as postgres://monitor@db:5432 or mysql://monitor@db:3306
    #[arg(value_name = "URL")]
    urls: Vec<String>,
    /// Ask the daemon at this address, which works while the servers refuse logins
    #[arg(long, value_name = "URL", conflicts_with = "urls")]
    daemon: Option<String>,
    /// Print the body of /api/v1/findings
    #[arg(long)]
    json: bool,
    /// Exit with 1 for findings of level info too
    #[arg(long)]
    strict: bool,
    /// Show findings of level info in full even while a warning is open
    #[arg(long)]
    notes: bool,
}

pub async fn run(arguments: Arguments, config_file: Option<&Path>) -> anyhow::Result<Outcome> {
    let TargetStatuses { targets, pending } = match &arguments.daemon {
        Some(address) => Daemon::at(address)?.get(&["targets"], "")?,
        None => {
            let config = Config::load(config_file, &arguments.urls, &declared())?.with_targets()?;
            TargetStatuses::of(&poll::look_once(&config.targets).await, Vec::new())
        }
    };
    let all: Findings = targets.iter().flat_map(|target| &target.findings).collect();
    if arguments.json {
        terminal::print_json(&all)?;
    } else {
        terminal::print(&status_text::render(targets, arguments.notes))?;
    }
    anyhow::ensure!(
        pending.is_empty(),
        "the daemon has yet to end its first poll of {}",
        human::list(&pending, 5)
    );
    let outcomes = all.findings.iter().map(|finding| match finding.level {
        _ if finding.kind == Kind::TargetDown => Outcome::CouldNotRun,
        Level::Info if !arguments.strict => Outcome::Fine,
        _ => Outcome::Found,
    });
    Ok(outcomes.max().unwrap_or(Outcome::Fine))
}
