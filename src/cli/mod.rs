//! The command line.

mod accept;
mod activity;
mod activity_text;

mod check;
mod completions;
mod daemon;
mod incidents;
mod logging;
mod migration_files;

mod preflight;
mod runtimes;
mod serve;
mod statements_text;
mod status;
mod status_text;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::error::{ContextKind, ContextValue};
use clap::{Parser, Subcommand};

use crate::human::printable;
use crate::terminal;

/// Says what is wrong on PostgreSQL and MySQL servers, who causes it and what to run.
#[derive(Parser)]
#[command(
    name = "dbtriage",
    version,
    after_help = "Exit status: 0 fine, 1 something found, 2 could not run."
)]
struct Cli {
    /// TOML file with settings and targets
    #[arg(long = "config.file", value_name = "FILE", global = true)]
    config_file: Option<PathBuf>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Poll the targets and serve metrics and findings
    Serve(serve::Arguments),
    /// Look once, and print the findings and the blocking tree
    Status(status::Arguments),
    /// Say whether a migration is safe to run now, without running it
    Preflight(preflight::Arguments),
    /// List the recorded incidents, or print one as a Markdown post-mortem
    Incidents(incidents::Arguments),
    /// Show what ran, and what it waited for, over a span of the past
    Activity(Box<activity::Arguments>),
    /// Check the config, logins, privileges, instruments and connection budgets, and print what fixes each gap
    Check(check::Arguments),
    /// Make what a drifting statement costs today its baseline
    Accept(accept::Arguments),
    /// Print a script that completes commands and flags in a shell
    Completions(completions::Arguments),
}

/// The exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Outcome {
    Fine = 0,
    Found = 1,
    CouldNotRun = 2,
}

pub fn run() -> ExitCode {
    let cli = Cli::try_parse().unwrap_or_else(|error| without_urls(error).exit());
    let outcome = execute(cli).unwrap_or_else(|error| {
        terminal::complain(&printable(&format!("{error:#}")));
        Outcome::CouldNotRun
    });
    ExitCode::from(outcome as u8)
}

fn execute(cli: Cli) -> anyhow::Result<Outcome> {
    let config_file = cli.config_file.as_deref();
    let runtime = runtimes::for_this_thread()?;
    let outcome = match cli.command {
        Command::Serve(arguments) => runtime.block_on(serve::run(arguments, config_file)),
        Command::Accept(arguments) => runtime.block_on(accept::run(arguments, config_file)),
        Command::Activity(arguments) => runtime.block_on(activity::run(*arguments, config_file)),
        Command::Check(arguments) => runtime.block_on(check::run(arguments, config_file)),
        Command::Preflight(arguments) => runtime.block_on(preflight::run(arguments, config_file)),
        Command::Incidents(arguments) => runtime.block_on(incidents::run(arguments, config_file)),
        Command::Completions(arguments) => completions::run(&arguments),
        Command::Status(arguments) => runtime.block_on(status::run(arguments, config_file)),
    };
    // A name look-up that hangs must not hold up the exit.
    runtime.shutdown_background();
    outcome
}

/// Clap quotes an argument that is out of place, and a URL may hold a password.
fn without_urls(mut error: clap::Error) -> clap::Error {
    for kind in [
        ContextKind::InvalidSubcommand,
        ContextKind::InvalidArg,
        ContextKind::InvalidValue,
    ] {
        if matches!(error.get(kind), Some(ContextValue::String(text)) if text.contains('@') || text.contains("password="))
        {
            error.insert(kind, ContextValue::String("<URL>".to_owned()));
            error.remove(ContextKind::Suggested);
        }
    }
    error
}
