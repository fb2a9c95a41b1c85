//! The user's environment, part of which is hidden from the database driver.
//!
//! The driver adds the system's CAs to any that it is given, and takes certificates from variables that no option
//! clears. Only the environment stops it, and a process cannot safely change its own. So dbtriage starts itself anew
//! with those variables under other names, and hands each connection just what it should trust.

use std::env;
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

const HIDDEN: [&str; 5] = [
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "PGSSLROOTCERT",
    "PGSSLCERT",
    "PGSSLKEY",
];
/// No file can have this path.
const NO_CERTIFICATES: &str = "/dev/null/none";

fn alias(name: &str) -> String {
    format!("DBTRIAGE_HIDDEN_{name}")
}

/// Returns only if that is done already, or cannot be done. In that case no login is verified against a given CA.
pub fn hide_from_driver() {
    let (false, Ok(program)) = (is_hidden(), env::current_exe()) else {
        return;
    };
    let mut arguments = env::args_os();
    let mut command = Command::new(program);
    command.arg0(arguments.next().unwrap_or_default());
    for name in HIDDEN {
        rename(&mut command, name, &alias(name));
    }
    let _ = (command
        .args(arguments)
        .env("SSL_CERT_FILE", NO_CERTIFICATES))
    .exec();
}

pub fn is_hidden() -> bool {
    env::var_os("SSL_CERT_FILE").is_some_and(|path| path == NO_CERTIFICATES)
        && env::var_os("SSL_CERT_DIR").is_none()
}

/// As the user set it. An empty one counts as unset.
pub fn var(name: &str) -> Option<OsString> {
    let is_renamed = HIDDEN.contains(&name) && is_hidden();
    env::var_os(if is_renamed { alias(name) } else { name.into() })
        .filter(|value| !value.is_empty())
}

pub fn text(name: &str) -> Option<String> {
    var(name).map(|value| value.to_string_lossy().into_owned())
}

pub fn at_home(path: &str) -> PathBuf {
    env::home_dir().unwrap_or_else(|| "/".into()).join(path)
}

/// A command that runs in the user's own environment.
pub fn command(program: &str) -> tokio::process::Command {
    let mut command = Command::new(program);
    for name in HIDDEN.into_iter().filter(|_| is_hidden()) {
        rename(&mut command, &alias(name), name);
    }
    command.into()
}

fn rename(command: &mut Command, from: &str, to: &str) {
    command.env_remove(from).env_remove(to);
    command.envs(env::var_os(from).map(|value| (to, value)));
}
