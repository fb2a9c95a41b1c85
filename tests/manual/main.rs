//! The manual, the alert rules and the dashboards, held against the program and each other. These tests need no server.

mod advice;
mod alerts;
mod dashboards;
mod links;
mod names;

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

fn path(name: impl AsRef<Path>) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(name)
}

fn read(name: impl AsRef<Path>) -> String {
    let path = path(name);
    fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

/// A YAML or JSON file.
fn parse(name: impl AsRef<Path>) -> Value {
    serde_norway::from_str(&read(name)).unwrap()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn files(folder: &str, extension: &str) -> Vec<PathBuf> {
    let files: Vec<_> = fs::read_dir(path(folder))
        .unwrap()
        .map(|entry| Path::new(folder).join(entry.unwrap().file_name()))
        .filter(|file| file.extension().is_some_and(|found| found == extension))
        .collect();
    assert!(!files.is_empty(), "{folder} has no .{extension} file");
    files
}

/// The README and the pages under `docs`.
fn pages() -> Vec<PathBuf> {
    let mut pages = files("docs", "md");
    pages.push("README.md".into());
    pages
}

#[track_caller]
fn assert_none(faults: &[String]) {
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}
