//! `dbtriage accept`.

use std::path::Path;
use std::time::SystemTime;

use anyhow::{Context, bail};

use super::Outcome;
use crate::config::Config;
use crate::sample::StatementId;
use crate::store::Store;
use crate::{declared, human, terminal};

#[derive(clap::Args)]
pub struct Arguments {
    /// The target's name, as in the finding
    target: String,
    /// The statement's id, as in the finding
    statement: String,
}

pub async fn run(arguments: Arguments, config_file: Option<&Path>) -> anyhow::Result<Outcome> {
    let Arguments { target, statement } = arguments;
    // It is about to be quoted, and a URL may hold a password.
    if target.contains("://") {
        bail!("give the target's name, not its URL; a bare URL's target is named host:port");
    }
    let id: StatementId = (statement.parse().ok())
        .context("a statement's id is 16 hexadecimal digits; a query_drift finding gives it")?;
    let store = Store::new(&Config::load(config_file, &[], &declared())?.settings);
    let drifting = store.drifting_baselines(&target).await?;
    let Some((_, baseline)) = drifting.iter().find(|(other, _)| *other == id) else {
        if drifting.is_empty() {
            bail!("no statement of a target named {target:?} is drifting");
        }
        let others = human::list(drifting.iter().map(|(id, _)| id), 10);
        bail!("statement {id} of {target:?} is not drifting; these are: {others}");
    };
    store.accept(&target, id, SystemTime::now()).await?;
    store.close().await;
    terminal::print(&format!(
        "Accepted {:.1} times the work as the new baseline of {id}. The daemon closes the finding within a slow_interval.\n",
        baseline.growth()
    ))?;
    Ok(Outcome::Fine)
}
