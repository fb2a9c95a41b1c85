//! Each form of DDL is predicted, then run, and the two are compared.

use std::collections::BTreeMap;

use super::*;

pub const MORE_TABLES: &str = "
    CREATE TABLE logs (n INT NOT NULL, at TIMESTAMP, tag VARCHAR(9), label VARCHAR(9), kind INT, seen INT,
                       CONSTRAINT tagged CHECK (tag <> ''), CONSTRAINT kind_known CHECK (kind IS NOT NULL));
    CREATE INDEX by_label ON logs (lower(label));
    CREATE UNIQUE INDEX by_n ON logs (n);
    CREATE UNIQUE INDEX by_seen ON logs (seen);
    INSERT INTO logs VALUES (1, now(), 'a', 'a', 1, 1);
    ALTER TABLE logs ADD CONSTRAINT positive CHECK (n > 0) NOT VALID,
                     ADD CONSTRAINT to_region FOREIGN KEY (seen) REFERENCES regions NOT VALID;
    CREATE TABLE events (day INT, size INT) PARTITION BY RANGE (day);
    CREATE TABLE events_1 PARTITION OF events FOR VALUES FROM (1) TO (2);
    CREATE TABLE events_rest PARTITION OF events DEFAULT;
    CREATE TABLE events_2 (day INT, size INT);
    CREATE MATERIALIZED VIEW totals AS SELECT 1 AS one;
    CREATE VIEW ids AS SELECT 1 AS id;
    CREATE DOMAIN percent AS INT CHECK (VALUE <= 100);
    CREATE FUNCTION touch() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
    CREATE TRIGGER touched BEFORE UPDATE ON orders FOR EACH ROW EXECUTE FUNCTION touch()";

const FORMS: &[&str] = &[
    "ALTER TABLE orders ADD c INT",
    "ALTER TABLE orders ADD c INT NOT NULL DEFAULT 0",
    "ALTER TABLE orders ADD c TIMESTAMPTZ DEFAULT now()",
    "ALTER TABLE orders ADD c UUID DEFAULT gen_random_uuid()",
    "ALTER TABLE orders ADD c BIGSERIAL",
    "ALTER TABLE orders ADD c INT GENERATED ALWAYS AS IDENTITY",
    "ALTER TABLE orders ADD c INT GENERATED ALWAYS AS (qty + 1) STORED",
    "ALTER TABLE orders ADD c percent",
    "ALTER TABLE orders ADD c INT UNIQUE",
    "ALTER TABLE orders ADD c INT CHECK (c > 0)",
    "ALTER TABLE orders ADD c INT REFERENCES regions",
    "ALTER TABLE orders ADD c INT DEFAULT 1 REFERENCES regions",
    "ALTER TABLE orders ADD COLUMN IF NOT EXISTS qty INT DEFAULT random()",
    "ALTER TABLE events_2 ADD c INT NOT NULL",
    "ALTER TABLE orders DROP memo",
    "ALTER TABLE orders DROP customer_id",
    "ALTER TABLE customers DROP id CASCADE",
    "ALTER TABLE orders RENAME qty TO quantity",
    "ALTER TABLE orders RENAME TO purchases",
    "ALTER TABLE orders ALTER qty TYPE BIGINT",
    "ALTER TABLE orders ALTER customer_id TYPE BIGINT",
    "ALTER TABLE customers ALTER id TYPE BIGINT",
    "ALTER TABLE orders ALTER note TYPE VARCHAR(80)",
    "ALTER TABLE orders ALTER note TYPE VARCHAR(30)",
    "ALTER TABLE orders ALTER note TYPE TEXT USING note::text",
    "ALTER TABLE orders ALTER note TYPE TEXT USING trim(note)",
    "ALTER TABLE orders ALTER note TYPE TEXT COLLATE \"C\"",
    "ALTER TABLE orders ALTER total TYPE NUMERIC(12,2)",
    "ALTER TABLE orders ALTER total TYPE NUMERIC(12,3)",
    "ALTER TABLE logs ALTER tag TYPE TEXT",
    "ALTER TABLE logs ALTER label TYPE TEXT",
    "SET LOCAL timezone = 'UTC'; ALTER TABLE logs ALTER at TYPE TIMESTAMPTZ",
    "SET LOCAL timezone = 'Asia/Tokyo'; ALTER TABLE logs ALTER at TYPE TIMESTAMPTZ",
    "ALTER TABLE orders ALTER qty SET NOT NULL",
    "ALTER TABLE orders ALTER total SET NOT NULL",
    "ALTER TABLE logs ALTER kind SET NOT NULL",
    "ALTER TABLE orders ALTER total DROP NOT NULL",
    "ALTER TABLE orders ALTER qty SET DEFAULT random()",
    "ALTER TABLE orders ALTER qty SET STATISTICS 500",
    "ALTER TABLE orders ALTER note SET STORAGE EXTERNAL",
    "ALTER TABLE logs ALTER n ADD GENERATED ALWAYS AS IDENTITY",
    "ALTER TABLE orders ADD CHECK (qty > 0)",
    "ALTER TABLE orders ADD CHECK (qty > 0) NOT VALID",
    "ALTER TABLE orders ADD FOREIGN KEY (qty) REFERENCES regions",
    "ALTER TABLE orders ADD FOREIGN KEY (qty) REFERENCES regions NOT VALID",
    "ALTER TABLE orders ADD UNIQUE (qty)",
    "ALTER TABLE orders ADD EXCLUDE USING btree (qty WITH =) WHERE (qty > 0)",
    "ALTER TABLE logs ADD PRIMARY KEY (n)",
    "ALTER TABLE logs ADD PRIMARY KEY USING INDEX by_n",
    "ALTER TABLE logs ADD PRIMARY KEY USING INDEX by_seen",
    "ALTER TABLE logs VALIDATE CONSTRAINT positive",
    "ALTER TABLE logs VALIDATE CONSTRAINT to_region",
    "ALTER TABLE logs DROP CONSTRAINT tagged",
    "ALTER TABLE orders DROP CONSTRAINT to_customer",
    "ALTER TABLE customers DROP CONSTRAINT customers_pkey CASCADE",
    "ALTER TABLE orders SET (fillfactor = 70, autovacuum_enabled = off)",
    "ALTER TABLE orders DISABLE TRIGGER touched",
    "ALTER TABLE orders ENABLE ROW LEVEL SECURITY",
    "ALTER TABLE orders REPLICA IDENTITY FULL",
    "ALTER TABLE orders CLUSTER ON by_note",
    "ALTER TABLE items SET UNLOGGED",
    "ALTER TABLE events ADD c INT",
    "ALTER TABLE events ALTER size TYPE BIGINT",
    "ALTER TABLE events ATTACH PARTITION events_2 FOR VALUES FROM (2) TO (3)",
    "ALTER TABLE events DETACH PARTITION events_1",
    "CREATE TABLE events_3 PARTITION OF events FOR VALUES FROM (3) TO (4)",
    "CREATE TABLE refunds (order_id INT REFERENCES orders)",
    "CREATE TABLE old_orders () INHERITS (orders)",
    "CREATE TABLE orders_copy AS SELECT * FROM orders",
    "CREATE INDEX ON orders (qty)",
    "CREATE UNIQUE INDEX i ON orders USING btree (lower(note)) INCLUDE (qty) WHERE qty > 0",
    "CREATE INDEX IF NOT EXISTS by_note ON orders (note)",
    "CREATE INDEX ON events (size)",
    "CREATE INDEX ON ONLY events (size)",
    "DROP INDEX by_note",
    "ALTER INDEX by_note RENAME TO by_text",
    "REINDEX INDEX by_note",
    "REINDEX TABLE orders",
    "CLUSTER orders USING by_note",
    "DROP TABLE items",
    "DROP TABLE orders CASCADE",
    "DROP TABLE events_1",
    "TRUNCATE customers CASCADE",
    "CREATE TRIGGER t AFTER INSERT ON orders FOR EACH ROW EXECUTE FUNCTION touch()",
    "DROP TRIGGER touched ON orders",
    "CREATE POLICY p ON orders USING (qty > 0)",
    "CREATE STATISTICS s ON qty, total FROM orders",
    "COMMENT ON COLUMN orders.qty IS 'pieces'",
    "CREATE OR REPLACE VIEW ids AS SELECT id FROM regions",
    "REFRESH MATERIALIZED VIEW totals",
    "CREATE PUBLICATION p FOR TABLE orders, items",
    "ANALYZE orders",
    "LOCK orders IN SHARE MODE",
];

/// These cannot run in a transaction, so their locks are seen as they wait.
const FORMS_OUTSIDE_TRANSACTIONS: &[&str] = &[
    "CREATE INDEX CONCURRENTLY by_qty ON orders (qty)",
    "REINDEX INDEX CONCURRENTLY by_qty",
    "DROP INDEX CONCURRENTLY by_qty",
    "VACUUM orders",
    "VACUUM FULL orders",
];

pub const MODES: [&str; 8] = [
    "AccessShareLock",
    "RowShareLock",
    "RowExclusiveLock",
    "ShareUpdateExclusiveLock",
    "ShareLock",
    "ShareRowExclusiveLock",
    "ExclusiveLock",
    "AccessExclusiveLock",
];

/// The strongest lock on each table that was there before, and what was done to each.
#[derive(Debug, Default, PartialEq)]
pub struct Effect {
    pub locks: BTreeMap<String, &'static str>,
    pub work: BTreeMap<String, &'static str>,
}

impl Effect {
    fn lock(&mut self, table: String, mode: &str) {
        let rank = |mode: &str| MODES.iter().position(|known| *known == mode).unwrap();
        let strongest = self
            .locks
            .get(&table)
            .map_or(0, |held| rank(held))
            .max(rank(mode));
        self.locks.insert(table, MODES[strongest]);
    }

    fn predicted(verdict: &Value) -> Self {
        let mut effect = Self::default();
        for lock in each(last(verdict), "locks")
            .filter(|lock| lock["new"] == false && lock["role"] != "index")
        {
            effect.lock(table(lock), text(lock, "mode"));
        }
        for work in each(last(verdict), "work") {
            effect.work.insert(
                table(work),
                if work["kind"] == "rewrite" {
                    "rewrite"
                } else {
                    "scan"
                },
            );
        }
        // A partitioned table's rows are in its partitions.
        if let Some(kind) = effect.work.remove("events") {
            effect
                .work
                .extend(["events_1", "events_rest"].map(|partition| (partition.to_owned(), kind)));
        }
        effect
    }
}

/// By oid: name, file and sequential scans.
async fn tables(session: &mut Session) -> BTreeMap<String, Vec<String>> {
    let sql = "SELECT oid, relname, relfilenode, pg_stat_get_xact_numscans(oid) FROM pg_class
               WHERE relnamespace = to_regnamespace('public') AND relkind IN ('r', 'p', 'm', 'v')";
    session
        .rows(sql)
        .await
        .into_iter()
        .map(|row| (row[0].clone(), row[1..].to_vec()))
        .collect()
}

async fn observed(session: &mut Session, form: &str) -> Effect {
    let observed = try_observed(session, form).await;
    observed.unwrap_or_else(|error| panic!("{form}: {error:?}"))
}

pub async fn try_observed(session: &mut Session, form: &str) -> Result<Effect, SqlError> {
    session.run("BEGIN").await;
    let before = tables(session).await;
    if let Err(error) = session.try_run(form).await {
        session.run("ROLLBACK").await;
        return Err(error);
    }
    let mut effect = Effect::default();
    for lock in session
        .rows("SELECT relation, mode FROM pg_locks WHERE pid = pg_backend_pid()")
        .await
    {
        if let Some(table) = before.get(&lock[0]) {
            effect.lock(table[0].clone(), &lock[1]);
        }
    }
    for (oid, after) in tables(session).await {
        // TRUNCATE gives a table a new, empty file.
        let Some(before) = before.get(&oid).filter(|_| !form.starts_with("TRUNCATE")) else {
            continue;
        };
        if before[1] != after[1] {
            effect.work.insert(before[0].clone(), "rewrite");
        } else if before[2] != after[2] {
            effect.work.insert(before[0].clone(), "scan");
        }
    }
    session.run("ROLLBACK").await;
    // Checking a key looks up its parent's rows, by a scan or by the index as the planner likes.
    effect.work.retain(|table, kind| {
        *kind == "rewrite" || !["regions", "customers"].contains(&table.as_str())
    });
    Ok(effect)
}

drill!(locks_and_work_are_as_predicted, postgres);
async fn locks_and_work_are_as_predicted(server: &Server) {
    create_shop(server).await;
    server.run(MORE_TABLES).await;
    let mut session = server.session("migration").await;
    let version: u32 = session
        .value("SHOW server_version_num")
        .await
        .parse()
        .unwrap();
    let newer = [
        (
            140_000,
            "ALTER TABLE orders ALTER note SET COMPRESSION pglz",
        ),
        (
            180_000,
            "ALTER TABLE orders ADD c INT GENERATED ALWAYS AS (qty + 1)",
        ),
        (
            180_000,
            "ALTER TABLE orders ADD CONSTRAINT known NOT NULL qty",
        ),
        (
            180_000,
            "ALTER TABLE orders ADD CONSTRAINT known NOT NULL qty NOT VALID",
        ),
        (
            180_000,
            "ALTER TABLE orders ADD CHECK (qty > 0) NOT ENFORCED",
        ),
    ];
    let mut wrong = Vec::new();
    for form in FORMS.iter().copied().chain(
        newer
            .into_iter()
            .filter(|(since, _)| version >= *since)
            .map(|(_, form)| form),
    ) {
        let predicted = Effect::predicted(&verdict(server, form, &["--single-transaction"]).await);
        let observed = observed(&mut session, form).await;
        if predicted != observed {
            wrong.push(format!(
                "{form}\n  predicted {predicted:?}\n  observed {observed:?}"
            ));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

drill!(locks_outside_transactions_are_as_predicted, postgres);
async fn locks_outside_transactions_are_as_predicted(server: &Server) {
    create_shop(server).await;
    let (mut holder, mut migration) = (
        server.session("holder").await,
        server.session("migration").await,
    );
    let file = "SELECT pg_relation_filenode('orders')";
    for form in FORMS_OUTSIDE_TRANSACTIONS {
        let predicted = Effect::predicted(&verdict(server, form, &[]).await);
        let file_before = holder.value(file).await;
        holder
            .run("BEGIN; LOCK orders IN SHARE UPDATE EXCLUSIVE MODE")
            .await;
        migration.start_blocked(form).await;
        let awaited = holder
            .value("SELECT mode FROM pg_locks WHERE NOT granted AND relation = 'orders'::regclass")
            .await;
        holder.run("COMMIT").await;
        migration.finish().await.unwrap();

        assert_eq!(
            Vec::from_iter(predicted.locks),
            [("orders".to_owned(), awaited.as_str())],
            "{form}"
        );
        assert_eq!(
            predicted.work.get("orders") == Some(&"rewrite"),
            holder.value(file).await != file_before,
            "{form}"
        );
    }
}
