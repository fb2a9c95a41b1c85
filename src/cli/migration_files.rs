//! The files that `dbtriage preflight` is given, and those of a folder in the order in which migration tools run them.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use walkdir::WalkDir;

use crate::preflight::{MAX_FILE_BYTES, Migration};
use crate::sample::Engine;

const MAX_FILES: usize = 20_000;
const MAX_TOTAL_BYTES: usize = 64 << 20;

pub fn read(engine: Engine, given: &[PathBuf]) -> anyhow::Result<Migration> {
    let mut migration = Migration::new(engine);
    let (mut count, mut bytes) = (0, 0);
    for path in given {
        let files = if path.is_dir() && !is_standard_input(path) {
            in_folder(path)?
        } else {
            vec![path.clone()]
        };
        for file in files {
            let name = shown(&file);
            let contents = contents(&file).with_context(|| format!("cannot read {name}"))?;
            (count, bytes) = (count + 1, bytes + contents.len());
            if count > MAX_FILES || bytes > MAX_TOTAL_BYTES {
                bail!(
                    "there are more than {MAX_FILES} files, or {} MiB of them; name only those that have not run yet",
                    MAX_TOTAL_BYTES >> 20
                );
            }
            migration.add(name, &contents)?;
        }
    }
    Ok(migration)
}

fn is_standard_input(path: &Path) -> bool {
    path.as_os_str() == "-"
}

fn shown(path: &Path) -> String {
    match path.to_string_lossy() {
        _ if is_standard_input(path) => "standard input".to_owned(),
        // The arguments may have been swapped, and a URL can hold a password.
        name if name.contains("://") => "FILE".to_owned(),
        name => name.into_owned(),
    }
}

/// Stops just past the limit, which is enough to tell that it is too large.
fn contents(path: &Path) -> io::Result<Vec<u8>> {
    let input: Box<dyn Read> = if is_standard_input(path) {
        Box::new(io::stdin())
    } else {
        Box::new(File::open(path)?)
    };
    let mut bytes = Vec::new();
    input
        .take(MAX_FILE_BYTES as u64 + 1)
        .read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn in_folder(folder: &Path) -> anyhow::Result<Vec<PathBuf>> {
    let entries = WalkDir::new(folder)
        .min_depth(1)
        .follow_links(true)
        .into_iter();
    let entries =
        entries.filter_entry(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    let mut files = Vec::new();
    for entry in entries {
        let entry = entry.with_context(|| format!("cannot read {}", folder.display()))?;
        if entry.file_type().is_file() && runs_on_deploy(&entry.file_name().to_string_lossy()) {
            files.push(entry.into_path());
        }
        if files.len() > MAX_FILES {
            bail!("{} has more than {MAX_FILES} .sql files", folder.display());
        }
    }
    if files.is_empty() {
        bail!("{} has no .sql file to run", folder.display());
    }
    files.sort_by_cached_key(|file| order(file));
    Ok(files)
}

/// Not the files that undo a migration.
fn runs_on_deploy(name: &str) -> bool {
    let lower = name.to_lowercase();
    let undoes = lower == "down.sql" || lower.ends_with(".down.sql") || is_flyways(name, 'U');
    lower.ends_with(".sql") && !undoes
}

/// As in `V1.2__add_orders.sql`.
fn is_flyways(name: &str, letter: char) -> bool {
    let version = name
        .strip_prefix(letter)
        .and_then(|rest| rest.split_once("__"));
    version.is_some_and(|(version, _)| {
        !version.is_empty()
            && version
                .chars()
                .all(|c| c.is_ascii_digit() || "._".contains(c))
    })
}

/// What stands before a name's version, the numbers of that, and the whole name.
type Place = (String, Vec<u128>, String);

/// Flyway goes by the file's name wherever it lies, and runs its repeatable files last.
fn order(file: &Path) -> (u8, Vec<Place>) {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    if name.starts_with("R__") {
        (2, vec![place(&name)])
    } else if is_flyways(&name, 'V') {
        (1, vec![place(&name)])
    } else {
        (
            0,
            file.iter()
                .map(|part| place(&part.to_string_lossy()))
                .collect(),
        )
    }
}

fn place(name: &str) -> Place {
    let start = name.find(|c: char| c.is_ascii_digit());
    let (prefix, rest) = name.split_at(start.unwrap_or(name.len()));
    let numbers = rest
        .split(['.', '_', '-'])
        .map_while(|part| part.parse().ok());
    let mut numbers: Vec<u128> = numbers.collect();
    if numbers.is_empty() {
        // As in `10b_fix.sql`.
        let digits = rest.split(|c: char| !c.is_ascii_digit()).next();
        numbers.extend(digits.and_then(|digits| digits.parse::<u128>().ok()));
    }
    (prefix.to_owned(), numbers, name.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_is_read_in_its_tools_order() {
        let folders: [(&[&str], &[&str]); 4] = [
            (
                &[
                    "V1__a.sql",
                    "z/V1.1__b.sql",
                    "V1_2__c.sql",
                    "V2__d.SQL",
                    "a/V10__e.sql",
                    "R__views.sql",
                ],
                &["U2__d.sql", "flyway.toml"],
            ),
            (
                &[
                    "0_init/migration.sql",
                    "20240101_a/migration.sql",
                    "20240102_b/migration.sql",
                ],
                &["migration_lock.toml", ".old/1.sql"],
            ),
            (
                &["2_a.up.sql", "9_scale_down.sql", "10_b.up.sql", "11b.sql"],
                &["2_a.down.sql", "._2_a.up.sql"],
            ),
            (
                &["v2/9/up.sql", "v2/10/up.sql", "v10/1/up.sql"],
                &["v2/9/down.sql"],
            ),
        ];
        for (run, passed_over) in folders {
            let folder = tempfile::tempdir().unwrap();
            let path = |name: &&str| folder.path().join(name);
            for file in run.iter().chain(passed_over).map(path) {
                std::fs::create_dir_all(file.parent().unwrap()).unwrap();
                std::fs::write(file, "").unwrap();
            }
            assert_eq!(
                in_folder(folder.path()).unwrap(),
                Vec::from_iter(run.iter().map(path))
            );
        }
    }
}
