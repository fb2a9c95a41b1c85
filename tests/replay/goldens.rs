//! Each fixture's last report and `/metrics`, against the files beside it.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::UNIX_EPOCH;
use std::{env, fs};

use dbtriage::report::{Kind, Reloads, Report, TargetStatus};
use strum::IntoEnumIterator;

use crate::cut::{case_name, write_fixtures};
use crate::recording::{Recording, fixtures, folders_in};

fn metrics(report: &Arc<Report>) -> String {
    let reloads = Reloads {
        is_latest_good: true,
        last_success: UNIX_EPOCH,
    };
    let text = dbtriage::metrics::render(
        &[Arc::clone(report)],
        reloads,
        "http://dbtriage",
        &mut Default::default(),
    );
    // These say nothing of the diagnoses, and would be most of each file.
    let left_out = ["# HELP", "build_info", "collector_errors", "config_last"];
    let is_kept = |line: &&str| !left_out.iter().any(|part| line.contains(part));
    text.split_inclusive('\n').filter(is_kept).collect()
}

#[test]
fn every_kind_of_finding_gives_its_golden_report_and_metrics() {
    if let Some(recordings) = env::var_os("DBTRIAGE_TEST_RECORDINGS") {
        write_fixtures(recordings.as_ref());
    }
    let mut kinds_left: BTreeSet<Kind> = Kind::iter().collect();
    let mut differences = Vec::new();
    for folder in folders_in(&fixtures()) {
        let recording = Recording::read(&folder).unwrap_or_else(|e| panic!("{folder:?}: {e}"));
        let report = recording.last_report().unwrap();
        let is_its_case = |finding: &&_| folder.ends_with(case_name(&report, finding));
        match report.findings.iter().find(is_its_case) {
            Some(finding) => drop(kinds_left.remove(&finding.kind)),
            None => differences.push(format!("{folder:?} does not open its finding")),
        }
        let json = serde_json::to_string_pretty(&TargetStatus::from(&*report)).unwrap() + "\n";
        for (name, actual) in [("report.json", json), ("metrics.prom", metrics(&report))] {
            let path = folder.join(name);
            if env::var_os("DBTRIAGE_TEST_RENEW").is_some() {
                fs::write(&path, &actual).unwrap();
            }
            let golden = fs::read_to_string(&path).unwrap_or_default();
            if golden != actual {
                let first = golden.lines().zip(actual.lines()).find(|(a, b)| a != b);
                let (was, is) = first.unwrap_or(("(another length)", ""));
                differences.push(format!("{path:?}\n- {was}\n+ {is}"));
            }
        }
    }
    assert!(
        differences.is_empty(),
        "{}\nIf that is meant, run tests/renew and read the diff.",
        differences.join("\n")
    );
    assert!(
        kinds_left.is_empty(),
        "No fixture for {kinds_left:?}: run tests/renew --record DRILL"
    );
}
