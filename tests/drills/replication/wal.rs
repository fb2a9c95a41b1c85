//! Slots and the archiver.

use super::*;

/// The harness's segments have 1 MB.
async fn write_wal(server: &Server, megabytes: usize) {
    let mut writer = server.session("import").await;
    for _ in 0..megabytes {
        writer.run(WRITE).await;
        writer.run("SELECT pg_switch_wal()").await;
    }
}

drill_by_kind!(names_the_slot_and_the_archiver, postgres);
async fn names_the_slot_and_the_archiver(kind: Kind) {
    let primary = ["max_wal_size=4MB", "min_wal_size=2MB", "archive_mode=on"]
        .into_iter()
        .fold(Server::builder(kind), ServerBuilder::setting);
    let primary = primary.start().await;
    reconfigure(&primary, "archive_command = 'true'").await;
    let replica = Replica::builder().slot().follow(&primary).await;
    let mut pair = Pair { replica, primary };
    let primary = &pair.primary;
    primary.create_orders().await;
    let daemon = Daemon::start(&pair.config()).await;
    let segments = async || {
        primary.run("SELECT count(*) FROM pg_ls_waldir()").await[0][0]
            .parse::<u32>()
            .unwrap()
    };

    // A slot that is read and an archiver that works keep nothing, however much is written.
    for _ in 0..4 {
        write_wal(primary, 5).await;
        pair.until_caught_up().await;
        daemon
            .until_metric(
                "wal_retained_bytes",
                &[("target", PRIMARY), ("holder", "archiver")],
                0.0,
            )
            .await;
    }
    daemon.stays_quiet(ALL, 4).await;

    primary
        .run("SELECT pg_create_physical_replication_slot('retired', true)")
        .await;
    write_wal(primary, 20).await;
    let is_told = |one: &Value| {
        one["object"] == "retired"
            && one["evidence"]["growth_bytes_per_second"].is_number()
            && one["evidence"]["freed_by_drop_bytes"].as_u64() > Some(16 << 20)
    };
    let finding = daemon.finding_where(WAL, is_told).await;
    assert_eq!(finding["cause"], "replication_slot");

    let before = segments().await;
    primary.run(offered(&finding, ActionKind::DropSlot)).await;
    primary.run("CHECKPOINT").await;
    assert!(segments().await + 10 < before);
    until_healthy(&daemon, &pair).await;

    reconfigure(primary, "archive_command = 'false'").await;
    write_wal(primary, 20).await;
    let finding = daemon
        .finding_where(WAL, |one| one["evidence"]["is_failing"] == true)
        .await;
    let failing = primary
        .run("SELECT last_failed_wal FROM pg_stat_archiver")
        .await;
    assert_eq!(
        [&finding["cause"], &finding["object"]],
        ["archiver", &failing[0][0]]
    );
    reconfigure(primary, "archive_command = 'true'").await;
    write_wal(primary, 1).await;
    until_healthy(&daemon, &pair).await;

    pair.replica.stop().await;
    let primary = &pair.primary;
    reconfigure(primary, "max_slot_wal_keep_size = '2MB'").await;
    write_wal(primary, 8).await;
    primary.run("CHECKPOINT").await;
    pair.replica.start_again().await;
    let daemon = Daemon::start(&quick(pair.config())).await;
    let finding = caused_by(&daemon, BROKEN, "slot_lost").await;
    assert_eq!([&finding["target"], &finding["object"]], [PRIMARY, REPLICA]);
    daemon.polls(QUIET_POLLS).await;
    assert_only(&daemon, &finding).await;
}
