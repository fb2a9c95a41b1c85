//! The store's incidents as the daemon shows them: with actions for as long as those are safe.

use super::Fleet;
use crate::incident::{Filter, Incident, Page, Recording};
use crate::report::Finding;
use crate::store::StoreError;

impl Fleet {
    pub async fn incidents(&self, filter: &Filter) -> Result<Page, StoreError> {
        let mut page = or_nothing_yet(self.store.incidents(filter).await)?;
        for incident in &mut page.incidents {
            self.add_the_present(incident);
        }
        Ok(page)
    }

    pub async fn recording(&self, id: &str) -> Result<Option<Recording>, StoreError> {
        let mut recording = or_nothing_yet(self.store.recording(id).await)?;
        if let Some(recording) = &mut recording {
            self.add_the_present(&mut recording.incident);
        }
        Ok(recording)
    }

    /// One that is configured, or that once was and has incidents.
    pub async fn knows_target(&self, name: &str) -> Result<bool, StoreError> {
        Ok(self.has_target(name) || or_nothing_yet(self.store.has_incidents_of(name).await)?)
    }

    /// Beside the culprit of its worst moment stand only statements that are aimed at that very culprit.
    fn add_the_present(&self, incident: &mut Incident) {
        let report = self
            .report(&incident.worst.target)
            .filter(|_| incident.closed.is_none());
        let findings = report.iter().flat_map(|report| &report.findings);
        let has_its_culprit = |finding: &&Finding| finding.has_culprit_of(&incident.worst);
        let has_moved = |finding: &&Finding| {
            finding.kind == incident.worst.kind
                && finding.root().is_some()
                && has_its_culprit(finding)
        };
        let now = (findings
            .clone()
            .find(|finding| finding.id == incident.finding_id))
        .or_else(|| findings.clone().find(has_moved));
        let actions = now
            .filter(has_its_culprit)
            .map(|finding| finding.actions.clone());
        (incident.worst.actions, incident.now) = (actions.unwrap_or_default(), now.cloned());
    }
}

/// The daemon's first write may still be under way.
fn or_nothing_yet<T: Default>(outcome: Result<T, StoreError>) -> Result<T, StoreError> {
    match outcome {
        Err(StoreError::Absent { .. }) => Ok(T::default()),
        outcome => outcome,
    }
}
