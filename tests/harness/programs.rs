//! The programs that `tests/install` provides. Each is installed when it is first asked for, which can take minutes:
//! ask before staging anything that times out.

use std::collections::BTreeMap;
use std::env;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex, OnceLock};

use super::{Folder, Kind, run_to_end};

pub fn is_root() -> bool {
    std::fs::metadata("/proc/self")
        .expect("read /proc/self")
        .uid()
        == 0
}

/// The folder of what `tests/install` calls `name`.
pub fn folder(name: &str) -> PathBuf {
    try_folder(name).unwrap_or_else(|| panic!("{name} needs micromamba, mamba or conda"))
}

/// `None` if it is left out for lack of a conda client.
pub fn try_folder(name: &str) -> Option<PathBuf> {
    type Answer = Arc<OnceLock<Option<PathBuf>>>;
    static ANSWERS: Mutex<BTreeMap<String, Answer>> = Mutex::new(BTreeMap::new());
    let answer = Arc::clone(ANSWERS.lock().unwrap().entry(name.into()).or_default());
    let ask = || {
        let cache = install(&[name]);
        let is_there = cache.join("installed").join(name).exists();
        is_there.then(|| cache.join(name))
    };
    answer.get_or_init(ask).clone()
}

/// Where the data directories' templates are kept.
pub(super) fn templates() -> &'static Path {
    static FOLDER: OnceLock<PathBuf> = OnceLock::new();
    FOLDER.get_or_init(|| install(&[]).join("templates"))
}

/// Returns the cache folder.
fn install(names: &[&str]) -> PathBuf {
    let mut command = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/install"));
    // Past the test runner's capture, so that a download is announced as it starts.
    command.args(names).stderr(Stdio::inherit());
    run_to_end(&mut command).trim_end_matches('\n').into()
}

/// The folder that holds a server's `bin` and `share`.
pub fn prefix(kind: Kind) -> PathBuf {
    match debian_package(kind) {
        Some(name) => folder(name).join(kind.pick("server", "usr")),
        None => folder(kind.name()),
    }
}

fn debian_package(kind: Kind) -> Option<&'static str> {
    match kind {
        Kind::Mariadb | Kind::Mariadb118 => Some(kind.name()),
        Kind::Postgres18 if try_folder(kind.name()).is_none() => Some("postgres_debian"),
        _ => None,
    }
}

/// A program that comes with a server, such as `pgbench`.
pub fn of_server(kind: Kind, program: &str) -> Command {
    let path = find(&prefix(kind), program);
    match debian_package(kind) {
        Some(name) => unpacked(name, &path),
        None => isolated(&path),
    }
}

/// A program from conda-forge, such as `helm`, of what `tests/install` calls `name`.
pub fn conda(name: &str, program: &str) -> Command {
    isolated(&find(&folder(name), program))
}

/// A program from Debian's packages, such as `promtool` or `pgbouncer`.
pub fn debian(program: &str) -> Command {
    let name = match program {
        "chromedriver" => "chromium",
        "promtool" => "prometheus",
        "prometheus-alertmanager" => "alertmanager",
        _ if program.ends_with("-exporter") => "exporters_0_17",
        _ => program,
    };
    unpacked(name, &find(&folder(name).join("usr"), program))
}

/// A path among the Debian packages of `name`, with `*` for the architecture's name.
pub fn debian_path(name: &str, path: &str) -> PathBuf {
    let triplet = format!("{}-linux-gnu", env::consts::ARCH);
    folder(name).join(path.replace('*', &triplet))
}

/// The variables that give a program `hosts` in place of `/etc/hosts`.
pub fn resolving(folder: &Folder, hosts: &str) -> [(&'static str, PathBuf); 2] {
    [
        (
            "LD_PRELOAD",
            debian_path("nss_wrapper", "usr/lib/*/libnss_wrapper.so"),
        ),
        (
            "NSS_WRAPPER_HOSTS",
            folder.write("hosts", format!("{hosts}\n")),
        ),
    ]
}

/// Any program, with the libraries of the Debian packages of `name`.
pub fn unpacked(name: &str, program: &Path) -> Command {
    let mut command = isolated(&folder(name).join("run"));
    command.arg(program);
    command
}

fn find(prefix: &Path, program: &str) -> PathBuf {
    ["bin", "sbin"]
        .into_iter()
        .map(|folder| prefix.join(folder).join(program))
        .find(|path| path.exists())
        .unwrap_or_else(|| panic!("{} lacks {program}", prefix.display()))
}

/// The user's PGPORT, MYSQL_HOST and the like must not reach our servers.
fn isolated(program: &Path) -> Command {
    let mut command = Command::new(program);
    command.env_clear().env("PATH", "/usr/bin:/bin");
    command
}
