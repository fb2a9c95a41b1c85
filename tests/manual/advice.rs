//! No kind of statement is offered that no drill runs.

use std::path::Path;

use dbtriage::report::ActionKind;
use strum::IntoEnumIterator;

use crate::{assert_none, path, read};

fn sources(folder: &Path) -> String {
    let entries = std::fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    entries
        .map(|path| {
            if path.is_dir() {
                sources(&path)
            } else {
                read(path)
            }
        })
        .collect()
}

#[test]
fn every_kind_of_action_has_a_drill_and_is_documented() {
    let (drills, manual) = (sources(&path("tests/drills")), read("docs/advice.md"));
    let mut faults = Vec::new();
    for kind in ActionKind::iter() {
        if !drills.contains(&format!("ActionKind::{kind:?}")) {
            faults.push(format!("no drill runs a statement of the kind {kind}"));
        }
        if !manual.contains(&format!("`{kind}`")) {
            faults.push(format!("docs/advice.md lacks {kind}"));
        }
    }
    assert_none(&faults);
}
