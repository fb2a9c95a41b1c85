//! Cuts whole drills' recordings down to fixtures: the smallest for each kind of finding, cause and engine.

use std::collections::BTreeMap;
use std::fs;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use dbtriage::report::{Finding, Report};

use crate::recording::{CONFIG, Recording, fixtures, folders_in};

/// Cutting is slow, so only the likeliest few recordings of each case are tried.
const TRIED_FOR_EACH_CASE: usize = 2;

/// `row_lock_queue-mysql`, `deadlock-lock_order-mysql`.
pub fn case_name(report: &Report, finding: &Finding) -> String {
    let engine: &str = report.target.url.engine.into();
    let cause = finding.cause.iter().map(|cause| format!("-{}", cause.0));
    format!("{}{}-{engine}", finding.kind, String::from_iter(cause))
}

/// How much a report says on a case: 0 if it does not hold it.
fn detail(report: &Report, case: &str) -> usize {
    let findings = report.findings.iter();
    findings
        .filter(|finding| case_name(report, finding) == case)
        .map(|finding| 1 + usize::from(!finding.culprits.is_empty()) + finding.actions.len().min(2))
        .max()
        .unwrap_or(0)
}

struct Candidate {
    folder: PathBuf,
    recording: Recording,
    detail: usize,
    sessions: usize,
}

fn candidates(recordings: &Path) -> BTreeMap<String, Vec<Candidate>> {
    let mut all: BTreeMap<String, Vec<Candidate>> = BTreeMap::new();
    for folder in folders_in(recordings) {
        // Some drills spoil their config on purpose, or kill the daemon in the middle of a line.
        let Ok(mut whole) = Recording::read(&folder) else {
            continue;
        };
        let targets = whole.config.targets.clone();
        (whole.polls).retain(|poll| targets.iter().any(|target| target.name == poll.target));
        let mut best: BTreeMap<String, (usize, usize, usize)> = BTreeMap::new();
        for (position, report) in whole.replay().iter().enumerate() {
            let sessions = (report.sample.iter()).flat_map(|sample| sample.sessions.iter());
            for case in report.findings.iter().map(|one| case_name(report, one)) {
                let found = (detail(report, &case), position, sessions.clone().count());
                let known = best.entry(case).or_insert(found);
                if found.0 > known.0 {
                    *known = found;
                }
            }
        }
        for (case, (detail, position, sessions)) in best {
            let mut recording = whole.clone();
            recording.polls.truncate(position + 1);
            let folder = folder.clone();
            let kept = all.entry(case).or_default();
            kept.push(Candidate {
                folder,
                recording,
                detail,
                sessions,
            });
            kept.sort_by_key(|one| (std::cmp::Reverse(one.detail), one.sessions));
            kept.truncate(TRIED_FOR_EACH_CASE);
        }
    }
    all
}

/// Leaves out ever smaller runs of polls, and the statement statistics, for as long as the case stays.
fn shrunk(case: &str, candidate: &Candidate) -> Recording {
    let holds = |recording: &Recording| {
        (recording.last_report()).is_some_and(|report| detail(&report, case) >= candidate.detail)
    };
    let mut recording = candidate.recording.clone();
    // MySQL's identity holds the recording machine's name and paths.
    for sample in recording.polls.iter_mut().flat_map(|poll| &mut poll.sample) {
        let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(&sample.server.identity);
        sample.server.identity = format!("{hash:016x}");
    }
    let mut plain = recording.clone();
    for sample in plain.polls.iter_mut().flat_map(|poll| &mut poll.sample) {
        Arc::make_mut(&mut sample.slow).statements = None;
    }
    if holds(&plain) {
        recording = plain;
    }
    let mut run = recording.polls.len() / 2;
    while run > 0 {
        let mut start = 0;
        while start + run < recording.polls.len() {
            let mut shorter = recording.clone();
            shorter.polls.drain(start..start + run);
            if holds(&shorter) {
                recording = shorter;
            } else {
                start += run;
            }
        }
        run /= 2;
    }
    recording
}

/// A case that has its fixture already keeps it.
pub fn write_fixtures(recordings: &Path) {
    for (case, candidates) in candidates(recordings) {
        let fixture = fixtures().join(&case);
        if fixture.exists() {
            continue;
        }
        let (source, recording) = (candidates.iter())
            .map(|one| (one, shrunk(&case, one)))
            .min_by_key(|(one, cut)| (std::cmp::Reverse(one.detail), cut.samples_text().len()))
            .unwrap();
        fs::create_dir_all(&fixture).unwrap();
        fs::copy(source.folder.join(CONFIG), fixture.join(CONFIG)).unwrap();
        recording.write_samples(&fixture);
    }
}
