//! What preflight says of a bulk change that a replica must follow row by row.

use super::*;

drill_by_kind!(
    a_bulk_change_to_a_keyless_table_is_noted,
    [both_engines, mariadb]
);
async fn a_bulk_change_to_a_keyless_table_is_noted(kind: Kind) {
    let server = Server::builder(kind)
        .binlog()
        .setting(kind.pick("wal_level=logical", "binlog-format=ROW"));
    let server = server.start().await;
    server.create_orders().await;
    server
        .run("CREATE TABLE heap (id INT, n INT); INSERT INTO heap VALUES (1, 1)")
        .await;
    let folder = Folder::new("preflight");
    let is_noted = async |sql: &str| {
        let file = folder.write("migration.sql", sql);
        let arguments = ["preflight", &server.url(), "--database", "shop"];
        let outcome = outcome_of(dbtriage().args(arguments).arg(file)).await;
        assert_ne!(outcome.code, Some(2), "{outcome:#?}");
        let words = Vec::from_iter(outcome.stdout.split_whitespace());
        words.join(" ").contains("has no primary key")
    };
    assert!(!is_noted("UPDATE heap SET n = 2;").await);

    let _replica = if kind.is_postgres() {
        server
            .run("SELECT pg_create_logical_replication_slot('feed', 'pgoutput')")
            .await;
        None
    } else {
        Some(Replica::builder().follow(&server).await)
    };
    assert!(is_noted("UPDATE heap SET n = 2;").await);
    assert!(is_noted("DELETE FROM heap WHERE n > 0;").await);
    assert!(!is_noted("UPDATE orders SET total = 2; INSERT INTO heap VALUES (2, 2);").await);
}
