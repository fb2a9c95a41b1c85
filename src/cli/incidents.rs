//! `dbtriage incidents`.

use std::path::Path;
use std::time::SystemTime;

use anyhow::Context;

use super::daemon::Daemon;
use crate::terminal::{FAINT, GREEN, RED, STRONG, YELLOW, wrapped};
use crate::{declared, terminal};

use super::{Outcome, activity};
use crate::config::Config;
use crate::human::{self, printable};
use crate::incident::{self, Filter, Incident, Page, Recording};
use crate::report::{Kind, Level};
use crate::store::Store;

#[derive(clap::Args)]
pub struct Arguments {
    /// Print this incident as a Markdown post-mortem
    #[arg(conflicts_with = "Choice")]
    id: Option<String>,
    /// Ask the daemon at this address instead of reading the store
    #[arg(long, value_name = "URL")]
    daemon: Option<String>,
    /// Print the body of /api/v1/incidents, or of /api/v1/incidents/ID
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    choice: Choice,
}

#[derive(clap::Args)]
struct Choice {
    /// Only this target's
    #[arg(long, value_name = "NAME")]
    target: Option<String>,
    /// Only of this kind, such as row_lock_queue
    #[arg(long, value_parser = incident::parse_kind)]
    kind: Option<Kind>,
    /// Only those that lasted until this time (UTC) or age, such as 2026-03-14T09:30 or 12h
    #[arg(long, value_name = "TIME", value_parser = incident::parse_time)]
    since: Option<SystemTime>,
    /// Only those that had opened by this time, or by the end of this day
    #[arg(long, value_name = "TIME", value_parser = incident::parse_until)]
    until: Option<SystemTime>,
    /// Only those that are open
    #[arg(long)]
    open: bool,
    /// Go on after this incident, the last of the previous page
    #[arg(long, value_name = "ID", value_parser = incident::parse_id)]
    before: Option<String>,
    /// How many to list [default: 50]
    #[arg(long, value_name = "N", value_parser = incident::parse_limit)]
    limit: Option<u16>,
}

impl From<Choice> for Filter {
    fn from(choice: Choice) -> Self {
        Self {
            target: choice.target,
            kind: choice.kind,
            since: choice.since,
            until: choice.until,
            open: choice.open,
            before: choice.before,
            limit: choice.limit,
        }
    }
}

/// The past is no finding, so whatever can be read gives exit status 0.
pub async fn run(arguments: Arguments, config_file: Option<&Path>) -> anyhow::Result<Outcome> {
    let daemon = arguments.daemon.as_deref().map(Daemon::at).transpose()?;
    let config = || Config::load(config_file, &[], &declared());
    if let Some(id) = &arguments.id {
        let recording: Recording = match &daemon {
            Some(daemon) => daemon.get(&["incidents", id], "")?,
            None => (Store::new(&config()?.settings).recording(id).await?)
                .context("no incident has that id; it may have expired")?,
        };
        if arguments.json {
            terminal::print_json(&recording)?;
        } else {
            let (target, span) = (&recording.incident.worst.target, recording.incident.span());
            let ran = activity::what_ran(daemon.as_ref(), config_file, target, span).await;
            terminal::print(&(incident::post_mortem(&recording) + &ran))?;
        }
    } else {
        let filter = Filter::from(arguments.choice)
            .checked()
            .map_err(anyhow::Error::msg)?;
        let page: Page = match daemon {
            Some(daemon) => daemon.get(&["incidents"], &filter.query_string())?,
            None => stored(&config()?, &filter).await?,
        };
        if arguments.json {
            terminal::print_json(&page)?;
        } else {
            terminal::print(&list(&page))?;
        }
    }
    Ok(Outcome::Fine)
}

async fn stored(config: &Config, filter: &Filter) -> anyhow::Result<Page> {
    let store = Store::new(&config.settings);
    if let Some(name) = &filter.target {
        let is_known = config.targets.iter().any(|target| target.name == *name)
            || store.has_incidents_of(name).await?;
        anyhow::ensure!(is_known, incident::unknown_target(name));
    }
    Ok(store.incidents(filter).await?)
}

fn list(page: &Page) -> String {
    let footer = match &page.next {
        _ if page.incidents.is_empty() => "No incidents.".to_owned(),
        Some(next) => format!("There are more: add --before {}", printable(next)),
        None => "Give an id for its post-mortem.".to_owned(),
    };
    let entries: String = page.incidents.iter().map(entry).collect();
    format!("{entries}{FAINT}{footer}{FAINT:#}\n")
}

fn entry(incident: &Incident) -> String {
    let worst = &incident.worst;
    let level_style = match worst.level {
        Level::Critical => RED,
        Level::Warning | Level::Info => YELLOW,
    };
    // With no daemon running, "open" can be old news.
    let (state_style, note) = match incident.outcome {
        None => {
            let last_seen = human::utc(incident.last_seen);
            (RED, format!(", last seen {last_seen} UTC"))
        }
        Some(incident::Outcome::LostContact) => (YELLOW, String::new()),
        Some(incident::Outcome::Resolved) => (GREEN, String::new()),
    };
    let length = match (incident.occurrences, incident.episodes) {
        (Some(1), _) => "once".to_owned(),
        (Some(count), _) => format!("{count} times in {}", human::duration(incident.seconds())),
        (None, 0 | 1) => human::duration(incident.seconds()),
        (None, episodes) => format!(
            "{} in {episodes} episodes",
            human::duration(incident.seconds())
        ),
    };
    format!(
        "{STRONG}{}{STRONG:#}  {level_style}{}{level_style:#} {} on {}\n    \
         {} UTC, {length}, {state_style}{}{state_style:#}{note}\n{}\n\n",
        printable(incident.id()),
        worst.level.to_string().to_uppercase(),
        worst.kind,
        printable(&worst.target),
        human::utc(incident.opened),
        incident.state(),
        wrapped(&worst.summary, "    ").join("\n"),
    )
}
