//! Ids and transaction ids that run out, temporary files, and invalid indexes.

use serde_json::Value;

use crate::advice::{ActionKind, actions, create_big, offered};
use crate::harness::*;

const IDS: &str = "ids_running_out";

fn eager(server: &Server) -> Config {
    Config::watching(server).set("slow_interval", "250ms")
}

async fn objects(daemon: &Daemon, kind: &str) -> Vec<String> {
    let findings = daemon.findings_of(kind).await;
    let mut objects = Vec::from_iter(
        findings
            .iter()
            .map(|one| one["object"].as_str().unwrap().to_owned()),
    );
    objects.sort();
    objects
}

drill!(a_sequence_is_measured_by_its_narrowest_column, postgres);
async fn a_sequence_is_measured_by_its_narrowest_column(server: &Server) {
    server.run(
        "DO $$ BEGIN FOR n IN 1..300 LOOP EXECUTE format('CREATE SEQUENCE filler_%s', n); END LOOP; END $$;
         CREATE TABLE users (id bigserial PRIMARY KEY);
         CREATE TABLE profiles (user_id bigint PRIMARY KEY REFERENCES users);
         CREATE TABLE tokens (note text, user_id int REFERENCES profiles);
         CREATE SEQUENCE numbers; CREATE TABLE tickets (number smallint DEFAULT nextval('numbers'));
         CREATE TABLE visits (id int GENERATED ALWAYS AS IDENTITY);
         CREATE TABLE events (id bigserial, shard smallint DEFAULT nextval('events_id_seq') % 8);
         CREATE SEQUENCE turns MAXVALUE 100 CYCLE; CREATE TABLE rota (turn int DEFAULT nextval('turns'));
         SELECT setval('users_id_seq', 2147483047), setval('numbers', 26000), setval('visits_id_seq', 2000000000),
                setval('events_id_seq', 3000000000), setval('turns', 99)",
    ).await;
    let daemon = Daemon::start(&eager(server)).await;
    let blind = daemon
        .finding_where("blind_spot", |one| one["object"] == "id_counters")
        .await;
    assert_eq!(blind["level"], "info");
    for fix in actions(&blind, ActionKind::FixBlindSpot) {
        server.run(fix["sql"].as_str().unwrap()).await;
    }
    server.run("CREATE TABLE later (id serial)").await;
    let finding = daemon
        .finding_where(IDS, |one| one["object"] == "public.tokens.user_id")
        .await;
    assert_eq!(
        (&finding["level"], &finding["evidence"]["ids_left"]),
        (&"critical".into(), &600.into())
    );
    assert_eq!(
        objects(&daemon, IDS).await,
        [
            "public.tickets.number",
            "public.tokens.user_id",
            "public.visits.id"
        ]
    );
    server.run("INSERT INTO users DEFAULT VALUES").await;
    daemon
        .finding_where(IDS, |one| {
            one["evidence"]["ids_left"] == 599 && one["evidence"]["days_left"].is_number()
        })
        .await;
    daemon
        .until_metric("collector_up", &[("collector", "id_counters")], 1.0)
        .await;
}

drill!(a_counter_is_read_past_its_cache, mysql_family);
async fn a_counter_is_read_past_its_cache(server: &Server) {
    server
        .run(
            "CREATE TABLE signed_ids (id INT AUTO_INCREMENT PRIMARY KEY);
         CREATE TABLE unsigned_ids (id INT UNSIGNED AUTO_INCREMENT PRIMARY KEY);
         INSERT INTO signed_ids VALUES (1); INSERT INTO unsigned_ids VALUES (2147483047);
         SELECT auto_increment FROM information_schema.tables WHERE table_schema = 'shop'",
        )
        .await;
    let daemon = Daemon::start(&eager(server)).await;
    daemon
        .metrics_where("both counters", |now| {
            now.matching("id_used_ratio", &[]).len() == 2
        })
        .await;
    daemon.stays_quiet(&[IDS], 2).await;
    server
        .run("INSERT INTO signed_ids VALUES (2147483047)")
        .await;
    let finding = daemon.finding(IDS).await;
    assert_eq!(finding["evidence"]["ids_left"], 600);
    assert!(finding["evidence"]["days_left"].is_number());
    assert_eq!(objects(&daemon, IDS).await, ["shop.signed_ids.id"]);
}

drill_by_kind!(wraparound_names_the_holder_and_then_the_tables, postgres);
async fn wraparound_names_the_holder_and_then_the_tables(kind: Kind) {
    const KIND: &str = "wraparound";
    // With these, a few thousand ids count as a billion do.
    let settings = [
        "autovacuum=off",
        "vacuum_freeze_min_age=0",
        "vacuum_freeze_table_age=0",
        "vacuum_multixact_freeze_min_age=0",
    ];
    let server = settings
        .into_iter()
        .fold(Server::builder(kind), ServerBuilder::setting)
        .start()
        .await;
    server.create_orders().await;
    let daemon = Daemon::start(&eager(&server).threshold("wraparound_age", 2000)).await;
    daemon
        .metrics_where("the ages", |now| {
            now.matching("wraparound_age_transactions", &[]).len() == 2
        })
        .await;
    daemon.stays_quiet(&[KIND], 2).await;

    // A mere snapshot, in a database that has no table, holds them all back.
    server.run("CREATE DATABASE reports").await;
    let mut login = server.login("export");
    login.database = Some("reports".into());
    let mut holder = login.connect().await;
    holder
        .run("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        .await;
    // A row that a transaction and its subtransaction both lock takes a multixact.
    server.run(
        "DO $$ BEGIN FOR n IN 1..2100 LOOP
           PERFORM FROM orders WHERE id = 1 FOR SHARE;
           BEGIN PERFORM FROM orders WHERE id = 1 FOR UPDATE; EXCEPTION WHEN division_by_zero THEN END;
           COMMIT;
         END LOOP; END $$",
    ).await;
    let of_xids = async |wanted: &dyn Fn(&Value) -> bool| {
        daemon
            .finding_where(KIND, |one| one["cause"] == "transaction_id" && wanted(one))
            .await
    };
    let finding = of_xids(&|_| true).await;
    assert_eq!(culprit_ids(&finding), [holder.id()]);
    assert!(actions(&finding, ActionKind::Vacuum).is_empty());
    daemon
        .finding_where(KIND, |one| one["cause"] == "multixact")
        .await;
    server.run(offered(&finding, ActionKind::Terminate)).await;

    let finding = of_xids(&|one| !actions(one, ActionKind::Vacuum).is_empty()).await;
    let mut login = server.login("").administrator();
    login.database = finding["evidence"]["database"].as_str().map(Into::into);
    let mut admin = login.connect().await;
    admin.run(offered(&finding, ActionKind::Vacuum)).await;
    let age = format!(
        "SELECT age(relfrozenxid) < 100 FROM pg_class WHERE oid = '{}'::regclass",
        finding["object"].as_str().unwrap()
    );
    assert_eq!(admin.value(&age).await, "t");
}

drill!(names_the_session_that_spills, [postgres, mysql_8_plus]);
async fn names_the_session_that_spills(server: &Server) {
    const KIND: &str = "temp_spill";
    create_big(server, 15).await;
    let daemon = Daemon::start(&eager(server).threshold("temp_file_bytes", 2_000_000)).await;
    let mut small = server.session("storefront").await;
    small.start(server.pick("SELECT pg_sleep(600)", "SELECT SLEEP(600)"));
    daemon.until_metric("temp_file_bytes", &[], 0.0).await;
    daemon.stays_quiet(&[KIND], 4).await;

    let mut report = server.session("report").await;
    report
        .run(server.pick(
            "SET work_mem = '64kB'",
            "SET internal_tmp_mem_storage_engine = MEMORY, tmp_table_size = 1024",
        ))
        .await;
    report.start(server.pick(
        "SELECT pg_sleep(600) FROM (SELECT repeat(id::text, 50) FROM big ORDER BY 1 OFFSET 0) AS sorted",
        "SELECT SLEEP(600), pad FROM (SELECT DISTINCT LPAD(id, 250, 'x') AS pad FROM big) AS padded",
    ));
    let finding = daemon.finding(KIND).await;
    assert_eq!(culprit_ids(&finding), [report.id()]);
    server.run(offered(&finding, ActionKind::Cancel)).await;
    let _ = report.finish().await;
    daemon.until_metric("temp_file_bytes", &[], 0.0).await;
    daemon.until_closed(KIND).await;
    assert!(small.is_running());
}

drill!(an_invalid_index_is_found_and_repaired, postgres);
async fn an_invalid_index_is_found_and_repaired(server: &Server) {
    const KIND: &str = "invalid_index";
    server.create_orders().await;
    server.run(
        "CREATE TABLE parts (id int) PARTITION BY RANGE (id); CREATE TABLE part PARTITION OF parts DEFAULT;
         CREATE INDEX ON ONLY parts (id)",
    ).await;
    let (mut writer, mut migration) = (
        server.session("checkout").await,
        server.session("migration").await,
    );
    for (sql, object, repair) in [
        (
            "CREATE INDEX CONCURRENTLY \"By total\" ON orders (total)",
            "public.By total",
            ActionKind::Reindex,
        ),
        (
            "REINDEX INDEX CONCURRENTLY orders_pkey",
            "public.orders_pkey_ccnew",
            ActionKind::DropInvalidIndex,
        ),
    ] {
        writer.run("BEGIN; UPDATE orders SET note = ''").await;
        migration.start_blocked(sql).await;
        let daemon = Daemon::start(&eager(server)).await;
        daemon.until_metric("invalid_indexes", &[], 0.0).await;
        server
            .run(&format!("SELECT pg_cancel_backend({})", migration.id()))
            .await;
        migration
            .finish()
            .await
            .expect_err("the build is cancelled");
        writer.run("COMMIT").await;
        let finding = daemon.finding(KIND).await;
        assert_eq!(objects(&daemon, KIND).await, [object]);
        server.run(offered(&finding, repair)).await;
        daemon.until_closed(KIND).await;
    }
    // Built anew, this one would fail again and leave a second.
    let unique = "CREATE UNIQUE INDEX CONCURRENTLY one_note ON orders (note)";
    migration.try_run(unique).await.expect_err("duplicates");
    let daemon = Daemon::start(&eager(server)).await;
    let finding = daemon.finding(KIND).await;
    assert!(actions(&finding, ActionKind::Reindex).is_empty());
    server
        .run(offered(&finding, ActionKind::DropInvalidIndex))
        .await;
    let valid =
        "SELECT count(*), bool_and(indisvalid) FROM pg_index WHERE indrelid = 'orders'::regclass";
    assert_eq!(server.run(valid).await, [["2", "t"]]);
}
