//! `dbtriage completions`.

use clap::CommandFactory;
use clap_complete::Shell;

use super::{Cli, Outcome};
use crate::terminal;

#[derive(clap::Args)]
pub struct Arguments {
    shell: Shell,
}

pub fn run(arguments: &Arguments) -> anyhow::Result<Outcome> {
    // Not straight to standard output, where the generator panics on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(
        arguments.shell,
        &mut Cli::command(),
        "dbtriage",
        &mut script,
    );
    terminal::print(&String::from_utf8(script)?)?;
    Ok(Outcome::Fine)
}
