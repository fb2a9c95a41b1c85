//! The target's state, its sessions and its open findings.

use std::time::UNIX_EPOCH;

use super::exposition::{Metric, Series};
use crate::human::to_milliseconds;
use crate::report::Report;

const CLIENT: &[&str] = &["database", "user", "application_name"];

const UP: Metric = Metric::new("up", &["engine"], "1 if the latest poll answered.");
const LAST_POLL: Metric = Metric::new(
    "last_poll_timestamp_seconds",
    &[],
    "When the latest poll ended.",
);
const SERVER_INFO: Metric = Metric::new(
    "server_info",
    &["flavor", "version", "role", "db_cluster"],
    "Always 1; the labels describe the server.",
);
const COLLECTOR_UP: Metric = Metric::new(
    "collector_up",
    &["collector"],
    "0 if that part of the poll cannot see; a blind_spot finding says why.",
);
const FINDINGS: Metric = Metric::new(
    "findings",
    &["kind", "level", "object", "application_name", "db_cluster"],
    "Open findings, with the application of their first culprit.",
);
const SESSIONS: Metric = Metric::new(
    "sessions",
    &["database", "user", "application_name", "state"],
    "Client sessions.",
);
const IDLE_MAX: Metric = Metric::new(
    "idle_in_transaction_max_seconds",
    CLIENT,
    "Longest time that a session has been idle inside a transaction.",
);
const TRANSACTION_MAX: Metric = Metric::new(
    "transaction_max_seconds",
    CLIENT,
    "Age of the oldest open transaction.",
);
const CONNECTIONS_USED: Metric = Metric::new(
    "connections_used",
    &[],
    "Connection slots taken, ours included.",
);
const CONNECTIONS_LIMIT: Metric = Metric::new(
    "connections_limit",
    &[],
    "Connection slots that ordinary users may take.",
);

pub(super) const METRICS: &[Metric] = &[
    UP,
    LAST_POLL,
    SERVER_INFO,
    COLLECTOR_UP,
    FINDINGS,
    SESSIONS,
    IDLE_MAX,
    TRANSACTION_MAX,
    CONNECTIONS_USED,
    CONNECTIONS_LIMIT,
];

pub(super) fn write(report: &Report, series: &mut Series<'_>) {
    series.add(
        &UP,
        &[report.target.url.engine.into()],
        f64::from(report.sample.is_ok()),
    );
    series.add(
        &LAST_POLL,
        &[],
        report
            .polled
            .duration_since(UNIX_EPOCH)
            .ok()
            .map(|time| to_milliseconds(time.as_secs_f64())),
    );
    let cluster = report.target.cluster.as_deref().unwrap_or_default();
    for (labels, count) in &report.measures.open_findings {
        series.add(
            &FINDINGS,
            &[
                labels.kind.into(),
                labels.level.into(),
                &labels.object,
                &labels.application,
                cluster,
            ],
            *count as f64,
        );
    }
    let Ok(sample) = &report.sample else { return };
    let server = &sample.server;
    series.add(
        &SERVER_INFO,
        &[
            server.flavor_name(),
            &server.version.to_string(),
            server.role.into(),
            cluster,
        ],
        1.0,
    );
    for (collector, gap) in sample.coverage.iter() {
        series.add(&COLLECTOR_UP, &[collector.into()], f64::from(gap.is_none()));
    }
    series.add(
        &CONNECTIONS_USED,
        &[],
        sample.connections_used.map(|slots| slots as f64),
    );
    series.add(
        &CONNECTIONS_LIMIT,
        &[],
        sample.connections_limit.map(|slots| slots as f64),
    );
    for (client, measures) in &report.measures.clients {
        let who @ [database, user, application] =
            [&client.database, &client.user, &client.application].map(String::as_str);
        for (state, sessions) in &measures.sessions {
            series.add(
                &SESSIONS,
                &[database, user, application, state.into()],
                *sessions as f64,
            );
        }
        series.add(
            &IDLE_MAX,
            &who,
            measures
                .idle_in_transaction_max_seconds
                .map(to_milliseconds),
        );
        series.add(
            &TRANSACTION_MAX,
            &who,
            measures.transaction_max_seconds.map(to_milliseconds),
        );
    }
}
