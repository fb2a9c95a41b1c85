//! Servers that cannot tell, and say so.

use serde_json::json;

use super::*;

async fn blind_to_locks(daemon: &Daemon) -> Value {
    let finding = daemon
        .finding_where("blind_spot", |finding| finding["object"] == "locks")
        .await;
    assert_eq!(finding["level"], "warning");
    let metrics = daemon.metrics().await;
    assert_eq!(
        metrics.value("collector_up", &[("collector", "locks")]),
        Some(0.0)
    );
    assert_eq!(
        metrics.value("lock_waiters", &[("layer", "metadata")]),
        None,
        "absent, never 0"
    );
    finding
}

drill_by_kind!(
    a_stock_server_counts_waiters_and_blames_no_one,
    [mysql_5_7, mariadb]
);
async fn a_stock_server_counts_waiters_and_blames_no_one(kind: Kind) {
    let server = Server::builder(kind).stock().start().await;
    server.create_orders().await;
    let daemon = Daemon::watch(&server).await;
    let remedy = blind_to_locks(&daemon).await["remedy"].to_string();
    assert!(
        remedy.contains(if kind.is_mariadb() {
            "needs a restart"
        } else {
            "no restart"
        }),
        "{remedy}"
    );
    daemon
        .finding_where("blind_spot", |finding| {
            finding["object"] == "metadata_deadlocks" && finding["level"] == "info"
        })
        .await;

    let mut scene = PileUp::stage(&server, 2).await;
    let finding = daemon
        .finding_where("metadata_lock_queue", |finding| {
            finding["evidence"]["waiters"] == 3
        })
        .await;
    assert_eq!(
        (&finding["culprits"], &finding["actions"]),
        (&json!([]), &json!([]))
    );
    assert_eq!(daemon.locks(TARGET).await["complete"], false);
    scene.release().await;

    let holder = holding(
        &server,
        "checkout",
        "BEGIN; UPDATE orders SET total = 1 WHERE id = 1",
    )
    .await;
    let _waiter = blocked(
        &server,
        "refunds",
        "UPDATE orders SET total = 2 WHERE id = 1",
    )
    .await;
    assert_eq!(
        blaming(&daemon, "row_lock_queue", holder.id()).await["object"],
        "shop.orders"
    );
}

drill_by_kind!(
    a_lock_from_before_the_instrument_has_no_visible_holder,
    mysql_5_7
);
async fn a_lock_from_before_the_instrument_has_no_visible_holder(kind: Kind) {
    let server = Server::builder(kind).stock().start().await;
    server.create_orders().await;
    let daemon = Daemon::start(&Config::watching(&server).set("slow_interval", "500ms")).await;
    let _holder = holding(&server, "checkout", "BEGIN; SELECT * FROM orders").await;
    run_first_action(&server, &blind_to_locks(&daemon).await).await;
    daemon
        .until_metric("collector_up", &[("collector", "locks")], 1.0)
        .await;

    let migration = blocked(&server, "migration", "ALTER TABLE orders ADD c INT").await;
    let finding = daemon.finding("metadata_lock_queue").await;
    assert_eq!(
        (&finding["culprits"], &finding["evidence"]["holder_unseen"]),
        (&json!([]), &json!(true))
    );
    let locks = daemon.locks(TARGET).await;
    assert_eq!(
        locks["unseen_holders"],
        json!([{ "waiter": migration.id(), "layer": "metadata", "object": "shop.orders" }])
    );
    assert_eq!(locks["roots"], json!([]));
}
