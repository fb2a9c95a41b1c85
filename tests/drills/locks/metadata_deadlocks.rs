//! Deadlocks among metadata locks, which are in no InnoDB report.

use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;

use super::*;

const TABLES: &str = "
    CREATE TABLE customers (id INT PRIMARY KEY);
    CREATE TABLE customers_orders (customer_id INT, order_id INT,
        CONSTRAINT to_customer FOREIGN KEY (customer_id) REFERENCES customers (id),
        CONSTRAINT to_order FOREIGN KEY (order_id) REFERENCES orders (id))";

async fn stage_risk(server: &Server, ddl: &str) -> (Daemon, Session, Session) {
    server.create_orders().await;
    server.run(TABLES).await;
    let daemon = Daemon::watch(server).await;
    let reader = holding(server, "checkout", "BEGIN; SELECT * FROM orders").await;
    let migration = blocked(server, "migration", ddl).await;
    (daemon, reader, migration)
}

drill!(dropping_a_child_table_is_a_risk, [postgres, mysql_8_plus]);
async fn dropping_a_child_table_is_a_risk(server: &Server) {
    let (daemon, reader, migration) = stage_risk(server, "DROP TABLE customers_orders").await;
    let finding = daemon.finding("metadata_deadlock_risk").await;
    assert_eq!(culprit_ids(&finding), [migration.id(), reader.id()]);
    assert_eq!(finding["object"], server.object("orders"));
    assert!(
        finding["evidence"]["held_exclusively"]
            .as_array()
            .unwrap()
            .contains(&json!(server.object("customers_orders")))
    );
    run_first_action(server, &finding).await;
    daemon.until_closed("metadata_deadlock_risk").await;
}

drill!(renaming_two_tables_is_a_risk, [mysql_5_7, mariadb]);
async fn renaming_two_tables_is_a_risk(server: &Server) {
    let (daemon, _reader, migration) = stage_risk(
        server,
        "RENAME TABLE customers TO clients, orders TO purchases",
    )
    .await;
    blaming(&daemon, "metadata_deadlock_risk", migration.id()).await;
}

drill!(
    an_alter_that_awaits_a_parent_holds_its_own_table,
    mysql_8_plus
);
async fn an_alter_that_awaits_a_parent_holds_its_own_table(server: &Server) {
    let (daemon, reader, migration) = stage_risk(
        server,
        "ALTER TABLE customers_orders DROP FOREIGN KEY to_order",
    )
    .await;
    let child_reader = blocked(server, "storefront", "SELECT * FROM customers_orders").await;
    blaming(&daemon, "metadata_deadlock_risk", migration.id()).await;
    assert_eq!(
        until_edge(&daemon, &child_reader, migration.id()).await["inferred"],
        server.kind() != Kind::Mysql96
    );
    assert_eq!(daemon.locks(TARGET).await["roots"], json!([reader.id()]));
}

drill!(the_counters_betray_one, mysql_8_plus);
async fn the_counters_betray_one(server: &Server) {
    let (daemon, mut reader, mut migration) =
        stage_risk(server, "DROP TABLE customers_orders").await;
    daemon.finding("metadata_deadlock_risk").await;
    daemon.stays_quiet(&["metadata_deadlock"], 2).await;

    assert_eq!(
        reader
            .try_run("SELECT * FROM customers")
            .await
            .unwrap_err()
            .code,
        "1213"
    );
    migration.finish().await.unwrap();
    let finding = daemon.finding("metadata_deadlock").await;
    assert_eq!(culprit_ids(&finding), [migration.id(), reader.id()]);
    assert_eq!(finding["evidence"]["victims_at_most"], 1);
    assert!(
        finding["evidence"]["caveat"]
            .as_str()
            .unwrap()
            .contains("SIGNAL")
    );
    assert_eq!(
        daemon
            .metrics()
            .await
            .value("metadata_deadlocks_total", &[]),
        Some(1.0)
    );
    daemon.stays_quiet(&["deadlock"], 3).await;
}

drill!(
    lock_tables_makes_one_with_a_reader_that_goes_on_to_write,
    mysql_8_4
);
async fn lock_tables_makes_one_with_a_reader_that_goes_on_to_write(server: &Server) {
    server.create_orders().await;
    let daemon = Daemon::watch(server).await;
    let mut reader = server.session("checkout").await;
    reader.run("BEGIN; SELECT * FROM orders").await;
    let mut locker = server.session("backup").await;
    locker.start_blocked("LOCK TABLES orders WRITE").await;
    daemon.finding("metadata_lock_queue").await;
    daemon.stays_quiet(&["metadata_deadlock"], 2).await;

    let error = reader.try_run("DELETE FROM orders").await.unwrap_err();
    assert_eq!(error.code, "1213");
    locker.finish().await.unwrap();
    let finding = daemon.finding("metadata_deadlock").await;
    assert_eq!(culprit_ids(&finding), [locker.id(), reader.id()]);
}

drill!(a_storm_of_row_deadlocks_is_none, mysql_8_plus);
async fn a_storm_of_row_deadlocks_is_none(server: &Server) {
    server.create_orders().await;
    let is_over = AtomicBool::new(false);
    let fight = async |first: u32, second: u32| {
        let mut session = server.session("billing").await;
        while !is_over.load(Ordering::Relaxed) {
            session.run("ROLLBACK; BEGIN").await;
            for id in [first, second] {
                if session
                    .try_run(&format!(
                        "UPDATE orders SET total = total + 1 WHERE id = {id}"
                    ))
                    .await
                    .is_err()
                {
                    break;
                }
            }
        }
        session.run("ROLLBACK").await;
    };
    let storm = futures_util::future::join_all(
        [(1, 2), (2, 1), (1, 2), (2, 1), (3, 4), (4, 3)]
            .map(|(first, second)| fight(first, second)),
    );
    let watch = async {
        // It starts in the middle of the storm, when its first reading is least exact.
        let daemon = Daemon::watch(server).await;
        let before = daemon
            .metrics()
            .await
            .value("deadlocks_total", &[])
            .unwrap();
        daemon.polls(8).await;
        daemon
            .metrics_where("many deadlocks", |metrics| {
                metrics.value("deadlocks_total", &[]) > Some(before + 500.0)
            })
            .await;
        is_over.store(true, Ordering::Relaxed);
        daemon
    };
    let (_, daemon) = tokio::join!(storm, watch);
    daemon.finding("deadlock").await;
    daemon.stays_quiet(&["metadata_deadlock"], 4).await;
}
