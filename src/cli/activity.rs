//! `dbtriage activity`.

use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::{anyhow, ensure};

use super::daemon::Daemon;
use super::{Outcome, activity_text};
use crate::activity::{Activity, History, Request, WhatRan};
use crate::config::Config;
use crate::{declared, terminal};

#[derive(clap::Args)]
pub struct Arguments {
    /// The target's name
    target: String,
    /// From this time (UTC) or age, such as 2026-03-14T03:05 or 12h [default: an hour before the end]
    #[arg(long, value_name = "TIME")]
    since: Option<String>,
    /// Up to this time or age [default: now]
    #[arg(long, value_name = "TIME")]
    until: Option<String>,
    /// Group by statement, wait, application, user, database, host, root_blocker or class [default: statement]
    #[arg(long, value_name = "DIMENSION")]
    by: Option<String>,
    /// Set it beside another span: previous or last_week
    #[arg(long, value_name = "SPAN")]
    compare: Option<String>,
    /// Only this statement's sessions
    #[arg(long, value_name = "KEY")]
    statement: Option<String>,
    /// Only sessions in this wait
    #[arg(long, value_name = "NAME")]
    wait: Option<String>,
    /// Only this application's
    #[arg(long, value_name = "NAME")]
    application: Option<String>,
    /// Only this user's
    #[arg(long, value_name = "NAME")]
    user: Option<String>,
    /// Only those in this database
    #[arg(long, value_name = "NAME")]
    database: Option<String>,
    /// Only those from this host
    #[arg(long, value_name = "NAME")]
    host: Option<String>,
    /// Only those stuck behind this application or user
    #[arg(long, alias = "root_blocker", value_name = "NAME")]
    root_blocker: Option<String>,
    /// Only client, idle_in_transaction or background sessions [default: client]
    #[arg(long)]
    class: Option<String>,
    /// Ask the daemon at this address instead of reading the history's file
    #[arg(long, value_name = "URL")]
    daemon: Option<String>,
    /// Print the body of /api/v1/targets/NAME/activity
    #[arg(long)]
    json: bool,
}

impl Arguments {
    fn request(&self) -> anyhow::Result<Request> {
        let flags = [
            ("since", &self.since),
            ("until", &self.until),
            ("by", &self.by),
            ("compare", &self.compare),
            ("statement", &self.statement),
            ("wait", &self.wait),
            ("application", &self.application),
            ("user", &self.user),
            ("database", &self.database),
            ("host", &self.host),
            ("root_blocker", &self.root_blocker),
            ("class", &self.class),
        ];
        let given = flags
            .into_iter()
            .filter_map(|(name, value)| Some((name, value.as_deref()?)));
        Request::parse(given).map_err(|why| anyhow!("--{why}"))
    }
}

/// From the daemon if there is one, or else from the file that the config names.
async fn ask(
    daemon: Option<&Daemon>,
    config_file: Option<&Path>,
    target: &str,
    request: Request,
) -> anyhow::Result<Activity> {
    if let Some(daemon) = daemon {
        return daemon.get(&["targets", target, "activity"], &request.query_string());
    }
    let config = Config::load(config_file, &[], &declared())?;
    let history = Arc::new(History::new(&config.settings));
    let activity = history.answer(target, &request, SystemTime::now()).await?;
    ensure!(
        activity.kept_since.is_some() || config.targets.iter().any(|one| one.name == target),
        "the history has no target of that name; give the daemon's --config.file, which names its state_dir, or --daemon"
    );
    Ok(activity)
}

/// The last section of a post-mortem.
pub(super) async fn what_ran(
    daemon: Option<&Daemon>,
    config_file: Option<&Path>,
    target: &str,
    span: (SystemTime, SystemTime),
) -> String {
    let ran = WhatRan::during(target, span, |request| {
        ask(daemon, config_file, target, request)
    });
    ran.await.markdown(daemon.map_or("", Daemon::url))
}

/// The past is no finding, so whatever can be read gives exit status 0.
pub async fn run(arguments: Arguments, config_file: Option<&Path>) -> anyhow::Result<Outcome> {
    let daemon = arguments.daemon.as_deref().map(Daemon::at).transpose()?;
    let activity = ask(
        daemon.as_ref(),
        config_file,
        &arguments.target,
        arguments.request()?,
    )
    .await?;
    if arguments.json {
        terminal::print_json(&activity)?;
    } else {
        terminal::print(&activity_text::render(&arguments.target, &activity))?;
    }
    Ok(Outcome::Fine)
}
