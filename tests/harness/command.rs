//! The `dbtriage` binary, and commands that run to their end.

use std::path::PathBuf;
use std::process::{Command, Stdio};

use super::{Config, Folder, PATIENCE, watchdog};

/// The binary that cargo has built, or the one that `DBTRIAGE_TEST_BINARY` names. It runs outside the checkout,
/// with an environment that holds none of the user's database settings.
pub fn dbtriage() -> Command {
    // Cargo tells tests and benchmarks where it is. An example sits in a folder beside it.
    let path = std::env::var_os("DBTRIAGE_TEST_BINARY")
        .map(PathBuf::from)
        .or(option_env!("CARGO_BIN_EXE_dbtriage").map(PathBuf::from))
        .unwrap_or_else(|| {
            std::env::current_exe()
                .unwrap()
                .with_file_name("../dbtriage")
        });
    let mut command = Command::new(path);
    command
        .current_dir(watchdog::root())
        .env_clear()
        .env("PATH", "/usr/bin:/bin")
        .env("AWS_EC2_METADATA_DISABLED", "true")
        .env("HOME", watchdog::root());
    command
}

#[derive(Debug)]
pub struct Outcome {
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error} in {self:#?}"))
    }

    /// Both streams.
    pub fn text(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }
}

/// Runs `dbtriage` to its end.
pub async fn run_dbtriage(arguments: &[&str]) -> Outcome {
    outcome_of(dbtriage().args(arguments).stdin(Stdio::null())).await
}

/// Runs any command to its end, whatever its exit status.
pub async fn outcome_of(command: &mut Command) -> Outcome {
    let child = watchdog::adopt(command)
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn();
    let child = child.unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
    // Not spawn_blocking: a runtime waits for those tasks as it ends, and this one may never end.
    let (sender, receiver) = tokio::sync::oneshot::channel();
    std::thread::spawn(move || sender.send(child.wait_with_output()));
    let Ok(Ok(Ok(output))) = tokio::time::timeout(PATIENCE, receiver).await else {
        panic!("{command:?} does not end");
    };
    Outcome {
        code: output.status.code(),
        stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
        stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
    }
}

impl Config {
    /// Runs `dbtriage ARGUMENTS --config.file FILE` to its end.
    pub async fn run(&self, arguments: &[&str]) -> Outcome {
        let folder = Folder::new("command");
        let file = folder.write("dbtriage.toml", self.to_string());
        outcome_of(dbtriage().args(arguments).arg("--config.file").arg(file)).await
    }
}
