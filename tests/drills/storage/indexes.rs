//! `unused_index`.

use serde_json::Value;

use super::statements;
use crate::advice::{ActionKind, offered};
use crate::harness::*;

const KIND: &str = "unused_index";

/// Of all these indexes, only `by_note` and `by_region` can go.
async fn create_tables(server: &Server) {
    let rows: Vec<_> = (1..=2000)
        .map(|n| format!("({n}, {n}, 1, {n}, {n}, {n}, 'note {n}')"))
        .collect();
    server
        .run(&format!(
            "CREATE TABLE customers (id INT PRIMARY KEY); INSERT INTO customers VALUES (1);
             CREATE TABLE sales (id INT PRIMARY KEY, code INT, customer INT, region INT, day INT, total INT, note VARCHAR(50));
             INSERT INTO sales VALUES {};
             CREATE UNIQUE INDEX by_code ON sales (code);
             CREATE INDEX by_customer ON sales (customer);
             ALTER TABLE sales ADD FOREIGN KEY (customer) REFERENCES customers (id);
             CREATE INDEX by_region ON sales (region);
             CREATE INDEX by_region_day ON sales (region, day);
             CREATE INDEX by_total ON sales (total);
             CREATE INDEX by_note ON sales (note);
             {}",
            rows.join(","),
            server.pick("ANALYZE sales", "ANALYZE TABLE sales"),
        ))
        .await;
}

async fn read_through(server: &Server, index: &str, condition: &str) {
    let hint = server.pick(String::new(), format!("FORCE INDEX ({index})"));
    server
        .run(&format!("SELECT * FROM sales {hint} WHERE {condition}"))
        .await;
}

async fn serve_queries(server: &Server) {
    read_through(server, "by_total", "total = 7").await;
    read_through(
        server,
        "by_region_day",
        "region < 1000 AND day = 7 ORDER BY region, day LIMIT 1",
    )
    .await;
}

fn reported(finding: &Value) -> Vec<&str> {
    let indexes = finding["evidence"]["indexes"].as_array().unwrap();
    let mut names: Vec<_> = indexes
        .iter()
        .map(|index| index["name"].as_str().unwrap())
        .collect();
    names.sort_unstable();
    names
}

drill!(
    reports_the_unused_and_the_redundant_and_spares_the_rest,
    all
);
async fn reports_the_unused_and_the_redundant_and_spares_the_rest(server: &Server) {
    create_tables(server).await;
    serve_queries(server).await;
    let url = server.url().replace("/shop", "/postgres");
    let config = Config::quick().threshold("unused_index", "0s");
    let daemon = Daemon::start(&config.target(TARGET, &url)).await;

    let finding = daemon
        .finding_where(KIND, |finding| {
            reported(finding) == ["by_note", "by_region"]
        })
        .await;
    assert_eq!(finding["level"], "info");
    assert_eq!(finding["object"], server.object("sales"));
    for index in finding["evidence"]["indexes"].as_array().unwrap() {
        assert!(index["size_bytes"].as_u64() > Some(16_384), "{index}");
        let cover = (index["name"] == "by_region").then_some("by_region_day");
        assert_eq!(index["covered_by"].as_str(), cover);
    }
    assert!(finding["evidence"]["observed_seconds"].as_f64().is_some());
    drop(daemon);

    let drops = statements(&finding)
        .into_iter()
        .filter(|sql| sql.contains("DROP"));
    assert_eq!(drops.count(), 2, "{finding:#}");
    for sql in statements(&finding) {
        assert!(
            sql.contains("by_note") || sql.contains("by_region"),
            "{sql}"
        );
        server.run(sql).await;
    }
    let is_left = server.pick(
        "SELECT 1 FROM pg_indexes WHERE indexname = 'by_note'",
        "SELECT 1 FROM information_schema.statistics WHERE index_name = 'by_note'",
    );
    assert!(server.run(is_left).await.is_empty());
    let can_hide = !server.kind().is_postgres() && server.kind() != Kind::Mysql57;
    let first = if can_hide {
        ActionKind::HideIndex
    } else {
        ActionKind::DropIndex
    };
    assert_eq!(statements(&finding)[0], offered(&finding, first));
}

drill_by_kind!(
    spares_what_another_member_reads_and_offers_no_early_drop,
    both_engines
);
async fn spares_what_another_member_reads_and_offers_no_early_drop(kind: Kind) {
    let (first, second) = tokio::join!(Lease::take(kind), Lease::take(kind));
    tokio::join!(create_tables(&first), create_tables(&second));
    serve_queries(&first).await;
    read_through(&second, "by_note", "note = 'note 7'").await;
    let config = Config::quick()
        .target("first", &first.url())
        .with("cluster", "shop");
    let config = config
        .target("second", &second.url())
        .with("cluster", "shop");

    let finding = eventually("both servers' counts", async || {
        let look = config.run(&["status", "--json"]).await;
        assert_eq!(look.code, Some(0), "{look:#?}");
        let mut findings = look.json()["findings"].as_array().unwrap().clone();
        findings.retain(|finding| finding["kind"] == KIND && finding["target"] == "first");
        ensure(
            findings.len() == 1 && reported(&findings[0]) == ["by_region"],
            &findings,
        )
        .map(|()| findings.remove(0))
    })
    .await;
    assert_eq!(finding["evidence"]["servers"], 2);
    assert!(statements(&finding).is_empty(), "{finding:#}");
}

drill!(
    missing_grants_are_a_blind_spot_that_its_statements_mend,
    [mysql_8_4, mariadb]
);
async fn missing_grants_are_a_blind_spot_that_its_statements_mend(server: &Server) {
    create_tables(server).await;
    serve_queries(server).await;
    let mut admin = server.admin().await;
    admin
        .run("CREATE USER narrow IDENTIFIED BY 'pw'; GRANT PROCESS ON *.* TO narrow; GRANT SELECT ON performance_schema.* TO narrow")
        .await;
    let config = Config::quick().set("slow_interval", "250ms");
    let daemon = Daemon::start(&config.target(TARGET, &server.url_as("narrow:pw"))).await;

    for privilege in ["SELECT ON mysql.innodb_index_stats", "REFERENCES"] {
        let asks_for_it = |finding: &Value| {
            statements(finding)
                .iter()
                .any(|sql| sql.contains(privilege))
        };
        let finding = daemon.finding_where("blind_spot", asks_for_it).await;
        assert_eq!(finding["level"], "info");
        admin.run(statements(&finding)[0]).await;
    }
    daemon.finding(KIND).await;
}

drill_by_kind!(
    a_database_without_indexes_is_left_alone_until_it_gets_one,
    postgres_18
);
async fn a_database_without_indexes_is_left_alone_until_it_gets_one(kind: Kind) {
    let server = Server::start(kind).await;
    create_tables(&server).await;
    let mut admin = server.admin().await;
    admin.run("CREATE EXTENSION pg_stat_statements").await;
    // A round takes them in this order.
    admin.run("CREATE DATABASE bare").await;
    admin.run("CREATE DATABASE indexed TEMPLATE shop").await;
    let config = Config::quick().set("slow_interval", "100ms");
    let daemon = Daemon::start(&config.target(TARGET, &server.url())).await;

    let mut logins = async |database: &str| -> u64 {
        let sql = format!("SELECT sessions FROM pg_stat_database WHERE datname = '{database}'");
        admin.value(&sql).await.parse().unwrap()
    };
    eventually("further rounds of visits", async || {
        let count = logins("indexed").await;
        ensure(count >= 4, count)
    })
    .await;
    // One for its indexes, and one for its sequences.
    assert_eq!(logins("bare").await, 2);

    let login = Login {
        database: Some("bare".into()),
        ..server.login("").administrator()
    };
    let mut owner = login.connect().await;
    owner
        .run("CREATE TABLE late (a INT, b INT); CREATE INDEX by_a ON late (a); CREATE INDEX by_a_b ON late (a, b); INSERT INTO late VALUES (1, 1)")
        .await;
    // Its counts are published when it leaves.
    owner.close().await;
    let finding =
        (daemon.finding_where(KIND, |finding| finding["object"] == server.object("late"))).await;
    assert_eq!(reported(&finding), ["by_a", "by_a_b"]);
}
