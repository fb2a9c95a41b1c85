//! `dbtriage preflight`.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail};
use bytesize::ByteSize;
use tokio::time::Instant;

use super::{Outcome, migration_files};
use crate::config::{Config, Target};
use crate::preflight::{Forecast, Migration, Policy, Rule, Tool, Verdict};
use crate::sample::{Engine, Role};
use crate::source::Inspection;
use crate::{declared, human, terminal};

const LOOK_INTERVAL: Duration = Duration::from_millis(500);
const PROGRESS_INTERVAL: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub struct Arguments {
    /// A URL, or the name of a target in the config file
    target: String,
    /// SQL files or folders of them, in order, or - for standard input. They are never run
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Waive a rule; may be repeated
    #[arg(long, value_name = "RULE", value_delimiter = ',')]
    allow: Vec<Rule>,
    /// The oldest transaction that may hold a conflicting lock
    #[arg(long, value_name = "DURATION", default_value = "2s", value_parser = humantime::parse_duration)]
    max_transaction_age: Duration,
    /// The longest lock time-out that counts as short
    #[arg(long, value_name = "DURATION", default_value = "10s", value_parser = humantime::parse_duration)]
    max_lock_timeout: Duration,
    /// The lock time-out that the migration tool sets on its own connection
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    lock_timeout: Option<Duration>,
    /// Let work that stops writes pass on a table measured to be smaller than this, such as 10MB
    #[arg(long, value_name = "SIZE")]
    small_table: Option<ByteSize>,
    /// Wait this long for old holders to go
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    wait: Option<Duration>,
    /// The database in which the file will run [default: the URL's]
    #[arg(long, value_name = "NAME")]
    database: Option<String>,
    /// PostgreSQL: the role that will run the file, for its lock_timeout and search_path
    #[arg(long, value_name = "NAME")]
    role: Option<String>,
    /// PostgreSQL: the migration tool wraps each file in a transaction
    #[arg(long)]
    single_transaction: bool,
    /// Print the verdict as JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(arguments: Arguments, config_file: Option<&Path>) -> anyhow::Result<Outcome> {
    let target = find_target(&arguments.target, config_file)?;
    match target.url.engine {
        Engine::PgBouncer => bail!("PgBouncer's console has no tables; name the server behind it"),
        Engine::MySql if arguments.role.is_some() => {
            bail!("--role is for PostgreSQL; MySQL has no settings for each user")
        }
        _ => {}
    }
    let migration = migration_files::read(target.url.engine, &arguments.files)?;

    let inspection = Inspection::open(&target, arguments.database.as_deref())
        .await
        .with_context(|| target.name.clone())?;
    let mut preflight = Preflight {
        arguments: &arguments,
        target: &target,
        migration,
        inspection,
    };
    let verdict = preflight.verdict().await;
    preflight.inspection.close().await;
    let verdict = verdict?;

    if arguments.json {
        terminal::print_json(&verdict)?;
    } else {
        terminal::print(&verdict.to_string())?;
    }
    Ok(if verdict.safe {
        Outcome::Fine
    } else {
        Outcome::Found
    })
}

fn find_target(given: &str, config_file: Option<&Path>) -> anyhow::Result<Arc<Target>> {
    let config = Config::load(config_file, &[], &declared())?;
    if let Some(target) = config.targets.iter().find(|target| target.name == given) {
        Ok(Arc::clone(target))
    } else if given.contains("://") {
        Ok(Arc::new(
            Target::from_url(given, &config.settings).context("TARGET")?,
        ))
    } else if config.targets.is_empty() {
        // What was given is not repeated: a mistyped URL can hold a password.
        bail!(
            "TARGET is no URL such as postgres://monitor@db:5432/shop; a target's name needs --config.file"
        )
    } else {
        bail!(
            "TARGET is neither a URL nor one of {}",
            human::list(config.targets.iter().map(|target| &target.name), 10)
        )
    }
}

struct Preflight<'a> {
    arguments: &'a Arguments,
    target: &'a Target,
    migration: Migration,
    inspection: Inspection,
}

impl Preflight<'_> {
    async fn verdict(&mut self) -> anyhow::Result<Verdict> {
        let timeout = self.arguments.wait.unwrap_or_default();
        let start = Instant::now();
        let mut next_progress = start;
        let mut forecast = self.forecast().await?;
        let mut verdict = self.judge(&forecast).await?;
        while verdict.awaits_only_holders() {
            let Some(left) = timeout
                .checked_sub(start.elapsed())
                .filter(|left| !left.is_zero())
            else {
                break;
            };
            if Instant::now() >= next_progress {
                terminal::complain(&format!(
                    "waiting for {}; {} left",
                    verdict.awaited(),
                    human::duration(left.as_secs_f64())
                ));
                next_progress = Instant::now() + PROGRESS_INTERVAL;
            }
            tokio::time::sleep(LOOK_INTERVAL.min(left)).await;
            verdict = self.judge(&forecast).await?;
            if verdict.safe {
                // The holder may have been another migration.
                forecast = self.forecast().await?;
                verdict = self.judge(&forecast).await?;
            }
        }
        Ok(verdict)
    }

    async fn forecast(&mut self) -> anyhow::Result<Forecast> {
        let Arguments {
            role,
            single_transaction,
            lock_timeout,
            ..
        } = self.arguments;
        // A trigger leads to a function, and that to more tables.
        let schema = loop {
            let schema = self
                .inspection
                .schema(self.migration.request(), role.as_deref());
            let schema = schema.await.with_context(|| self.target.name.clone())?;
            if !self.migration.learn(&schema) {
                break schema;
            }
        };
        if schema.server.role == Role::Replica {
            bail!(
                "{} is read-only, so its locks are not those that the migration will meet; name the primary",
                self.target.name
            );
        }
        let tool = Tool {
            begins_transaction: *single_transaction,
            lock_timeout: *lock_timeout,
        };
        Ok(self.migration.forecast(&schema, tool)?)
    }

    async fn judge(&mut self, forecast: &Forecast) -> anyhow::Result<Verdict> {
        let &Arguments {
            max_transaction_age,
            max_lock_timeout,
            ref allow,
            small_table,
            ref role,
            ..
        } = self.arguments;
        let holdings = self
            .inspection
            .holdings()
            .await
            .with_context(|| self.target.name.clone())?;
        let policy = Policy {
            max_transaction_age,
            max_lock_timeout,
            allowed: allow.clone(),
            small_table_bytes: small_table.map(|size| size.as_u64()),
            role: role.clone(),
        };
        Ok(Verdict::new(self.target, forecast, &holdings, &policy))
    }
}
