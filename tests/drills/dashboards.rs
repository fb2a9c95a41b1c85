//! Every panel's query, in a real Prometheus that scrapes staged trouble. Grafana itself is not run.

use std::collections::BTreeSet;
use std::fs;

use serde_json::Value;

use crate::harness::*;
use crate::statements::create_events;

/// A query, and the labels that its panel's legend and columns go by.
#[derive(Debug)]
struct Query {
    expression: String,
    labels: BTreeSet<String>,
}

impl Query {
    fn of(panel: &Value, query: &Value) -> Query {
        let legend = query["legendFormat"].as_str().unwrap_or_default();
        let in_legend = legend
            .split("{{")
            .filter_map(|part| Some(part.split_once("}}")?.0));
        let columns = panel["transformations"][0]["options"]["indexByName"].as_object();
        let columns = columns.into_iter().flatten().map(|(name, _)| name.as_str());
        Query {
            expression: (query["expr"].as_str().unwrap())
                .replace("$target", ".+")
                .replace("$__rate_interval", "20s"),
            labels: (in_legend.chain(columns))
                .filter(|name| !["Time", "Value"].contains(name))
                .map(str::to_owned)
                .collect(),
        }
    }

    async fn has_data(&self, prometheus: &Prometheus) -> bool {
        let mut result = prometheus.query(&self.expression).await;
        result.retain(|series| {
            let value = series["value"][1].as_str().unwrap();
            value.parse::<f64>().is_ok_and(f64::is_finite)
        });
        let is_given = |label| {
            result
                .iter()
                .any(|series| series["metric"].get(label).is_some())
        };
        !result.is_empty() && self.labels.iter().all(is_given)
    }
}

fn queries() -> Vec<Query> {
    let mut queries = Vec::new();
    for file in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/dashboards")).unwrap() {
        let dashboard: Value =
            serde_json::from_slice(&fs::read(file.unwrap().path()).unwrap()).unwrap();
        for panel in dashboard["panels"].as_array().unwrap() {
            let targets = panel["targets"].as_array().unwrap();
            queries.extend(targets.iter().map(|query| Query::of(panel, query)));
        }
    }
    assert!(!queries.is_empty());
    queries
}

/// A writer that waits for an index build, which takes a second for each row.
async fn stage_blocking_ddl(postgres: &Server) -> [Session; 2] {
    postgres
        .run(
            "CREATE TABLE users AS SELECT generate_series(1, 600) AS id;
             CREATE FUNCTION slowly(n int) RETURNS int IMMUTABLE LANGUAGE plpgsql
             AS 'BEGIN PERFORM pg_sleep(1); RETURN n; END'",
        )
        .await;
    let mut migration = postgres.session("migration").await;
    migration.start("CREATE INDEX ON users (slowly(id))");
    eventually("the index build", async || {
        let builds = postgres.run("TABLE pg_stat_progress_create_index").await;
        ensure(!builds.is_empty(), builds)
    })
    .await;
    let mut writer = postgres.session("profile").await;
    writer.start_blocked("DELETE FROM users").await;
    [migration, writer]
}

drill_by_kind!(every_query_returns_data, mysql_8_4);
async fn every_query_returns_data(kind: Kind) {
    let postgres = Server::start(Kind::Postgres18).await;
    let small_pool = Server::builder(kind).setting("innodb-buffer-pool-size=8M");
    let mysql = small_pool.start().await;
    for server in [&postgres, &mysql] {
        server.create_orders().await;
        create_events(server).await;
    }
    mysql
        .run(
            "CREATE TABLE big (id INT PRIMARY KEY, pad VARCHAR(800));
             INSERT INTO big SELECT low.id + 1000 * high.id, REPEAT('x', 800)
             FROM numbers high, numbers low WHERE high.id <= 15 ORDER BY 1",
        )
        .await;
    mysql.run("CREATE TABLE tickets (id INT AUTO_INCREMENT PRIMARY KEY); INSERT INTO tickets VALUES (1)").await;
    let _standby = Replica::builder().slot().follow(&postgres).await;
    // Of the storage findings staged here, only an unused index has an object.
    postgres.run("CREATE INDEX unread ON orders (note)").await;
    postgres.create_user("reports").await;
    postgres.run("ALTER ROLE reports CONNECTION LIMIT 1").await;
    let _at_its_limit = postgres.session_as("reports", "report").await;
    let pooler = PgBouncer::start(&postgres, &[]).await;
    let _pooled = pooler.session("web").await;
    let config = Config::quick()
        .threshold("xmin_age", 1)
        .target("postgres", &postgres.url())
        .with("cluster", "shop")
        .toml("[[target.pool]]\napplication = 'storefront'\ninstances = 20\nsize = 20")
        .target(POOLER, &pooler.url())
        .with("cluster", "shop")
        .target("mysql", &mysql.url());
    let daemon = Daemon::start(&config).await;
    let prometheus = Prometheus::start(&daemon).await;

    let _pile_up = PileUp::stage(&mysql, 5).await;
    let _blocking_ddl = stage_blocking_ddl(&postgres).await;
    let mut on_postgres = postgres.session("storefront").await;
    let mut on_mysql = mysql.session("report").await;
    let mut lacking = queries();
    eventually_within(2 * PATIENCE, "data for every query", async || {
        on_postgres
            .run("UPDATE events SET note = 'seen' WHERE code > 0")
            .await;
        on_mysql.run("SELECT MAX(LENGTH(pad)) FROM big").await;
        for query in std::mem::take(&mut lacking) {
            if !query.has_data(&prometheus).await {
                lacking.push(query);
            }
        }
        ensure(lacking.is_empty(), &lacking)
    })
    .await;
}

/// With a number's unit, Grafana shows the version 16.14 as 16.1.
#[test]
fn labels_stay_text_in_every_table() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/dashboards");
    let as_text = serde_json::json!({
        "matcher": {"id": "byType", "options": "string"},
        "properties": [{"id": "unit", "value": "string"}],
    });
    let mut tables = 0;
    for file in fs::read_dir(folder).unwrap() {
        let dashboard: Value =
            serde_json::from_slice(&fs::read(file.unwrap().path()).unwrap()).unwrap();
        for panel in dashboard["panels"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|panel| panel["type"] == "table")
        {
            assert_eq!(
                panel["fieldConfig"]["overrides"][0], as_text,
                "{}",
                panel["title"]
            );
            tables += 1;
        }
    }
    assert!(tables > 0);
}
