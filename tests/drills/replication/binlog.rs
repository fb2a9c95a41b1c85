//! What holds up or stops a MySQL or MariaDB applier.

use super::*;
use crate::advice::create_big;

drill_by_kind!(names_what_holds_the_applier_up, mysql_family);
async fn names_what_holds_the_applier_up(kind: Kind) {
    // Without hashing, each row costs a scan, as it does by default before MySQL 8.
    let replica = Replica::builder()
        .setting("loose-slave-rows-search-algorithms=TABLE_SCAN,INDEX_SCAN")
        // The drill below has MariaDB's single applier.
        .setting("loose-slave-parallel-threads=4");
    let pair = Pair::of(Server::builder(kind).setting("binlog-format=ROW"), replica).await;
    let (primary, replica) = (&pair.primary, &pair.replica);
    let on_replica = async |sql: &str| replica.run(&kind.spell(sql)).await;
    primary.create_orders().await;
    let daemon = Daemon::start(&quick(pair.config())).await;
    until_healthy(&daemon, &pair).await;

    // Neither an idle source nor a reader that is in nobody's way is lag.
    let mut report = replica.session("report").await;
    report.run("BEGIN; SELECT * FROM orders").await;
    primary.run(WRITE).await;
    daemon.stays_quiet(ALL, QUIET_POLLS).await;
    primary.run("ALTER TABLE orders ADD coupon INT").await;
    let finding = caused_by(&daemon, LAG, "blocked_by_session").await;
    assert_eq!(
        (&finding["target"], culprit_ids(&finding)),
        (&REPLICA.into(), vec![report.id()])
    );
    assert_only(&daemon, &finding).await;
    replica.run(offered(&finding, ActionKind::Terminate)).await;
    until_healthy(&daemon, &pair).await;

    on_replica("STOP REPLICA SQL_THREAD").await;
    let finding = caused_by(&daemon, BROKEN, "stopped").await;
    assert_eq!(
        daemon.metrics().await.value("replication_lag_seconds", &[]),
        None
    );
    primary.run(WRITE).await;
    daemon
        .metrics_where("lag that grows", |now| {
            now.sum("replication_lag_seconds", &[]) > 2.0
        })
        .await;
    assert_only(&daemon, &finding).await;
    replica
        .run(offered(&finding, ActionKind::StartReplica))
        .await;
    until_healthy(&daemon, &pair).await;

    // Whoever stops it at a point wants what comes after not to be applied.
    on_replica("STOP REPLICA").await;
    let end = primary
        .run(if kind == Kind::Mysql84 || kind == Kind::Mysql96 {
            "SHOW BINARY LOG STATUS"
        } else {
            "SHOW MASTER STATUS"
        })
        .await
        .remove(0);
    primary.run(WRITE).await;
    on_replica(&format!(
        "START REPLICA UNTIL SOURCE_LOG_FILE = '{}', SOURCE_LOG_POS = {}",
        end[0], end[1]
    ))
    .await;
    let is_told = |one: &Value| one["summary"].to_string().contains("UNTIL");
    let finding = daemon.finding_where(BROKEN, is_told).await;
    assert_eq!(finding["actions"], Value::Array(Vec::new()));
    on_replica("STOP REPLICA; START REPLICA").await;
    until_healthy(&daemon, &pair).await;

    change_source(&pair, "SOURCE_DELAY = 3600").await;
    daemon
        .metrics_where("the delay", |now| now.sum("replication_up", &[]) == 1.0)
        .await;
    primary.run(WRITE).await;
    daemon
        .metrics_where("changes that wait", |now| {
            now.sum("replication_lag_bytes", &[]) > 0.0
        })
        .await;
    daemon.until_closed(BROKEN).await;
    daemon.stays_quiet(ALL, QUIET_POLLS).await;
    let change = if kind.is_mysql_8_or_later() {
        "CHANGE REPLICATION SOURCE"
    } else {
        "CHANGE MASTER"
    };
    on_replica(&format!(
        "STOP REPLICA; {change} TO SOURCE_DELAY = 0; START REPLICA"
    ))
    .await;
    until_healthy(&daemon, &pair).await;

    let insert = "INSERT INTO orders (id, note) VALUES (424242, 'secret')";
    replica.run(&format!("SET sql_log_bin = 0; {insert}")).await;
    primary.run(insert).await;
    let finding = daemon
        .finding_where(BROKEN, |one| one["evidence"]["table"] == "shop.orders")
        .await;
    assert_eq!(
        (&finding["cause"], &finding["evidence"]["error_number"]),
        (&"apply_error".into(), &1062.into())
    );
    assert_eq!(finding["actions"], Value::Array(Vec::new()));
    let shown = finding.to_string() + &daemon.log();
    assert!(
        !shown.contains("secret") && !shown.contains("'424242'"),
        "{shown}"
    );
    on_replica("SET sql_log_bin = 0; DELETE FROM orders WHERE id = 424242; START REPLICA").await;
    until_healthy(&daemon, &pair).await;

    update_a_keyless_table(&daemon, &pair).await;
}

/// The same update is quick on the source, which scans once. It is left running.
async fn update_a_keyless_table(daemon: &Daemon, pair: &Pair) {
    let primary = &pair.primary;
    create_big(primary, 15).await;
    primary.run("CREATE TABLE heap (id INT, n INT, pad CHAR(255) DEFAULT ''); INSERT INTO heap SELECT id, n, REPEAT('x', 255) FROM big").await;
    until_healthy(daemon, pair).await;
    primary
        .run("SET binlog_row_image = FULL; UPDATE heap SET n = 1")
        .await;
    let finding = caused_by(daemon, LAG, "no_primary_key").await;
    assert_eq!(finding["object"], "shop.heap");
}

drill_by_kind!(
    finds_a_keyless_table_without_the_performance_schema,
    mariadb
);
async fn finds_a_keyless_table_without_the_performance_schema(kind: Kind) {
    let source = Server::builder(kind).stock().setting("binlog-format=ROW");
    let pair = Pair::of(source, Replica::builder()).await;
    pair.primary
        .run("CREATE TABLE few (id INT); INSERT INTO few VALUES (1)")
        .await;
    let daemon = Daemon::start(&quick(pair.config())).await;
    update_a_keyless_table(&daemon, &pair).await;
}

drill_by_kind!(
    names_a_large_transaction_on_its_own_channel,
    [mysql_5_7, mysql_8_4, mariadb]
);
async fn names_a_large_transaction_on_its_own_channel(kind: Kind) {
    let mut source = Server::builder(kind).setting("binlog-format=STATEMENT");
    if kind == Kind::Mysql57 {
        source = source
            .setting("master-info-repository=TABLE")
            .setting("relay-log-info-repository=TABLE");
    }
    let pair = Pair::of(source, Replica::builder()).await;
    create_big(&pair.primary, 12).await;
    let nowhere = Port::free();
    let options =
        format!("SOURCE_HOST = '127.0.0.1', SOURCE_PORT = {nowhere}, SOURCE_USER = 'nobody'");
    let second = match kind {
        Kind::Mariadb => format!("CHANGE MASTER 'archive' TO {options}; START SLAVE 'archive'"),
        Kind::Mysql57 => format!(
            "CHANGE MASTER TO {options} FOR CHANNEL 'archive'; START SLAVE FOR CHANNEL 'archive'"
        ),
        _ => format!(
            "CHANGE REPLICATION SOURCE TO {options} FOR CHANNEL 'archive'; START REPLICA FOR CHANNEL 'archive'"
        ),
    };
    pair.until_caught_up().await;
    pair.replica.run(&kind.spell(&second)).await;
    let daemon = Daemon::start(&quick(Config::watching(&pair.replica))).await;
    assert_eq!(
        caused_by(&daemon, BROKEN, "disconnected").await["object"],
        "archive"
    );
    daemon
        .until_metric("replication_up", &[("channel", "")], 1.0)
        .await;

    // Only the replica sleeps, in the middle of the transaction.
    let nap = "UPDATE big SET n = 2 + SLEEP(600 * @@read_only) WHERE id = 0";
    pair.primary
        .run(&format!("BEGIN; UPDATE big SET n = 1; {nap}; COMMIT"))
        .await;
    let finding = caused_by(&daemon, LAG, "large_transaction").await;
    let applier = pair
        .replica
        .run("SELECT id FROM information_schema.processlist WHERE state = 'User sleep'")
        .await;
    assert_eq!(culprit_ids(&finding), applier.concat());
    assert_eq!(
        (&finding["evidence"]["channel"], &finding["actions"]),
        (&"".into(), &Value::Array(Vec::new()))
    );
    assert_eq!(
        daemon
            .metrics()
            .await
            .value("replication_lag_seconds", &[("channel", "archive")]),
        None
    );
}

drill_by_kind!(without_the_grant_it_says_what_to_run, [mysql_8_4, mariadb]);
async fn without_the_grant_it_says_what_to_run(kind: Kind) {
    let server = Server::start(kind).await;
    let privilege = if kind == Kind::Mariadb {
        "SLAVE MONITOR"
    } else {
        "REPLICATION CLIENT"
    };
    server
        .run(&format!("REVOKE {privilege} ON *.* FROM {MONITOR_USER}"))
        .await;
    let daemon = Daemon::watch(&server).await;
    let finding = daemon
        .finding_where("blind_spot", |one| one["object"] == "replication")
        .await;
    assert_eq!(finding["level"], "info");
    server
        .run(offered(&finding, ActionKind::FixBlindSpot))
        .await;
    daemon
        .until_metric("collector_up", &[("collector", "replication")], 1.0)
        .await;
}
