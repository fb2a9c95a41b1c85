//! Deadlocks that the server breaks, by cause.

use std::collections::BTreeSet;

use super::*;

pub(super) const TABLES: &str = "
    CREATE TABLE users (id INT PRIMARY KEY, email VARCHAR(50) UNIQUE, score INT);
    INSERT INTO users VALUES (1, 'a-secret@example.com', 0), (2, 'z-secret@example.com', 0);
    CREATE TABLE visits (id INT PRIMARY KEY, user_id INT, FOREIGN KEY (user_id) REFERENCES users (id))";
pub(super) const OPPOSITE_ORDER: [&str; 4] = [
    "UPDATE users SET score = 1 WHERE id = 1",
    "UPDATE users SET score = 1 WHERE id = 2",
    "UPDATE users SET score = 2 WHERE id = 2",
    "UPDATE users SET score = 2 WHERE id = 1",
];

/// A and B take turns; the third step waits and the fourth closes the cycle.
pub(super) async fn deadlock(
    server: &Server,
    [first, second, third, fourth]: [&str; 4],
) -> [Session; 2] {
    let mut a = holding(server, "checkout", &format!("BEGIN; {first}")).await;
    let mut b = holding(server, "billing", &format!("BEGIN; {second}")).await;
    a.start_blocked(third).await;
    b.start(fourth);
    one_loses([a, b]).await
}

async fn one_loses([mut a, mut b]: [Session; 2]) -> [Session; 2] {
    let (first, second) = tokio::join!(a.finish(), b.finish());
    assert_ne!(first.is_ok(), second.is_ok(), "{first:?} {second:?}");
    a.run("ROLLBACK").await;
    b.run("ROLLBACK").await;
    [a, b]
}

async fn assert_diagnosed(daemon: &Daemon, cause: &str, parties: &[Session; 2]) {
    let finding = daemon
        .finding_where("deadlock", |finding| finding["cause"] == cause)
        .await;
    assert_eq!(
        BTreeSet::from_iter(culprit_ids(&finding)),
        parties.iter().map(Session::id).collect()
    );
    assert_eq!(finding["object"], "shop.users");
    assert!(!finding.to_string().contains("secret"), "{finding}");
    assert!(
        finding["actions"].as_array().unwrap().is_empty(),
        "it is over, so no one is to be ended"
    );
}

drill!(each_cause_is_told_apart, mysql_family);
async fn each_cause_is_told_apart(server: &Server) {
    server.run(TABLES).await;
    deadlock(server, OPPOSITE_ORDER).await;
    let daemon = Daemon::watch(server).await;
    daemon.stays_quiet(&["deadlock"], 3).await;
    let counted_before = daemon
        .metrics()
        .await
        .value("deadlocks_total", &[])
        .unwrap();

    let check = "SELECT * FROM users WHERE email = 'm-secret@example.com' FOR UPDATE";
    let insert = |id| format!("INSERT INTO users VALUES ({id}, 'm-secret@example.com', 0)");
    let upgrade = "UPDATE users SET score = 1 WHERE id = 1";
    for (cause, steps) in [
        ("lock_order", OPPOSITE_ORDER),
        ("gap_insert", [check, check, &insert(3), &insert(4)]),
        (
            "lock_upgrade",
            [
                "INSERT INTO visits VALUES (1, 1)",
                "INSERT INTO visits VALUES (2, 1)",
                upgrade,
                upgrade,
            ],
        ),
    ] {
        assert_diagnosed(&daemon, cause, &deadlock(server, steps).await).await;
    }
    let mut first = holding(server, "signup", &format!("BEGIN; {}", insert(5))).await;
    let mut rivals = [
        holding(server, "signup", "BEGIN").await,
        holding(server, "signup", "BEGIN").await,
    ];
    for (rival, id) in rivals.iter_mut().zip([6, 7]) {
        rival.start_blocked(&insert(id)).await;
    }
    first.run("ROLLBACK").await;
    assert_diagnosed(&daemon, "duplicate_key", &one_loses(rivals).await).await;

    deadlock(server, OPPOSITE_ORDER).await;
    daemon
        .finding_where("deadlock", |finding| {
            finding["cause"] == "lock_order" && finding["evidence"]["reports_of_this_shape"] == 2
        })
        .await;
    if server.kind() != Kind::Mysql57 {
        daemon
            .until_metric("deadlocks_total", &[], counted_before + 5.0)
            .await;
    }
    assert_eq!(daemon.findings_of("deadlock").await.len(), 4);
    daemon.stays_quiet(&["metadata_deadlock"], 2).await;
}

drill!(an_unfamiliar_deadlock_shows_its_locks, mysql_8_4);
async fn an_unfamiliar_deadlock_shows_its_locks(server: &Server) {
    server.run(TABLES).await;
    let daemon = Daemon::watch(server).await;
    let parties = deadlock(
        server,
        [
            "UPDATE users SET score = 1 WHERE id = 1",
            "SELECT * FROM users WHERE id = 9 FOR UPDATE",
            "INSERT INTO users VALUES (9, 'm-secret@example.com', 0)",
            "UPDATE users SET score = 2 WHERE id = 1",
        ],
    )
    .await;
    assert_diagnosed(&daemon, "unknown", &parties).await;
    let evidence = daemon.finding("deadlock").await["evidence"].to_string();
    assert!(
        evidence.contains("insert-intention lock on shop.users"),
        "{evidence}"
    );
}

drill!(postgres_gives_the_count, postgres);
async fn postgres_gives_the_count(server: &Server) {
    server.run(TABLES).await;
    let daemon = Daemon::watch(server).await;
    daemon.stays_quiet(&["deadlock"], 3).await;
    let counted_before = daemon
        .metrics()
        .await
        .value("deadlocks_total", &[])
        .unwrap();

    // A backend reports its counts when it ends, at the latest.
    for party in deadlock(server, OPPOSITE_ORDER).await {
        party.close().await;
    }
    assert_eq!(daemon.finding("deadlock").await["evidence"]["deadlocks"], 1);
    daemon
        .until_metric("deadlocks_total", &[], counted_before + 1.0)
        .await;
}
