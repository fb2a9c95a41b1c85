//! Keeps each finding's `since` from poll to poll, and bounds how many there are.

use std::collections::{BTreeMap, HashMap};
use std::time::SystemTime;

use super::context::MAX_CULPRITS;
use crate::report::{Evidence, Finding, Involvement, Kind, OTHER};

const MAX_OF_A_KIND: usize = 20;

#[derive(Default)]
pub struct OpenFindings {
    since: HashMap<String, SystemTime>,
}

impl OpenFindings {
    /// Whatever is not among `findings` has closed.
    pub fn replace(&mut self, findings: Vec<Finding>) -> Vec<Finding> {
        let mut by_kind: BTreeMap<Kind, Vec<Finding>> = BTreeMap::new();
        for finding in findings {
            by_kind.entry(finding.kind).or_default().push(finding);
        }
        let mut findings: Vec<Finding> = by_kind.into_values().flat_map(bounded).collect();
        for finding in &mut findings {
            finding.since = *self.since.get(&finding.id).unwrap_or(&finding.since);
        }
        self.since = findings
            .iter()
            .map(|finding| (finding.id.clone(), finding.since))
            .collect();
        findings
    }

    /// Losing contact closes nothing: what is still there afterwards keeps its age.
    pub fn suspend(&mut self, mut down: Finding) -> Finding {
        down.since = *self.since.entry(down.id.clone()).or_insert(down.since);
        down
    }
}

#[derive(serde::Serialize)]
struct Folded {
    folded_findings: usize,
}

/// Folds the least of one kind's findings into a single one.
fn bounded(mut findings: Vec<Finding>) -> Vec<Finding> {
    if findings.len() > MAX_OF_A_KIND + 1 {
        findings.sort_by_key(Finding::worst_first);
        let rest = findings.split_off(MAX_OF_A_KIND);
        let firsts = rest.iter().filter_map(|finding| finding.culprits.first());
        let involvements = rest.iter().map(|finding| &finding.involvement);
        let held_by = Vec::from_iter(involvements.clone().flat_map(|one| one.held_by.clone()));
        let involvement = Involvement {
            precedence: involvements.clone().filter_map(|one| one.precedence).max(),
            accounted_min: involvements
                .clone()
                .map(|one| one.accounted_min.max(1))
                .sum(),
            held_by,
            stuck: involvements.flat_map(|one| one.stuck.clone()).collect(),
            ..Involvement::default()
        };
        findings.extend(rest.first().map(|worst| Finding {
            id: format!("{}:{}:{OTHER}", worst.target, worst.kind),
            summary: format!(
                "{} more findings of this kind are folded into this one; the worst: {}",
                rest.len(),
                worst.summary
            ),
            object: worst.object.as_ref().map(|_| OTHER.to_owned()),
            culprits: firsts.take(MAX_CULPRITS).cloned().collect(),
            evidence: Evidence::of(Folded {
                folded_findings: rest.len(),
            }),
            involvement,
            ..worst.clone()
        }));
    }
    findings
}
