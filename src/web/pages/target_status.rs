//! How a target stands, in one word.

use std::time::SystemTime;

use maud::{Markup, Render, html};

use super::words;
use crate::report::{Level, Report};

/// A poll may be this late before its predecessor counts as stale.
const GRACE_SECONDS: f64 = 4.0;

/// The worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub(super) enum TargetStatus {
    Critical,
    Down,
    Stale,
    Warning,
    /// Its first poll is under way.
    Pending,
    Fine,
}

impl TargetStatus {
    pub fn of(report: Option<&Report>, now: SystemTime) -> Self {
        let Some(report) = report else {
            return Self::Pending;
        };
        let due_seconds = report.target.settings.interval.as_secs_f64() + GRACE_SECONDS;
        match report.findings.first().map(|finding| finding.level) {
            _ if report.sample.is_err() => Self::Down,
            _ if words::seconds_between(report.polled, now) > due_seconds => Self::Stale,
            Some(Level::Critical) => Self::Critical,
            Some(Level::Warning) => Self::Warning,
            Some(Level::Info) | None => Self::Fine,
        }
    }
}

impl Render for TargetStatus {
    fn render(&self) -> Markup {
        html! { span.badge data-tone=(self.to_string()) { (self.to_string()) } }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::time::Duration;

    use super::*;
    use crate::config::Target;

    #[test]
    fn a_target_whose_polls_have_stopped_is_not_fine() {
        let report = Report {
            target: Arc::new(Target::from_url("mysql://db", &Default::default()).unwrap()),
            polled: SystemTime::UNIX_EPOCH,
            sample: Ok(Arc::default()),
            findings: Vec::new(),
            locks: Default::default(),
            measures: Default::default(),
            polling: Default::default(),
            exported: Vec::new(),
        };
        let after =
            |seconds| TargetStatus::of(Some(&report), report.polled + Duration::from_secs(seconds));
        assert_eq!(
            [after(5), after(6)],
            [TargetStatus::Fine, TargetStatus::Stale]
        );
    }
}
