//! The target's state, its sessions and its open findings.

use std::time::UNIX_EPOCH;

use super::exposition::Series;
use crate::human::to_milliseconds;
use crate::report::{Report, metrics};

metrics! {
    UP: Gauge "up" ["engine"] "1 if the latest poll answered.";
    LAST_POLL: Gauge "last_poll_timestamp_seconds" [] "When the latest poll ended.";
    SERVER_INFO: Gauge "server_info" ["flavor", "version", "role", "db_cluster"]
        "Always 1; the labels describe the server.";
    COLLECTOR_UP: Gauge "collector_up" ["collector"]
        "0 if that part of the poll cannot see; a blind_spot finding says why.";
    FINDINGS: Gauge "findings" ["kind", "level", "object", "application_name", "db_cluster"]
        "Open findings, with the application of their first culprit.";
    SESSIONS: Gauge "sessions" ["database", "user", "application_name", "state"] "Client sessions.";
    IDLE_MAX: Gauge "idle_in_transaction_max_seconds" ["database", "user", "application_name"]
        "Longest time that a session has been idle inside a transaction.";
    TRANSACTION_MAX: Gauge "transaction_max_seconds" ["database", "user", "application_name"]
        "Age of the oldest open transaction.";
    CONNECTIONS_USED: Gauge "connections_used" [] "Connection slots taken, ours included.";
    CONNECTIONS_LIMIT: Gauge "connections_limit" [] "Connection slots that ordinary users may take.";
}

pub(super) fn write(report: &Report, series: &mut Series<'_>) {
    let engine = report.target.url.engine.into();
    series.add(&UP, &[engine], u8::from(report.sample.is_ok()));
    let polled = report.polled.duration_since(UNIX_EPOCH).unwrap_or_default();
    series.add(&LAST_POLL, &[], to_milliseconds(polled.as_secs_f64()));
    let cluster = report.target.cluster.as_deref().unwrap_or_default();
    for (of, count) in &report.measures.open_findings {
        let (kind, level) = (of.kind.into(), of.level.into());
        let labels = [kind, level, &*of.object, &of.application, cluster];
        series.add(&FINDINGS, &labels, *count);
    }
    for (metric, labels, value) in &report.measures.readings {
        series.add(
            metric,
            &Vec::from_iter(labels.iter().map(String::as_str)),
            *value,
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
        series.add(&COLLECTOR_UP, &[collector.into()], u8::from(gap.is_none()));
    }
    series.add(&CONNECTIONS_USED, &[], sample.connections_used);
    series.add(&CONNECTIONS_LIMIT, &[], sample.connections_limit);
    for (client, measures) in &report.measures.clients {
        let who @ [database, user, application] =
            [&client.database, &client.user, &client.application].map(String::as_str);
        for (state, sessions) in &measures.sessions {
            let labels = [database, user, application, state.into()];
            series.add(&SESSIONS, &labels, *sessions);
        }
        let idle_seconds = measures.idle_in_transaction_max_seconds;
        series.add(&IDLE_MAX, &who, idle_seconds.map(to_milliseconds));
        let open_seconds = measures.transaction_max_seconds;
        series.add(&TRANSACTION_MAX, &who, open_seconds.map(to_milliseconds));
    }
}
