//! Each form of DDL is predicted, then run, and the two are compared.

use std::collections::{BTreeMap, BTreeSet};

use super::*;

/// Made only for the forms that name them.
const MORE_TABLES: [(&str, &str); 8] = [
    (
        "tallies",
        "(head INT, id INT AUTO_INCREMENT PRIMARY KEY); INSERT INTO tallies VALUES (1, 1)",
    ),
    ("logs", "(n INT NOT NULL); INSERT INTO logs VALUES (1)"),
    (
        "tickets",
        "(id INT PRIMARY KEY, state ENUM('a', 'b')); INSERT INTO tickets VALUES (1, 'a')",
    ),
    (
        "texts",
        "(id INT PRIMARY KEY, title TEXT, body TEXT, FULLTEXT (body)); INSERT INTO texts VALUES (1, 'a', 'b')",
    ),
    (
        "packed",
        "(id INT PRIMARY KEY) ROW_FORMAT=COMPRESSED; INSERT INTO packed VALUES (1)",
    ),
    (
        "archive",
        "(n INT) ENGINE=MyISAM; INSERT INTO archive VALUES (1)",
    ),
    (
        "regions",
        "(id INT PRIMARY KEY, code INT NOT NULL, name VARCHAR(20)); INSERT INTO regions VALUES (1, 1, 'a')",
    ),
    (
        "events",
        "(id INT PRIMARY KEY) PARTITION BY RANGE (id) (PARTITION p0 VALUES LESS THAN (9)); INSERT INTO events VALUES (1)",
    ),
];

/// Forms that every server runs, and that the monitor's own login predicts.
const FORMS: &[&str] = &[
    "ALTER TABLE orders ADD c INT",
    "ALTER TABLE regions ADD c DATETIME DEFAULT CURRENT_TIMESTAMP AFTER id",
    "ALTER TABLE regions ADD c INT UNIQUE",
    "ALTER TABLE regions ADD c INT, COMMENT 'x'",
    "ALTER TABLE regions ADD c INT CHECK (c > 0)",
    "ALTER TABLE logs ADD c INT REFERENCES regions (id)",
    "ALTER TABLE regions ADD c INT AS (code + 1) VIRTUAL",
    "ALTER TABLE tallies DROP head, ADD c INT AS (1) VIRTUAL FIRST",
    "ALTER TABLE regions ADD c INT AS (code + 1) STORED",
    "ALTER TABLE regions ADD c INT, ALGORITHM=INPLACE",
    "ALTER TABLE regions ADD c INT, ALGORITHM=COPY",
    "ALTER TABLE logs ADD id INT AUTO_INCREMENT PRIMARY KEY",
    "ALTER TABLE texts ADD c INT",
    "ALTER TABLE packed ADD c INT",
    "ALTER TABLE regions DROP code",
    "ALTER TABLE orders DROP note",
    "ALTER TABLE regions CHANGE code number INT NOT NULL",
    "ALTER TABLE orders MODIFY qty BIGINT",
    "ALTER TABLE regions MODIFY code INT UNSIGNED NOT NULL",
    "ALTER TABLE regions MODIFY code INT",
    "ALTER TABLE regions MODIFY code INT NOT NULL FIRST",
    "ALTER TABLE regions MODIFY name VARCHAR(20) NOT NULL",
    "SET sql_mode = ''; ALTER TABLE regions MODIFY name VARCHAR(20) NOT NULL",
    "ALTER TABLE regions MODIFY name VARCHAR(60)",
    "ALTER TABLE regions MODIFY name VARCHAR(100)",
    "ALTER TABLE regions MODIFY name VARCHAR(10)",
    "ALTER TABLE regions MODIFY name TEXT",
    "ALTER TABLE regions MODIFY name VARCHAR(20) BINARY",
    "ALTER TABLE regions MODIFY name VARCHAR(20) COLLATE utf8mb4_bin",
    "ALTER TABLE regions MODIFY name VARCHAR(20) CHARACTER SET latin1",
    "ALTER TABLE regions ALTER code SET DEFAULT 1",
    "ALTER TABLE logs ADD PRIMARY KEY (n)",
    "ALTER TABLE regions DROP PRIMARY KEY",
    "ALTER TABLE regions DROP PRIMARY KEY, ADD PRIMARY KEY (id, code)",
    "CREATE INDEX i ON orders (qty)",
    "CREATE UNIQUE INDEX i ON regions (code) LOCK=SHARED",
    "CREATE FULLTEXT INDEX i ON regions (name)",
    "ALTER TABLE texts ADD FULLTEXT (title)",
    "DROP INDEX by_note ON orders",
    "ALTER TABLE orders ADD FOREIGN KEY (qty) REFERENCES regions (id)",
    "SET foreign_key_checks = 0; ALTER TABLE logs ADD FOREIGN KEY (n) REFERENCES regions (id)",
    "ALTER TABLE orders DROP FOREIGN KEY to_customer",
    "ALTER TABLE regions ENGINE=InnoDB",
    "ALTER TABLE regions ENGINE=MyISAM",
    "ALTER TABLE regions ROW_FORMAT=COMPACT",
    "ALTER TABLE regions AUTO_INCREMENT=100 DEFAULT CHARSET=latin1",
    "ALTER TABLE regions CONVERT TO CHARACTER SET latin1",
    "ALTER TABLE regions PARTITION BY HASH (id) PARTITIONS 2",
    "ALTER TABLE events ADD PARTITION (PARTITION p1 VALUES LESS THAN (99))",
    "OPTIMIZE TABLE regions",
    "RENAME TABLE orders TO purchases",
    "TRUNCATE items",
    "DROP TABLE items",
    "CREATE TABLE refunds (id INT, FOREIGN KEY (id) REFERENCES regions (id))",
    "CREATE TRIGGER t BEFORE INSERT ON regions FOR EACH ROW SET NEW.code = 1",
    "LOCK TABLES orders WRITE",
];

const FORMS_SINCE_MYSQL_8: &[&str] = &[
    "ALTER TABLE regions ADD c JSON DEFAULT ('{}')",
    "ALTER TABLE regions RENAME COLUMN code TO number",
    "ALTER TABLE regions ADD CHECK (code > 0)",
    "ALTER TABLE regions ADD CHECK (code > 0) NOT ENFORCED",
];

/// Forms that turn on what only `information_schema` shows.
const FORMS_NEEDING_REFERENCES: &[&str] = &[
    "ALTER TABLE tickets MODIFY state ENUM('a', 'b', 'c')",
    "ALTER TABLE tickets MODIFY state ENUM('c', 'a', 'b')",
    "ALTER TABLE tickets MODIFY id INT AUTO_INCREMENT",
    "ALTER TABLE orders MODIFY total DECIMAL(10,2)",
    "ALTER TABLE archive ADD c INT",
];

#[derive(Debug, Default, PartialEq)]
struct Effect {
    /// For each table that was there before: whether it has to be free of readers too, or only of writers.
    shut_out: BTreeMap<String, &'static str>,
    work: &'static str,
}

fn predicted(verdict: &Value) -> Effect {
    let mut effect = Effect {
        work: "no rebuild",
        ..Effect::default()
    };
    for lock in each(last(verdict), "locks")
        .filter(|lock| lock["new"] == false && lock["blocks_writes"] == true)
    {
        let entry = effect.shut_out.entry(table(lock)).or_insert("writers");
        if lock["blocks_reads"] == true {
            *entry = "everyone";
        }
    }
    for work in each(last(verdict), "work") {
        effect.work = ["copy", "rewrite"]
            .into_iter()
            .find(|kind| work["kind"] == *kind)
            .unwrap_or(effect.work);
    }
    effect
}

async fn create_tables_of(admin: &mut Session, form: &str) {
    admin
        .run("DROP DATABASE shop; CREATE DATABASE shop CHARACTER SET utf8mb4; USE shop")
        .await;
    if form.contains("orders") || form.contains("items") {
        admin.run(SHOP).await;
        admin.run("DROP TABLE regions").await;
    }
    for (name, definition) in MORE_TABLES.iter().filter(|(name, _)| form.contains(name)) {
        admin
            .run(&format!("CREATE TABLE {name} {definition}"))
            .await;
    }
}

async fn innodb_ids(admin: &mut Session) -> BTreeMap<String, String> {
    let table = if admin.kind().is_mysql_8_or_later() {
        "innodb_tables"
    } else {
        "innodb_sys_tables"
    };
    let rows = admin
        .rows(&format!(
            "SELECT name, table_id FROM information_schema.{table} WHERE name LIKE 'shop/%'"
        ))
        .await;
    rows.into_iter()
        .filter(|row| !row[0].to_lowercase().contains("/fts_"))
        .map(|row| (row[0].clone(), row[1].clone()))
        .collect()
}

/// Runs `form` against a reader and a writer of every table, and lets each go once the server shows a wait for it.
async fn observed(server: &Server, admin: &mut Session, form: &str) -> Effect {
    let mut holders = BTreeMap::new();
    for table in admin.column("SHOW TABLES").await {
        for (role, clause) in [("reader", ""), ("writer", "FOR UPDATE")] {
            let mut holder = server.session(role).await;
            holder
                .run(&format!("BEGIN; SELECT * FROM {table} LIMIT 0 {clause}"))
                .await;
            holders.insert((table.clone(), role), holder);
        }
    }
    let ids_before = innodb_ids(admin).await;
    let mut migration = server.session("migration").await;
    migration.start(&format!("{form}; SET @copied = ROW_COUNT()"));
    let mut effect = Effect::default();
    eventually(form, async || {
        let pending = "SELECT object_name, lock_type FROM performance_schema.metadata_locks
                       WHERE lock_status = 'PENDING' AND object_type = 'TABLE' AND object_schema = 'shop'";
        for row in admin.rows(pending).await {
            let everyone = ["EXCLUSIVE", "SHARED_NO_READ_WRITE"].contains(&row[1].as_str());
            for (role, shut_out) in [("writer", "writers"), ("reader", "everyone")].into_iter().take(1 + usize::from(everyone)) {
                if let Some(holder) = holders.remove(&(row[0].clone(), role)) {
                    effect.shut_out.insert(row[0].clone(), shut_out);
                    holder.close().await;
                }
            }
        }
        ensure(!migration.is_running(), &effect)
    })
    .await;
    migration
        .finish()
        .await
        .unwrap_or_else(|error| panic!("{form}: {error:?}"));
    // Only a copy counts rows.
    let copied = migration.value("SELECT @copied > 0").await == "1";
    migration.close().await;
    for holder in holders.into_values() {
        holder.close().await;
    }
    let ids = innodb_ids(admin).await;
    let rebuilt = ids_before
        .iter()
        .any(|(table, id)| ids.get(table).is_some_and(|now| now != id))
        && !form.starts_with("TRUNCATE");
    effect.work = if copied {
        "copy"
    } else if rebuilt {
        "rewrite"
    } else {
        "no rebuild"
    };
    effect
}

async fn compare(server: &Server, url: &str, forms: &[&str]) {
    let mut admin = server.admin().await;
    let mut wrong = Vec::new();
    for form in forms {
        create_tables_of(&mut admin, form).await;
        let predicted = predicted(&verdict_at(url, form, &[]).await);
        let observed = observed(server, &mut admin, form).await;
        if predicted != observed {
            wrong.push(format!(
                "{form}\n  predicted {predicted:?}\n  observed {observed:?}"
            ));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

drill!(locks_and_copies_are_as_predicted, mysql_family);
async fn locks_and_copies_are_as_predicted(server: &Server) {
    let newer = if server.kind().is_mysql_8_or_later() {
        FORMS_SINCE_MYSQL_8
    } else {
        &[]
    };
    compare(server, &server.url(), &[FORMS, newer].concat()).await;
}

drill!(the_grant_that_a_guess_names_settles_it, mysql_family);
async fn the_grant_that_a_guess_names_settles_it(server: &Server) {
    let mut admin = server.admin().await;
    admin.run("CREATE USER seer IDENTIFIED BY 'pw'; GRANT PROCESS ON *.* TO seer; GRANT SELECT ON performance_schema.* TO seer").await;
    let (url, form) = (server.url_as("seer:pw"), FORMS_NEEDING_REFERENCES[0]);
    create_tables_of(&mut admin, form).await;

    let guessed = verdict_at(&url, form, &[]).await;
    assert_eq!(predicted(&guessed).work, "copy");
    let guess = last(&guessed)["guesses"][0].as_str().unwrap();
    admin
        .run(&guess[guess.find("GRANT").unwrap()..guess.find(" would settle").unwrap()])
        .await;

    assert_eq!(
        each(last(&verdict_at(&url, form, &[]).await), "guesses").len(),
        0
    );
    compare(server, &url, FORMS_NEEDING_REFERENCES).await;
}

// The server itself says whether writes can go on: it refuses LOCK=NONE if they cannot.
drill!(writes_stop_where_the_server_refuses_lock_none, mysql_family);
async fn writes_stop_where_the_server_refuses_lock_none(server: &Server) {
    let forms = [
        "ALTER TABLE regions ADD c INT UNIQUE",
        "ALTER TABLE regions ADD INDEX (code)",
        "ALTER TABLE regions ADD FULLTEXT (name)",
        "ALTER TABLE regions MODIFY code BIGINT",
        "ALTER TABLE regions FORCE",
        "ALTER TABLE texts FORCE",
        "ALTER TABLE logs ADD id INT AUTO_INCREMENT PRIMARY KEY",
        "ALTER TABLE logs ADD FOREIGN KEY (n) REFERENCES regions (id)",
    ];
    let mut admin = server.admin().await;
    let mut answers = BTreeSet::new();
    for form in forms {
        create_tables_of(&mut admin, form).await;
        let pinned = format!("{form}, ALGORITHM=INPLACE, LOCK=NONE");
        let blocks = broken(&verdict(server, form, &[]).await).contains(&"blocks_writes");
        let predicted_refusal =
            broken(&verdict(server, &pinned, &[]).await).contains(&"refused_by_server");
        let refused = admin
            .try_run(&pinned)
            .await
            .is_err_and(|error| ["1845", "1846"].contains(&error.code.as_str()));
        assert_eq!((blocks, predicted_refusal), (refused, refused), "{form}");
        answers.insert(refused);
    }
    assert_eq!(answers.len(), 2);
}

drill!(a_table_out_of_row_versions_is_rebuilt, mysql_8_4);
async fn a_table_out_of_row_versions_is_rebuilt(server: &Server) {
    let form = "ALTER TABLE regions ADD last INT";
    let mut admin = server.admin().await;
    create_tables_of(&mut admin, form).await;
    for version in 0..64 {
        admin
            .run(&format!("ALTER TABLE regions ADD c{version} INT"))
            .await;
    }
    let predicted = predicted(&verdict(server, form, &[]).await);
    assert_eq!(predicted.work, "rewrite");
    assert_eq!(predicted, observed(server, &mut admin, form).await);
}
