//! Finds the programs that `tests/install` has put in its cache folder.

use std::env;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::process::Command;

use super::Kind;

pub fn is_root() -> bool {
    std::fs::metadata("/proc/self")
        .expect("read /proc/self")
        .uid()
        == 0
}

/// Keep in step with `tests/install`.
pub fn cache() -> PathBuf {
    match env::var_os("DBTRIAGE_TEST_CACHE") {
        Some(folder) => folder.into(),
        None if is_root() => "/var/cache/dbtriage-tests".into(),
        None => env::home_dir()
            .expect("find the home folder")
            .join(".cache/dbtriage-tests"),
    }
}

/// Whether `tests/install NAME` has provided it.
pub fn is_installed(name: &str) -> bool {
    cache().join("installed").join(name).exists()
}

/// The folder that holds a server's `bin` and `share`.
pub fn prefix(kind: Kind) -> PathBuf {
    let name = kind.name();
    match kind {
        Kind::Postgres18 if !is_installed(name) && is_installed("postgres_debian") => {
            cache().join("postgres_debian")
        }
        _ if !is_installed(name) => panic!("{name} is lacking: run tests/install {name}"),
        Kind::Mariadb => cache().join("debian/usr"),
        _ => cache().join(name),
    }
}

/// A program that comes with a server, such as `pgbench`.
pub fn of_server(kind: Kind, program: &str) -> Command {
    find(prefix(kind), program)
}

/// A program from Debian's packages: `prometheus`, `promtool`, `pgbouncer` or `openssl`.
pub fn debian(program: &str) -> Command {
    find(cache().join("debian/usr"), program)
}

/// A folder of Debian's packages, with `*` for the architecture's name.
pub fn debian_folder(path: &str) -> PathBuf {
    let triplet = format!("{}-linux-gnu", env::consts::ARCH);
    cache().join("debian").join(path.replace('*', &triplet))
}

fn find(prefix: PathBuf, program: &str) -> Command {
    let path = ["bin", "sbin"]
        .into_iter()
        .map(|folder| prefix.join(folder).join(program))
        .find(|path| path.exists())
        .unwrap_or_else(|| panic!("{} lacks {program}: run tests/run", prefix.display()));
    let mut command = Command::new(path);
    // The user's PGPORT, MYSQL_HOST and the like must not reach our servers.
    command.env_clear().env("PATH", "/usr/bin:/bin");
    if !prefix.join("conda-meta").exists() {
        let libraries = ["usr/lib/*", "usr/lib/*/pulseaudio", "lib/*"].map(debian_folder);
        command.env("LD_LIBRARY_PATH", env::join_paths(libraries).unwrap());
    }
    command
}
