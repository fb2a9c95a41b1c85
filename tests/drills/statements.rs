//! Statement statistics: rankings, metrics and what hides them.

use serde_json::Value;

use crate::advice::{ActionKind, offered};
use crate::harness::*;

pub const RANKINGS: &str = "/api/v1/targets/db/statements";

/// Slow reads and windows of a fraction of a second; no target.
pub fn eager() -> Config {
    Config::quick()
        .set("slow_interval", "300ms")
        .set("window", "1s")
}

/// `events (id, code, note)` and `numbers (id)`, each with the ids 1 to 1,000. Only `id` has an index.
pub async fn create_events(server: &Server) {
    if server.kind().is_postgres() {
        server
            .run("CREATE EXTENSION pg_stat_statements; SELECT pg_stat_statements_reset()")
            .await;
    }
    let ids: Vec<String> = (1..=1000).map(|id| format!("({id})")).collect();
    server
        .run(&format!(
            "CREATE TABLE numbers (id INT PRIMARY KEY);
             INSERT INTO numbers VALUES {};
             CREATE TABLE events (id INT PRIMARY KEY, code INT, note VARCHAR(50));
             INSERT INTO events SELECT id, id, '' FROM numbers",
            ids.join(",")
        ))
        .await;
}

pub async fn repeat(client: &mut Session, statement: &str, times: usize) {
    for _ in 0..times {
        client.run(statement).await;
    }
}

/// Waits until a statement with `word` in it ranks by calls, and is `wanted`.
pub async fn until_ranked(daemon: &Daemon, word: &str, wanted: impl Fn(&Value) -> bool) -> Value {
    eventually(&format!("a ranked statement with {word}"), async || {
        let body: Value = serde_json::from_str(&daemon.get(RANKINGS).await.body).unwrap();
        let mut ranking = body["since_reset"]["by_calls"]
            .as_array()
            .into_iter()
            .flatten();
        let found =
            ranking.find(|entry| entry["statement"].to_string().contains(word) && wanted(entry));
        found.cloned().ok_or_else(|| format!("{body:#}"))
    })
    .await
}

drill!(ranks_the_clients_statements_and_none_of_ours, all);
async fn ranks_the_clients_statements_and_none_of_ours(server: &Server) {
    create_events(server).await;
    // MySQL files a statement after it has answered, so the set-up's last could outlive the reset.
    server.end_where(|_| true).await;
    let mut client = server.session("storefront").await;
    client
        .run(server.pick(
            "SELECT pg_stat_statements_reset()",
            "TRUNCATE performance_schema.events_statements_summary_by_digest",
        ))
        .await;
    let config = eager().set("explain", true).target(TARGET, &server.url());
    let daemon = Daemon::start(&config).await;
    let other = [("statement_id", "other")];
    daemon
        .until_metric("statement_calls_total", &other, 0.0)
        .await;

    let sleep = server.pick("pg_sleep(0.3)", "SLEEP(0.3)");
    client.run(&format!("SELECT {sleep} AS slowest")).await;
    client
        .run("SELECT id AS heaviest FROM events WHERE note = 'private'")
        .await;
    repeat(
        &mut client,
        "SELECT code AS commonest FROM events WHERE id = 7",
        30,
    )
    .await;
    let commonest = until_ranked(&daemon, "commonest", |entry| entry["calls"] == 30).await;
    assert_eq!(commonest["database"], "shop");
    daemon.polls(3).await;

    let body = daemon.json(RANKINGS).await;
    let rankings = &body["since_reset"];
    for (ranking, leader) in [("by_calls", "commonest"), ("by_work_per_call", "heaviest")] {
        assert!(
            rankings[ranking][0]["statement"]
                .to_string()
                .contains(leader),
            "{body:#}"
        );
    }
    let by_time = rankings["by_total_time"].as_array().unwrap();
    let seconds = |entry: &Value| entry["total_seconds"].as_f64().unwrap();
    assert!(by_time.is_sorted_by(|left, right| seconds(left) >= seconds(right)));
    let slowest = until_ranked(&daemon, "slowest", |_| true).await;
    assert!(seconds(&slowest) >= 0.29, "{slowest:#}");
    // The client's three, and the reset.
    assert!(rankings["statements"].as_u64() <= Some(4), "{body:#}");

    let metrics = daemon.metrics().await;
    assert_eq!(metrics.sum("statement_calls_total", &[]), 32.0);
    let id = [("statement_id", commonest["id"].as_str().unwrap())];
    assert_eq!(metrics.value("statement_calls_total", &id), Some(30.0));
    let status = config.run(&["status"]).await;
    for leader in ["slowest", "commonest", "heaviest"] {
        assert!(status.stdout.contains(leader), "{}", status.stdout);
        assert!(!metrics.text.contains(leader));
    }
    assert!(!format!("{body} {}", status.stdout).contains("private"));
}

drill!(
    the_extension_is_asked_for_and_found_in_any_database,
    postgres_18
);
async fn the_extension_is_asked_for_and_found_in_any_database(server: &Server) {
    let elsewhere = server.url().replace("/shop", "/postgres");
    let daemon = Daemon::start(&eager().target(TARGET, &elsewhere)).await;
    let finding = daemon
        .finding_where("blind_spot", |finding| finding["object"] == "statements")
        .await;
    assert_eq!(finding["level"], "info");
    assert_eq!(daemon.get(RANKINGS).await.status, 503);
    assert!(
        daemon
            .metrics()
            .await
            .matching("statement_calls_total", &[])
            .is_empty()
    );

    server
        .run(offered(&finding, ActionKind::FixBlindSpot))
        .await;
    daemon
        .until_metric("collector_up", &[("collector", "statements")], 1.0)
        .await;
}

drill_by_kind!(
    a_full_table_and_prepared_statements_are_blind_spots,
    mysql_8_4
);
async fn a_full_table_and_prepared_statements_are_blind_spots(kind: Kind) {
    let server = Server::builder(kind)
        .setting("performance-schema-digests-size=100")
        .start()
        .await;
    let daemon = Daemon::start(&eager().target(TARGET, &server.url())).await;
    let until_told = async |reason: &str| {
        let is_it = |finding: &Value| finding["summary"].to_string().contains(reason);
        daemon.finding_where("blind_spot", is_it).await
    };
    let coverage = [("collector", "statement_coverage")];
    daemon.until_metric("collector_up", &coverage, 1.0).await;

    let mut client = server.session("storefront").await;
    for number in 0..100 {
        client.run(&format!("SELECT 1 AS column_{number}")).await;
    }
    let finding = until_told("digest table is full").await;
    let metrics = daemon.metrics().await;
    assert!((2..=21).contains(&metrics.matching("statement_calls_total", &[]).len()));
    client
        .run(finding["actions"][0]["sql"].as_str().unwrap())
        .await;
    daemon.until_metric("collector_up", &coverage, 1.0).await;

    use sqlx::Connection;
    let url = server.url_as(&format!("{APP_USER}:{APP_PASSWORD}"));
    let mut preparing = sqlx::MySqlConnection::connect(&url).await.unwrap();
    for number in 0..1000 {
        sqlx::query("SELECT ?")
            .bind(number)
            .execute(&mut preparing)
            .await
            .unwrap();
    }
    until_told("prepared on the server").await;
}

drill_by_kind!(an_extension_in_a_closed_schema_asks_for_usage, postgres_18);
async fn an_extension_in_a_closed_schema_asks_for_usage(kind: Kind) {
    let server = Server::start(kind).await;
    server.run("CREATE SCHEMA \"Tools\"; DROP EXTENSION IF EXISTS pg_stat_statements; CREATE EXTENSION pg_stat_statements SCHEMA \"Tools\"").await;
    let daemon = Daemon::start(&eager().target(TARGET, &server.url())).await;
    let finding = daemon
        .finding_where("blind_spot", |finding| finding["object"] == "statements")
        .await;
    let grant = offered(&finding, ActionKind::FixBlindSpot);
    assert_eq!(grant, "GRANT USAGE ON SCHEMA \"Tools\" TO \"dbtriage\";");
    server.run(grant).await;
    daemon
        .until_metric("collector_up", &[("collector", "statements")], 1.0)
        .await;
}

drill!(a_new_statements_counter_is_seen_to_rise, both_engines);
async fn a_new_statements_counter_is_seen_to_rise(server: &Server) {
    create_events(server).await;
    let daemon = Daemon::watch(server).await;
    let name = "statement_seconds_total";
    let mut known = daemon
        .metrics_where("the counters", |metrics| {
            !metrics.matching(name, &[]).is_empty()
        })
        .await;
    let mut session = server.session("report").await;
    session
        .run(server.pick("SELECT pg_sleep(1.5)", "SELECT SLEEP(1.5)"))
        .await;
    eventually("its counter to rise from 0", async || {
        let metrics = daemon.metrics().await;
        let mut has_risen = false;
        for series in metrics.matching(name, &[]) {
            let id = series.labels["statement_id"].as_str();
            let is_new = known.matching(name, &[("statement_id", id)]).is_empty();
            assert!(!is_new || series.value == 0.0, "{series:?}");
            has_risen |= id != "other" && series.value >= 1.5;
        }
        known = metrics;
        ensure(has_risen, &known)
    })
    .await;
}
