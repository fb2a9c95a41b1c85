//! Runs `password_command`. Its text and its standard error may hold secrets, so neither is ever shown.

use std::fmt;
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use secrecy::SecretString;
use tokio::io::AsyncReadExt;
use tokio::process::Command;
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::password::without_line_ends;

const TIME_LIMIT: Duration = Duration::from_secs(10);
const MAX_OUTPUT_BYTES: u64 = 64 << 10;
/// Well within the life of a token.
const REUSED_FOR: Duration = Duration::from_secs(60);

pub struct PasswordCommand {
    program: String,
    arguments: Vec<String>,
    directory: PathBuf,
    /// Locked while the command runs, so that a target's two connections share one run.
    latest: Mutex<Option<Output>>,
}

struct Output {
    password: SecretString,
    expires: Instant,
    is_used: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum CommandError {
    #[error("cannot be run: {0}")]
    Io(#[from] std::io::Error),
    #[error("did not end within {} s", TIME_LIMIT.as_secs())]
    TooSlow,
    #[error("printed more than {} KiB", MAX_OUTPUT_BYTES >> 10)]
    TooLong,
    #[error("failed ({0}); run it as dbtriage's user to see why")]
    Failed(ExitStatus),
    #[error("must print the password alone, as one line of UTF-8")]
    NoPassword,
}

impl PasswordCommand {
    /// `None` if `words` names no program.
    pub fn new(words: &[&str], directory: &Path) -> Option<Self> {
        let (program, arguments) = words.split_first()?;
        Some(Self {
            program: (*program).to_owned(),
            arguments: arguments.iter().map(|word| (*word).to_owned()).collect(),
            // A config file named without a folder has an empty one.
            directory: Path::new(".").join(directory),
            latest: Mutex::default(),
        })
    }

    /// The latest output serves again until a server has seen it, and after that for visits. Otherwise a
    /// server that is down, or has many databases, would cost a run each second.
    pub async fn password(&self, is_visit: bool) -> Result<SecretString, CommandError> {
        let mut latest = self.latest.lock().await;
        if let Some(output) = &*latest
            && Instant::now() < output.expires
            && (is_visit || !output.is_used)
        {
            return Ok(output.password.clone());
        }
        let password = tokio::time::timeout(TIME_LIMIT, self.run())
            .await
            .map_err(|_| CommandError::TooSlow)??;
        *latest = Some(Output {
            password: password.clone(),
            expires: Instant::now() + REUSED_FOR,
            is_used: false,
        });
        Ok(password)
    }

    /// Notes a server's verdict on the latest output.
    pub fn note_use(&self, was_accepted: bool) {
        // If it is locked, newer output is on its way.
        if let Ok(mut latest) = self.latest.try_lock() {
            match &mut *latest {
                Some(output) if was_accepted => output.is_used = true,
                rejected => *rejected = None,
            }
        }
    }

    async fn run(&self) -> Result<SecretString, CommandError> {
        let mut child = crate::environment::command(&self.program)
            .args(&self.arguments)
            .current_dir(&self.directory)
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .process_group(0)
            .kill_on_drop(true)
            .spawn()?;
        let mut group = ProcessGroup(child.id());
        let mut bytes = Vec::new();
        if let Some(stdout) = child.stdout.take() {
            let mut stdout = stdout.take(MAX_OUTPUT_BYTES + 1);
            stdout.read_to_end(&mut bytes).await?;
        }
        if bytes.len() as u64 > MAX_OUTPUT_BYTES {
            return Err(CommandError::TooLong);
        }
        let status = child.wait().await?;
        group.0 = None;
        if !status.success() {
            return Err(CommandError::Failed(status));
        }
        str::from_utf8(&bytes)
            .ok()
            .filter(|text| text.trim().lines().count() == 1)
            .map(without_line_ends)
            .ok_or(CommandError::NoPassword)
    }
}

/// Killed on drop: the end of a shell would leave the rest of its pipeline running.
struct ProcessGroup(Option<u32>);

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        if let Some(leader) = self.0 {
            // The standard library cannot signal a group.
            let _ = Command::new("/bin/sh")
                .args(["-c", &format!("kill -s KILL -- -{leader}")])
                .stderr(Stdio::null())
                .spawn();
        }
    }
}

impl PartialEq for PasswordCommand {
    fn eq(&self, other: &Self) -> bool {
        self.program == other.program
            && self.arguments == other.arguments
            && self.directory == other.directory
    }
}

impl fmt::Debug for PasswordCommand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PasswordCommand").finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use secrecy::ExposeSecret;

    use super::*;

    #[tokio::test]
    async fn it_runs_again_once_a_server_has_seen_its_output() {
        let folder = tempfile::tempdir().unwrap();
        let words = ["/bin/sh", "-c", "echo >>runs; grep -c '' runs"];
        let command = PasswordCommand::new(&words, folder.path()).unwrap();
        let runs = async |is_visit| {
            let password = command.password(is_visit).await.unwrap();
            password.expose_secret().to_owned()
        };
        assert_eq!([runs(false).await, runs(false).await], ["1", "1"]);
        command.note_use(true);
        assert_eq!([runs(true).await, runs(false).await], ["1", "2"]);
        command.note_use(false);
        assert_eq!(runs(true).await, "3");
    }
}
