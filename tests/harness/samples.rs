//! Keeps what the drills' daemons see, for `tests/renew --record`.

use std::path::Path;
use std::process::Command;

use super::Folder;

/// Each daemon gets a folder under `DBTRIAGE_TEST_RECORDINGS`, if that is set, with its config and its samples.
pub fn record(daemon: &mut Command, folder: &Folder) {
    let config = folder.join("dbtriage.toml");
    if let Some(all) = std::env::var_os("DBTRIAGE_TEST_RECORDINGS").filter(|_| config.exists()) {
        let own = Path::new(&all).join(format!("{:016x}", fastrand::u64(..)));
        std::fs::create_dir_all(&own).expect("a folder for the samples");
        std::fs::copy(config, own.join("dbtriage.toml")).expect("a copy of the config");
        daemon.env("DBTRIAGE_SAMPLE_LOG", own.join("samples.jsonl"));
    }
}
