//! How preflight's time grows with the number of files. docs/performance.md has the figures.
//!
//! `cargo bench --bench preflight`.

#[path = "../tests/harness/mod.rs"]
mod harness;

use std::time::Instant;

use crate::harness::*;

const LIVE_TABLES: usize = 200;
const ROUNDS: usize = 3;

/// Makes a table that refers to the one before it, and changes one that is on the server.
fn file(number: usize) -> String {
    let (before, live) = (number.saturating_sub(1), number % LIVE_TABLES);
    format!(
        "CREATE TABLE new_{number} (id BIGINT PRIMARY KEY, before_id BIGINT, name VARCHAR(50) NOT NULL);
         ALTER TABLE new_{number} ADD FOREIGN KEY (before_id) REFERENCES new_{before} (id);
         CREATE INDEX new_{number}_name ON new_{number} (name);
         ALTER TABLE live_{live} ADD added_{number} INT;
         UPDATE live_{live} SET added_{number} = 0 WHERE id = 1;"
    )
}

async fn median_seconds(server: &Server, files: usize) -> f64 {
    let folder = Folder::new("migrations");
    for number in 0..files {
        folder.write(&format!("V{number}__change.sql"), file(number));
    }
    let mut seconds = Vec::new();
    for _ in 0..ROUNDS {
        let mut command = dbtriage();
        command.args([
            "preflight",
            &server.url(),
            "--database",
            "shop",
            "--single-transaction",
            "--lock-timeout",
            "2s",
        ]);
        let start = Instant::now();
        let outcome = outcome_of(command.arg(folder.path())).await;
        seconds.push(start.elapsed().as_secs_f64());
        let conclusion = format!("Safe to run now: {} statements", files * 5);
        assert!(outcome.stdout.contains(&conclusion), "{}", outcome.text());
    }
    median(&seconds)
}

fn main() {
    block_on(async {
        println!(
            "| Server | 1 file | 100 files | 1,000 files | 1,000 to 100 |\n|---|---|---|---|---|"
        );
        for kind in [Kind::Postgres18, Kind::Mysql84] {
            let server = Server::start(kind).await;
            let tables = (0..LIVE_TABLES).map(|number| {
                format!("CREATE TABLE live_{number} (id BIGINT PRIMARY KEY, name VARCHAR(50))")
            });
            server.run(&Vec::from_iter(tables).join(";")).await;
            let one = median_seconds(&server, 1).await;
            let hundred = median_seconds(&server, 100).await;
            let thousand = median_seconds(&server, 1000).await;
            println!(
                "| {} | {one:.2} s | {hundred:.2} s | {thousand:.2} s | {:.1} |",
                kind.name(),
                thousand / hundred
            );
        }
    });
}
