//! `query_drift`, its baselines and its plans.

use serde_json::{Value, json};

use crate::advice::{ActionKind, offered};
use crate::harness::*;
use crate::statements::{RANKINGS, create_events, eager, repeat, until_ranked};

const SCAN: &str = "SELECT id FROM events WHERE code = 777";
const KEY_LOOKUP: &str = "SELECT code FROM events WHERE id = 7";

/// From 1,000 rows to 50,000.
async fn grow(server: &Server) {
    server
        .run(
            "INSERT INTO events SELECT a.id + 1000 * b.id, a.id + 1000 * b.id, ''
             FROM numbers a, numbers b WHERE b.id < 50",
        )
        .await;
    server
        .run(server.pick("ANALYZE events", "ANALYZE TABLE events"))
        .await;
}

/// Runs the statements until that many have a baseline.
async fn until_baselines(daemon: &Daemon, client: &mut Session, statements: &[&str]) {
    eventually("the baselines", async || {
        for statement in statements {
            repeat(client, statement, 10).await;
        }
        let reply = daemon.get(RANKINGS).await;
        let body: Value = serde_json::from_str(&reply.body).unwrap();
        let ranking = body["since_reset"]["by_calls"]
            .as_array()
            .into_iter()
            .flatten();
        let known = ranking.filter(|entry| entry["baseline_work_per_call"].is_number());
        ensure(known.count() == statements.len(), &body)
    })
    .await;
}

/// Runs the statements until `count` findings are open.
async fn until_drifting(
    daemon: &Daemon,
    client: &mut Session,
    statements: &[&str],
    count: usize,
) -> Vec<Value> {
    eventually(&format!("{count} statements to be drifting"), async || {
        for statement in statements {
            repeat(client, statement, 5).await;
        }
        let findings = daemon.findings_of("query_drift").await;
        ensure(findings.len() == count, &findings).map(|()| findings)
    })
    .await
}

/// MySQL quotes names, and spells in capitals those that are also keywords, as `events` and `code` are.
fn text_of(finding: &Value) -> String {
    finding["evidence"]["statement"]
        .as_str()
        .unwrap()
        .replace('`', "")
        .to_lowercase()
}

drill!(names_the_scan_and_its_index_but_not_the_key_lookup, all);
async fn names_the_scan_and_its_index_but_not_the_key_lookup(server: &Server) {
    create_events(server).await;
    server.create_user("planner").await;
    server
        .run(server.pick(
            "GRANT pg_monitor TO planner",
            "GRANT PROCESS ON *.* TO planner; GRANT SELECT ON performance_schema.* TO planner",
        ))
        .await;
    let url = server.url_as(&format!("planner:{APP_PASSWORD}"));
    let daemon = Daemon::start(&eager().set("explain", true).target(TARGET, &url)).await;
    let mut client = server.session("storefront").await;
    until_baselines(&daemon, &mut client, &[KEY_LOOKUP, SCAN]).await;

    grow(server).await;
    let findings = until_drifting(&daemon, &mut client, &[KEY_LOOKUP, SCAN], 1).await;
    let (finding, evidence) = (&findings[0], &findings[0]["evidence"]);
    assert!(
        text_of(finding).starts_with("select id from events where code = "),
        "{finding:#}"
    );
    assert_eq!(finding["object"], server.object("events"));
    assert_eq!(evidence["index_columns"], json!(["code"]), "{finding:#}");
    assert!(evidence["rank_by_total_time"].is_number() && evidence["trend"][1].is_object());
    assert!(!evidence["statement"].to_string().contains("777"));
    if !server.kind().is_postgres() {
        assert_eq!(evidence["baseline"]["work_per_call"], 1000.0);
    }
    if server.kind().is_mariadb() {
        // It records no calls as shipped.
        let why = evidence["no_plan"].as_str().unwrap();
        assert!(why.contains("events_statements_history"), "{why}");
    } else {
        let step = &evidence["plan"][0];
        assert_eq!(
            (&step["table"], &step["full_scan"]),
            (&json!("events"), &json!(true)),
            "{finding:#}"
        );
    }

    // What it prints is the whole cure.
    server.run(offered(finding, ActionKind::CreateIndex)).await;
    until_drifting(&daemon, &mut client, &[KEY_LOOKUP, SCAN], 0).await;
}

drill_by_kind!(
    baselines_outlive_restarts_and_resets_until_accepted,
    both_engines
);
async fn baselines_outlive_restarts_and_resets_until_accepted(kind: Kind) {
    let mut server = Server::start(kind).await;
    create_events(&server).await;
    let folder = Folder::new("drift");
    let config = eager()
        .set("state_dir", folder.join("state").to_str())
        .set("explain", true)
        .target(TARGET, &server.url());
    let store = crate::store::store_in(&folder);
    let until_stored = async |what, sql, wanted| {
        eventually(what, async || {
            let count = crate::store::number(&store, sql).await.ok();
            ensure(count == Some(wanted), count)
        })
        .await;
    };
    let daemon = Daemon::start(&config).await;
    until_baselines(&daemon, &mut server.session("storefront").await, &[SCAN]).await;
    until_stored("the baseline", "SELECT count(*) FROM baselines", 1).await;
    daemon.process.signal("KILL");

    let daemon = Daemon::start(&config).await;
    until_ranked(&daemon, "WHERE", |_| true).await;
    server.stop().await;
    server.start_again().await;
    server
        .run(server.pick(
            "SELECT pg_stat_statements_reset()",
            "TRUNCATE performance_schema.events_statements_summary_by_digest",
        ))
        .await;
    grow(&server).await;
    let mut client = server.session("storefront").await;
    let finding = until_drifting(&daemon, &mut client, &[SCAN], 1)
        .await
        .remove(0);
    let why = finding["evidence"]["no_plan"].as_str().unwrap();
    assert!(why.contains("lacks SELECT"), "{why}");

    let drifting = "SELECT count(record ->> 'drifting_since') FROM baselines";
    until_stored("the drift", drifting, 1).await;
    client.run(SCAN).await;
    let status = config.run(&["status"]).await;
    assert_eq!(status.code, Some(1), "{status:#?}");
    assert!(status.stdout.contains("query_drift"), "{}", status.stdout);

    let id = finding["evidence"]["statement_id"].as_str().unwrap();
    let mistaken = config.run(&["accept", TARGET, "00000000000000ff"]).await;
    assert!(
        mistaken.code == Some(2) && mistaken.stderr.contains(id),
        "{mistaken:#?}"
    );
    let accepted = config.run(&["accept", TARGET, id]).await;
    assert_eq!(accepted.code, Some(0), "{accepted:#?}");
    until_stored("the new level", drifting, 0).await;
    until_stored(
        "the acceptance to be settled",
        "SELECT count(*) FROM acceptances",
        0,
    )
    .await;
    until_drifting(&daemon, &mut client, &[SCAN], 0).await;
}

drill!(waiting_for_locks_is_no_drift, both_engines);
async fn waiting_for_locks_is_no_drift(server: &Server) {
    const WAITER: &str = "UPDATE events SET note = 'seen' WHERE id = 7";
    create_events(server).await;
    let daemon = Daemon::start(&eager().target(TARGET, &server.url())).await;
    let mut client = server.session("storefront").await;
    until_baselines(&daemon, &mut client, &[WAITER]).await;

    let mut holder = server.session("checkout").await;
    holder
        .run("BEGIN; SELECT id FROM events WHERE id = 7 FOR UPDATE")
        .await;
    client.start_blocked(WAITER).await;
    daemon.finding("row_lock_queue").await;
    holder.run("COMMIT").await;
    client.finish().await.unwrap();
    repeat(&mut client, WAITER, 25).await;
    until_ranked(&daemon, "UPDATE", |entry| {
        entry["total_seconds"].as_f64() > Some(0.5)
    })
    .await;
    daemon.stays_quiet(&["query_drift"], 6).await;
}

drill!(what_explain_might_run_is_not_explained, both_engines);
async fn what_explain_might_run_is_not_explained(server: &Server) {
    create_events(server).await;
    server
        .run(server.pick(
            "CREATE FUNCTION noisy() RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN 0; END'",
            "CREATE FUNCTION noisy() RETURNS INT DETERMINISTIC RETURN 0",
        ))
        .await;
    server
        .run("CREATE VIEW hiding AS SELECT id, code FROM events WHERE code > noisy()")
        .await;
    let sleep = server.pick("pg_sleep(0)", "SLEEP(0)");
    let sleeping =
        format!("SELECT id AS sleeps FROM events, (SELECT {sleep} AS s) nap WHERE code = 7");
    let cases = [
        (&*sleeping, "subquery"),
        (
            "SELECT id AS takes_lock FROM events WHERE code = 7 FOR UPDATE",
            "locking clause",
        ),
        (
            "SELECT id AS calls_one FROM events WHERE code = noisy()",
            "calls a function",
        ),
        ("SELECT id AS reads_view FROM hiding WHERE code = 7", "view"),
    ];
    let statements = cases.map(|(statement, _)| statement);
    // A user who could do all of that.
    let url = server.url_as(&format!("{APP_USER}:{APP_PASSWORD}"));
    let daemon = Daemon::start(&eager().set("explain", true).target(TARGET, &url)).await;
    let mut client = server.session("storefront").await;
    until_baselines(&daemon, &mut client, &statements).await;
    grow(server).await;
    let findings = until_drifting(&daemon, &mut client, &statements, cases.len()).await;

    let recorded = client
        .column(server.pick(
            "SELECT query FROM pg_stat_statements WHERE query LIKE 'EXPLAIN%'",
            "SELECT digest_text FROM performance_schema.events_statements_summary_by_digest
             WHERE digest_text LIKE 'EXPLAIN%'",
        ))
        .await;
    for (statement, reason) in cases {
        let mark = statement.split(' ').nth(3).unwrap();
        let finding = findings
            .iter()
            .find(|finding| text_of(finding).contains(mark))
            .unwrap();
        let why = finding["evidence"]["no_plan"].as_str();
        assert!(why.is_some_and(|why| why.contains(reason)), "{finding:#}");
        assert!(!recorded.concat().contains(mark), "{recorded:?}");
    }
}
