//! Commits that wait for a replica.

use super::*;

const STALLED: &str = "commits_stalled";

drill_by_kind!(a_stall_names_the_replica_and_ends_no_one, all);
async fn a_stall_names_the_replica_and_ends_no_one(kind: Kind) {
    let mut pair = Pair::synchronous(kind).await;
    pair.primary.create_orders().await;
    let daemon = Daemon::start(&Config::watching(&pair.primary).threshold("lock_wait", "2s")).await;

    let mut clients = Vec::new();
    for _ in 0..3 {
        clients.push(pair.primary.session("till").await);
    }
    // Each ends its last commit, which would otherwise be the first to await the replica.
    let is_over = std::cell::Cell::new(false);
    let load = futures_util::future::join_all((3..).zip(&mut clients).map(async |(id, client)| {
        let update = format!("UPDATE orders SET total = total + 1 WHERE id = {id}");
        while !is_over.get() {
            client.run(&update).await;
        }
    }));
    let watch = async {
        daemon.stays_quiet(&[STALLED], 10).await;
        is_over.set(true);
    };
    tokio::join!(load, watch);
    drop(clients);

    pair.replica.stop().await;
    let server = &pair.primary;
    let mut payment = holding(
        server,
        "payments",
        "BEGIN; UPDATE orders SET total = 7 WHERE id = 1",
    )
    .await;
    payment.start("COMMIT");
    server.until_awaiting_replica(&payment).await;
    let mut refund = server.session("refunds").await;
    refund.start("UPDATE orders SET total = total + 1 WHERE id = 1");

    let stall = daemon
        .finding_where(STALLED, |one| !aims(one).is_empty())
        .await;
    assert_eq!(
        [&stall["level"], &stall["cause"]],
        ["critical", kind.pick("synchronous_standby", "semi_sync")]
    );
    assert!(
        kind.pick([REPLICA; 2], ["127.0.0.1", "localhost"])
            .contains(&text(&stall["object"])),
        "{stall:#}"
    );
    let commits = stall["evidence"]["committing"].as_array().unwrap();
    assert!(
        commits
            .iter()
            .any(|one| one["id"] == payment.id() && one["state"] == "committing"),
        "{stall:#}"
    );
    // By default MariaDB releases a commit's locks before it waits.
    if !kind.is_mariadb() {
        let finding = daemon
            .finding_where(ROW, |one| one["symptom_of"] == stall["id"])
            .await;
        assert_eq!(culprit_ids(&finding), [payment.id()]);
        assert_says(&finding["remedy"], "roll nothing back");
    }
    for finding in daemon.findings().await {
        assert!(
            aims(&finding).iter().all(|(_, session)| session.is_empty()),
            "{finding:#}"
        );
    }
    assert_eq!(
        Config::watching(server).run(&["status"]).await.code,
        Some(1)
    );

    assert_says(&stall["actions"][0]["risk"], "a failover loses them");
    let mut admin = server.admin().await;
    admin
        .run(offered(&stall, ActionKind::RelaxReplication))
        .await;
    if kind.is_postgres() {
        admin.run(offered(&stall, ActionKind::ReloadSettings)).await;
    }
    payment.finish().await.expect("the commit ends");
    refund.finish().await.expect("the refund is freed");
    daemon.until_closed(STALLED).await;
    pair.replica.start_again().await;
    pair.until_caught_up().await;
    assert_eq!(total(&pair.replica, 1).await, "8");
}

drill_by_kind!(a_terminate_pasted_late_spares_a_stalled_commit, postgres_18);
async fn a_terminate_pasted_late_spares_a_stalled_commit(kind: Kind) {
    let builder = Server::builder(kind).setting("synchronous_standby_names=gone");
    let server = builder.setting("synchronous_commit=local").start().await;
    server.create_orders().await;
    let daemon = Daemon::watch(&server).await;
    let mut payment = holding(
        &server,
        "payments",
        "BEGIN; SET synchronous_commit = on; UPDATE orders SET total = 7",
    )
    .await;
    let _refund = blocked(&server, "refunds", "UPDATE orders SET total = 1").await;
    let finding = queue(&daemon, ROW, 1, payment.id()).await;
    payment.start("COMMIT");
    server.until_awaiting_replica(&payment).await;
    assert!(
        server
            .run(offered(&finding, ActionKind::Terminate))
            .await
            .is_empty()
    );
    daemon
        .finding_where(STALLED, |one| one["object"] == "gone")
        .await;
    assert!(payment.is_running());
}

drill_by_kind!(
    a_read_lock_that_awaits_a_stalled_commit_is_its_symptom,
    [mysql_8_4, mariadb]
);
async fn a_read_lock_that_awaits_a_stalled_commit_is_its_symptom(kind: Kind) {
    let mut pair = Pair::synchronous(kind).await;
    pair.primary.create_orders().await;
    let daemon = Daemon::watch(&pair.primary).await;
    pair.replica.stop().await;
    let server = &pair.primary;
    let mut payment = holding(
        server,
        "payments",
        "BEGIN; UPDATE orders SET total = 7 WHERE id = 1",
    )
    .await;
    payment.start("COMMIT");
    server.until_awaiting_replica(&payment).await;
    let mut backup = server.admin().await;
    backup.start("FLUSH TABLES WITH READ LOCK");

    let stall = daemon.finding(STALLED).await;
    let is_explained = |one: &Value| one["symptom_of"] == stall["id"];
    let queue = daemon
        .finding_where("metadata_lock_queue", is_explained)
        .await;
    assert_eq!(culprit_ids(&queue), [payment.id()]);
}
