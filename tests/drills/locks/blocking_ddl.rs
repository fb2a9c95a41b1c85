//! DDL that has its locks and holds writers up for as long as it works.

use serde_json::json;

use super::*;

async fn until_state(server: &Server, session: &Session, state: &str) {
    let sql = server.pick(
        "SELECT wait_event FROM pg_stat_activity WHERE pid",
        "SELECT state FROM information_schema.processlist WHERE id",
    );
    let mut admin = server.admin().await;
    eventually("the DDL to be at work", async || {
        let seen = admin.column(&format!("{sql} = {}", session.id())).await;
        ensure(seen == [state], seen)
    })
    .await;
}

/// Creates the tables, and returns an ALTER that takes long to copy `visits`.
async fn slow_foreign_key(server: &Server) -> String {
    create_users_and_visits(server, 10).await;
    server
        .run(&format!(
            "INSERT INTO visits SELECT n, 1 FROM ({}) AS all_visits",
            numbers(30_000)
        ))
        .await;
    // A costly column stands in for a large table.
    format!(
        "{ADD_FOREIGN_KEY}, ADD digest CHAR(128) AS (SHA2(REPEAT(user_id, 3000000), 512)) STORED"
    )
}

const CREATE_SLOWLY: &str = "CREATE FUNCTION slowly(n int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(1); RETURN n; END'";

drill!(adding_a_foreign_key_stops_child_and_parent, mysql_family);
async fn adding_a_foreign_key_stops_child_and_parent(server: &Server) {
    let alter = slow_foreign_key(server).await;
    let daemon = Daemon::watch(server).await;
    let mut migration = server.session("migration").await;
    migration.start(&alter);
    until_state(server, &migration, "copy to tmp table").await;
    server.run("SELECT count(*) FROM visits").await;
    daemon.stays_quiet(&["blocking_ddl"], 2).await;

    let mut child_writer = blocked(server, "tracker", "INSERT INTO visits VALUES (0, 1)").await;
    let parent_writer = blocked(server, "profile", "UPDATE users SET score = 0 WHERE id = 1").await;
    let shows_real_type = server.kind() == Kind::Mysql96;
    assert_eq!(
        until_edge(&daemon, &child_writer, migration.id()).await["inferred"],
        !shows_real_type
    );
    until_edge(&daemon, &parent_writer, migration.id()).await;
    let finding = blaming(&daemon, "blocking_ddl", migration.id()).await;
    assert_eq!(
        (&finding["cause"], &finding["object"]),
        (&json!("table_copy"), &json!("shop.visits"))
    );
    // MySQL 5.7 reports progress only with a consumer that is off as shipped.
    if server.kind() != Kind::Mysql57 {
        assert!(
            finding["evidence"]["progress_ratio"]
                .as_f64()
                .is_some_and(|ratio| ratio < 1.0),
            "{finding}"
        );
        assert!(
            daemon
                .metrics()
                .await
                .value("blocking_ddl_progress_ratio", &[("object", "shop.visits")])
                .is_some()
        );
    }
    run_first_action(server, &finding).await;
    assert!(migration.finish().await.is_err());
    child_writer.finish().await.unwrap();
}

drill!(a_rewrite_and_an_index_build_stop_writers, postgres);
async fn a_rewrite_and_an_index_build_stop_writers(server: &Server) {
    create_users_and_visits(server, 2000).await;
    server.run(CREATE_SLOWLY).await;
    let daemon = Daemon::watch(server).await;
    for (ddl, cause, has_progress) in [
        (
            "ALTER TABLE users ALTER score TYPE bigint USING slowly(score)",
            json!("table_copy"),
            false,
        ),
        ("CREATE INDEX ON users (slowly(score))", Value::Null, true),
    ] {
        let mut migration = server.session("migration").await;
        migration.start(ddl);
        until_state(server, &migration, "PgSleep").await;
        daemon.stays_quiet(&["blocking_ddl"], 3).await;

        let mut writer =
            blocked(server, "profile", "UPDATE users SET score = 0 WHERE id = 1").await;
        let finding = blaming(&daemon, "blocking_ddl", migration.id()).await;
        assert_eq!(
            (&finding["cause"], &finding["object"]),
            (&cause, &json!("public.users"))
        );
        assert_eq!(
            finding["evidence"]["progress_ratio"].is_number(),
            has_progress,
            "{finding}"
        );
        run_first_action(server, &finding).await;
        writer.finish().await.unwrap();
        daemon.until_closed("blocking_ddl").await;
    }
}

drill!(ddl_that_only_waits_is_not_the_culprit, both_engines);
async fn ddl_that_only_waits_is_not_the_culprit(server: &Server) {
    server.create_orders().await;
    let daemon = Daemon::watch(server).await;
    let scene = PileUp::stage(server, 2).await;
    blaming(&daemon, "metadata_lock_queue", scene.holder.id()).await;
    daemon
        .stays_quiet(&["blocking_ddl", "metadata_deadlock_risk", "lock_cycle"], 4)
        .await;
}

drill!(the_wait_for_its_own_lock_is_no_work, both_engines);
async fn the_wait_for_its_own_lock_is_no_work(server: &Server) {
    let alter = if server.kind().is_postgres() {
        create_users_and_visits(server, 2000).await;
        server.run(CREATE_SLOWLY).await;
        server
            .run("INSERT INTO visits SELECT id, id FROM users")
            .await;
        "ALTER TABLE visits ALTER user_id TYPE bigint USING slowly(user_id)".to_owned()
    } else {
        slow_foreign_key(server).await
    };
    let daemon = Daemon::start(&Config::watching(server).threshold("lock_wait", "3s")).await;
    let mut holder = holding(server, "import", "BEGIN; INSERT INTO visits VALUES (-1, 1)").await;
    let mut migration = blocked(server, "migration", &alter).await;
    let mut writer = blocked(server, "tracker", "INSERT INTO visits VALUES (0, 1)").await;
    blaming(&daemon, "metadata_lock_queue", holder.id()).await;

    holder.run("COMMIT").await;
    let finding = blaming(&daemon, "blocking_ddl", migration.id()).await;
    let seconds = |name: &str| finding["evidence"][name].as_f64().unwrap();
    assert!(seconds("working_seconds") >= 3.0, "{finding}");
    // MySQL may count whole seconds.
    assert!(
        seconds("running_seconds") - seconds("working_seconds") >= 2.0,
        "{finding}"
    );
    run_first_action(server, &finding).await;
    assert!(migration.finish().await.is_err());
    writer.finish().await.unwrap();
}
