//! Every collector, on the versions that the other drills leave out.

use crate::harness::*;
use crate::statements::create_events;

drill_by_kind!(every_collector_sees, [other_versions, mariadb_11_8]);
async fn every_collector_sees(kind: Kind) {
    let server = &Server::start(kind).await;
    if kind.is_mariadb() {
        // As `check` advises: MariaDB ships with them off.
        server
            .run("UPDATE performance_schema.setup_consumers SET enabled = 'YES'")
            .await;
    }
    create_events(server).await;
    server.create_orders().await;
    let config = Config::watching(server)
        .set("explain", true)
        .threshold("xmin_age", 1);
    let daemon = Daemon::start(&config).await;
    let mut pile_up = PileUp::stage(server, 2).await;
    let is_blamed = |queue: &serde_json::Value| culprit_ids(queue) == [pile_up.holder.id()];
    daemon.finding_where("metadata_lock_queue", is_blamed).await;
    pile_up.release().await;

    let (mut holder, mut waiter) = (
        server.session("checkout").await,
        server.session("refunds").await,
    );
    holder
        .run("BEGIN; UPDATE orders SET total = 1 WHERE id = 1")
        .await;
    waiter
        .start_blocked("UPDATE orders SET total = 2 WHERE id = 1")
        .await;
    daemon
        .finding_where("row_lock_queue", |queue| {
            culprit_ids(queue) == [holder.id()]
        })
        .await;

    // MariaDB counts no errors by number.
    let lacking: &[&str] = match server.kind().is_mariadb() {
        true => &["metadata_deadlocks"],
        false => &[],
    };
    let all_see = |metrics: &Metrics| {
        let sees =
            |collector| metrics.value("collector_up", &[("collector", collector)]) == Some(1.0);
        let collectors = metrics.matching("collector_up", &[]);
        let blind = collectors.iter().filter(|series| series.value == 0.0);
        [
            "locks",
            "row_locks",
            "statements",
            "indexes",
            "settings",
            "role_limits",
        ]
        .into_iter()
        .all(sees)
            && blind
                .map(|series| &*series.labels["collector"])
                .all(|name| lacking.contains(&name))
    };
    daemon
        .metrics_where("every collector to see", all_see)
        .await;
}
