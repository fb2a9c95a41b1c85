//! Data directories. Initialising one takes seconds, so each kind's is made once, cached and copied.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

use super::{Engine, Folder, Kind, mysql, postgres, programs, run_to_end};

/// Puts a fresh data directory, `data`, in `folder`.
pub fn copy_into(kind: Kind, folder: &Folder) {
    copy(&cached(kind), &folder.join("data"));
}

fn cached(kind: Kind) -> PathBuf {
    let scratch = Folder::new("template");
    let mut initialise = match kind.engine() {
        Engine::Postgres => postgres::initialise(kind, &scratch),
        Engine::Mysql => mysql::initialise(kind, &scratch),
    };
    // Another program or other arguments make another template.
    let mut recipe = DefaultHasher::new();
    format!("{initialise:?}")
        .replace(scratch.path().to_str().unwrap(), "")
        .hash(&mut recipe);
    let templates = programs::templates();
    let template = templates.join(format!("{}-{:x}", kind.name(), recipe.finish()));

    fs::create_dir_all(templates).expect("make the template folder");
    let lock = File::create(template.with_extension("lock")).expect("make the template's lock");
    lock.lock().expect("lock the template");
    if !template.exists() {
        run_to_end(&mut initialise);
        // Without this file each MySQL copy makes up its own server_uuid.
        let _ = fs::remove_file(scratch.join("data/auto.cnf"));
        let partial = template.with_extension("partial");
        let _ = fs::remove_dir_all(&partial);
        copy(&scratch.join("data"), &partial);
        fs::rename(partial, &template).expect("publish the template");
    }
    template
}

fn copy(from: &Path, to: &Path) {
    run_to_end(
        Command::new("cp")
            .args(["--archive", "--sparse=always"])
            .args([from, to]),
    );
}
