//! The ways in which monitors hurt a server, lie or go blind. docs/faults.md lists them.

mod catalog_locks;
mod counters;
mod failovers;
mod full_disk;
mod harm;
mod limits;
mod lock_load;
mod login_load;
mod network;
mod odd_servers;
mod replicas;
mod scale;
mod untrusted_text;

use std::collections::BTreeSet;

use serde_json::Value;

use crate::harness::*;

const HOLD_ROW: &str = "BEGIN; UPDATE orders SET total = 1 WHERE id = 1";
const WANT_ROW: &str = "UPDATE orders SET total = 2 WHERE id = 1";

/// A session that has run `sql` and stays as it is.
async fn holding(server: &Server, application: &str, sql: &str) -> Session {
    let mut session = server.session(application).await;
    session.run(sql).await;
    session
}

/// Waits for a finding that names `culprit` first.
async fn blaming(daemon: &Daemon, kind: &str, culprit: &Session) -> Value {
    daemon
        .finding_where(kind, |finding| finding["culprits"][0]["id"] == culprit.id())
        .await
}

async fn until_collector(daemon: &Daemon, collector: &str, up: f64) -> Metrics {
    daemon
        .until_metric("collector_up", &[("collector", collector)], up)
        .await
}

/// Waits until the slow reads have had a round, and no collector is blind.
async fn until_all_is_seen(daemon: &Daemon) -> Metrics {
    eventually("every collector to see", async || {
        let metrics = daemon.metrics().await;
        let mut blind_spots = daemon.findings_of("blind_spot").await;
        // MySQL 5.7 and MariaDB have nothing to read for the one, and few drills create the extension for the other.
        blind_spots.retain(|finding| {
            finding["object"] != "metadata_deadlocks"
                && !finding["summary"]
                    .to_string()
                    .contains("pg_stat_statements has not been created")
        });
        let has_surveyed = metrics.value("collector_up", &[("collector", "settings")]) == Some(1.0);
        ensure(has_surveyed && blind_spots.is_empty(), blind_spots).map(|()| metrics)
    })
    .await
}

async fn assert_no_alarm(daemon: &Daemon) {
    let mut findings = daemon.findings().await;
    findings.retain(|finding| finding["level"] != "info");
    assert!(findings.is_empty(), "{:#}", Value::from(findings));
}

fn assert_no_duplicate_series(metrics: &Metrics) {
    let series = metrics.series.iter();
    let distinct: BTreeSet<_> = series.map(|one| (&one.name, &one.labels)).collect();
    assert_eq!(distinct.len(), metrics.series.len(), "{metrics:?}");
}

/// The monitor's sessions, as the server counts them.
async fn own_sessions(admin: &mut Session) -> usize {
    let list = admin.kind().pick(
        "SELECT pid FROM pg_stat_activity WHERE usename = 'dbtriage'",
        "SELECT id FROM information_schema.processlist WHERE user = 'dbtriage'",
    );
    admin.rows(list).await.len()
}
