//! How each target stands: the body of `/api/v1/targets`, and all that `dbtriage status` prints.

use std::sync::Arc;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::{Finding, Leaders, Link, Locks, Report, StatementReport};

#[derive(Debug, Serialize, Deserialize)]
pub struct TargetStatuses {
    pub targets: Vec<TargetStatus>,
    /// The names of those whose first poll is under way.
    pub pending: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct TargetStatus {
    pub name: String,
    pub up: bool,
    #[serde(with = "humantime_serde")]
    pub polled: SystemTime,
    /// The server in a few words; empty while it is down.
    pub description: String,
    /// Worst first.
    pub findings: Vec<Finding>,
    pub locks: Locks,
    /// Its own channels, and the replicas that it sends to which are not targets.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub replication: Vec<Link>,
    pub top_statements: Option<Leaders>,
}

impl TargetStatuses {
    pub fn of(reports: &[Arc<Report>], pending: Vec<String>) -> Self {
        let targets = reports.iter().map(|one| one.as_ref().into()).collect();
        Self { targets, pending }
    }
}

impl From<&Report> for TargetStatus {
    fn from(report: &Report) -> Self {
        let description = report.sample.as_ref().map_or(String::new(), |sample| {
            let server = &sample.server;
            let (flavor, role): (&str, &str) = (server.flavor_name(), server.role.into());
            let slots = sample
                .connections_used
                .zip(sample.connections_limit)
                .map(|(used, limit)| format!(", {used} of {limit} connections"));
            format!(
                "{flavor} {} {role}{}",
                server.version,
                slots.unwrap_or_default()
            )
        });
        Self {
            name: report.target.name.clone(),
            up: report.sample.is_ok(),
            polled: report.polled,
            description,
            findings: report.findings.clone(),
            locks: report.locks.clone(),
            replication: report
                .measures
                .links
                .iter()
                .map(|it| it.link.clone())
                .collect(),
            top_statements: (report.measures.statements.as_deref()).map(StatementReport::leaders),
        }
    }
}
