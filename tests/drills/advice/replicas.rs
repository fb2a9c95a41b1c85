//! Lock queues on a replica.

use super::*;

drill_by_kind!(only_the_reader_is_offered_and_never_the_applier, all);
async fn only_the_reader_is_offered_and_never_the_applier(kind: Kind) {
    let replica = kind.pick(
        Replica::builder().setting("max_standby_streaming_delay=-1"),
        Replica::builder().writable(),
    );
    let pair = Pair::of(Server::builder(kind), replica).await;
    pair.primary.create_orders().await;
    pair.until_caught_up().await;
    let daemon = Daemon::watch(&pair.replica).await;
    let metrics = daemon
        .metrics_where("no load", |now| now.matching("sessions", &[]).is_empty())
        .await;
    assert_eq!(metrics.sum("active_sessions", &[]), 0.0);
    assert_eq!(
        metrics.value("server_info", &[("role", "replica")]),
        Some(1.0)
    );

    let report = holding(&pair.replica, "report", READ).await;
    pair.primary.run(ALTER).await;
    queue(&daemon, METADATA, 1, report.id()).await;
    let mut reader = blocked(&pair.replica, "storefront", "SELECT * FROM orders").await;
    let finding = queue(&daemon, METADATA, 2, report.id()).await;
    assert_eq!(aims(&finding), [("terminate", report.id())]);
    assert_eq!(
        finding["evidence"]["queued_behind"][0]["purpose"],
        "replication"
    );
    assert_says(&finding["remedy"], "Do not cancel it");

    pair.replica
        .run(offered(&finding, ActionKind::Terminate))
        .await;
    reader.finish().await.expect("the reader is freed");
    pair.until_caught_up().await;
    pair.replica.run("SELECT coupon FROM orders").await;
}

drill_by_kind!(a_wait_on_a_standby_leads_to_the_primarys_session, postgres);
async fn a_wait_on_a_standby_leads_to_the_primarys_session(kind: Kind) {
    let pair = Pair::start(kind).await;
    pair.primary.create_orders().await;
    pair.primary
        .run("CREATE TABLE visits (id INT); CREATE TABLE notes (id INT)")
        .await;
    let _bystander = holding(
        &pair.primary,
        "cleanup",
        "BEGIN; ALTER TABLE visits ADD day date",
    )
    .await;
    let migration = holding(
        &pair.primary,
        "migration",
        &format!("BEGIN; {ALTER}; SELECT 1"),
    )
    .await;
    // A commit sends the log that holds the lock.
    pair.primary.run("INSERT INTO notes VALUES (1)").await;
    pair.until_caught_up().await;
    let mut reader = blocked(&pair.replica, "storefront", "SELECT * FROM orders").await;

    let alone = Daemon::watch(&pair.replica).await.finding(METADATA).await;
    assert_eq!(
        (text(&alone["culprits"][0]["purpose"]), aims(&alone)),
        ("replication", vec![])
    );
    assert_says(&alone["remedy"], "Look for it on the primary");

    let daemon = Daemon::start(&pair.config()).await;
    let finding = queue(&daemon, METADATA, 1, migration.id()).await;
    assert_eq!(culprit_ids(&finding), [migration.id()]);
    assert_eq!(
        [&finding["target"], &finding["actions"][0]["target"]],
        [REPLICA, PRIMARY]
    );
    assert_eq!(aims(&finding), [("terminate", migration.id())]);
    let look = pair.config().run(&["status", "--json"]).await.json();
    let mut seen = look["findings"].as_array().unwrap().iter();
    assert!(
        seen.any(|one| one["actions"] == finding["actions"]),
        "{look:#}"
    );

    pair.primary
        .run(offered(&finding, ActionKind::Terminate))
        .await;
    assert_eq!(
        reader.finish().await.expect("the reader is freed")[0].len(),
        3
    );
    pair.until_caught_up().await;
}
