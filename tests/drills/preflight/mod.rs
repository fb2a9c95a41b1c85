//! `dbtriage preflight`: its forecasts against what real servers then do, and its rules against staged holders.

mod blocks;
mod cases;
mod command_line;
mod files;
mod generated;
mod mysql_forms;
mod pipeline;
mod postgres_forms;
mod rules;

use serde_json::Value;

use crate::harness::*;

/// `items` refers to `orders`, and that to `customers`; `regions` stands alone.
async fn create_shop(server: &Server) {
    server.run(SHOP).await;
}

const SHOP: &str = "
    CREATE TABLE customers (id INT PRIMARY KEY);
    CREATE TABLE regions (id INT PRIMARY KEY, code INT NOT NULL);
    CREATE TABLE orders (id INT PRIMARY KEY, customer_id INT, qty INT, total DECIMAL(10,2) NOT NULL,
                         note VARCHAR(50), memo VARCHAR(20),
                         CONSTRAINT to_customer FOREIGN KEY (customer_id) REFERENCES customers (id));
    CREATE INDEX by_note ON orders (note);
    CREATE TABLE items (id INT PRIMARY KEY, order_id INT,
                        CONSTRAINT to_order FOREIGN KEY (order_id) REFERENCES orders (id));
    INSERT INTO customers VALUES (1);
    INSERT INTO regions VALUES (1, 1);
    INSERT INTO orders VALUES (1, 1, 1, 1, 'a', 'a');
    INSERT INTO items VALUES (1, 1)";

fn short_timeout(server: &Server) -> &'static str {
    server.pick(
        "SET lock_timeout = '2s';",
        "SET SESSION lock_wait_timeout = 2;",
    )
}

/// Runs the preflight of `sql` for the database `shop`.
async fn preflight_at(url: &str, sql: impl AsRef<[u8]>, flags: &[&str]) -> Outcome {
    let folder = Folder::new("preflight");
    let file = folder.write("migration.sql", sql);
    outcome_of(
        dbtriage()
            .args(["preflight", url, "--database", "shop"])
            .arg(file)
            .args(flags),
    )
    .await
}

async fn verdict(server: &Server, sql: &str, flags: &[&str]) -> Value {
    verdict_at(&server.url(), sql, flags).await
}

/// The JSON, once the exit status is seen to agree with it.
async fn verdict_at(url: &str, sql: &str, flags: &[&str]) -> Value {
    let outcome = preflight_at(url, sql, &[flags, &["--json"]].concat()).await;
    assert_ne!(outcome.code, Some(2), "{sql}: {outcome:#?}");
    let verdict = outcome.json();
    assert_eq!(
        outcome.code,
        Some(if verdict["safe"] == true { 0 } else { 1 }),
        "{outcome:#?}"
    );
    verdict
}

/// Runs each file, with any time-out allowed, and compares what comes of it: `safe`, the rules broken, or a part of the
/// reason for no verdict.
async fn assert_outcomes(server: &Server, cases: &[(&str, &str)]) {
    let mut wrong = Vec::new();
    for (sql, expected) in cases {
        let outcome = preflight_at(
            &server.url(),
            sql,
            &["--allow", "no_lock_timeout", "--json"],
        )
        .await;
        let is_right = match outcome.code {
            Some(0) => *expected == "safe",
            Some(1) => *expected == broken(&outcome.json()).join(" "),
            _ => expected
                .strip_prefix("no verdict: ")
                .is_some_and(|cause| outcome.stderr.contains(cause)),
        };
        if !is_right {
            let shown = preflight_at(&server.url(), sql, &["--allow", "no_lock_timeout"]).await;
            wrong.push(format!("expected {expected} of {sql}\n{}", shown.text()));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

fn each<'a>(value: &'a Value, key: &str) -> std::slice::Iter<'a, Value> {
    value[key]
        .as_array()
        .unwrap_or_else(|| panic!("no {key} in {value:#}"))
        .iter()
}

fn text<'a>(value: &'a Value, key: &str) -> &'a str {
    value[key]
        .as_str()
        .unwrap_or_else(|| panic!("no {key} in {value:#}"))
}

fn last(verdict: &Value) -> &Value {
    each(verdict, "statements").next_back().unwrap()
}

/// The rules broken and not waived, statement by statement.
fn broken(verdict: &Value) -> Vec<&str> {
    let violations =
        each(verdict, "statements").flat_map(|statement| each(statement, "violations"));
    violations
        .filter(|violation| violation["allowed"] == false)
        .map(|violation| text(violation, "rule"))
        .collect()
}

/// `orders` for `shop.orders`.
fn table(entry: &Value) -> String {
    text(entry, "table").split_once('.').unwrap().1.to_owned()
}
