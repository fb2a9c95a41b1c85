//! `DO` blocks, routines and prepared texts.

use super::*;

const BLOCKS: &str = "blocks_writes";
const BUILT_LATER: &str = "no verdict: built at run time";

drill!(every_statement_of_a_block_is_taken_to_run, postgres_18);
async fn every_statement_of_a_block_is_taken_to_run(server: &Server) {
    create_shop(server).await;
    let block = |body: &str| format!("DO $$ DECLARE r record; n int := 0; BEGIN {body} END $$");
    let locked = |body: &str| block(&format!("ALTER TABLE regions ADD c INT; {body}"));
    let by_key = "FOR r IN SELECT id FROM orders WHERE id IN (1, 2) LOOP UPDATE orders SET qty = 0 WHERE id = r.id; END LOOP;";
    let each_row = by_key.replace("id IN (1, 2)", "qty > 0");
    let counting = "WHILE n < 9 LOOP n := n + 1; UPDATE orders SET qty = 0 WHERE id = n; END LOOP;";
    let series = "INSERT INTO items SELECT g, 1 FROM generate_series(2, 9000000) AS g;";
    let busy = "
        DO $body$
        <<outer>>
        DECLARE
            last orders.id%TYPE; ids int[] := ARRAY[1, 2]; one CONSTANT int DEFAULT 1;
            rows CURSOR FOR SELECT id FROM orders;
        BEGIN
            SELECT max(id), count(*) INTO STRICT last, ids FROM orders;
            ids[1] = CASE WHEN last > 0 THEN 1 ELSE 2 END;
            FOREACH last IN ARRAY ids LOOP CONTINUE WHEN last = one; EXIT; END LOOP;
            FOR i IN REVERSE 9..1 LOOP INSERT INTO regions VALUES (i + 9, i) RETURNING id INTO last; END LOOP;
            GET DIAGNOSTICS last = ROW_COUNT;
            CASE last WHEN 1, 2 THEN NULL; ELSE RAISE NOTICE 'at %', last USING HINT = 'none'; END CASE;
            IF NOT FOUND THEN RETURN; ELSIF last IS NULL THEN PERFORM pg_sleep(0); END IF;
            BEGIN
                ALTER TABLE regions ADD c INT;
            EXCEPTION WHEN duplicate_column OR SQLSTATE '42P07' THEN RAISE; WHEN OTHERS THEN NULL;
            END;
        END outer $body$";
    server
        .session("migration")
        .await
        .run(&format!("BEGIN; {busy}; ROLLBACK").replace("count(*)", "ARRAY[1]"))
        .await;
    let cases = [
        (busy, "safe"),
        (&block(by_key), "safe"),
        (&locked(by_key), "safe"),
        (&block(&each_row), "safe"),
        (&locked(&each_row), BLOCKS),
        (&block(counting), "safe"),
        (&block(series), "safe"),
        (&locked(series), BLOCKS),
        (
            &locked("RAISE NOTICE 'n' USING HINT = 'h', DETAIL = (SELECT sum(qty) FROM orders);"),
            BLOCKS,
        ),
        (
            &block(
                "ALTER TABLE orders DROP CONSTRAINT orders_total_not_null; ALTER TABLE orders ALTER total SET NOT NULL;",
            ),
            BLOCKS,
        ),
        (&locked(counting), BLOCKS),
        (&locked("LOOP PERFORM pg_sleep(1); END LOOP;"), BLOCKS),
        (
            &block("FOR r IN SELECT * FROM orders LOOP LOCK regions; END LOOP;"),
            BLOCKS,
        ),
        (
            &block(
                "IF EXISTS (SELECT FROM orders WHERE qty > 0) THEN ALTER TABLE orders ADD c INT; END IF;",
            ),
            "safe",
        ),
        (
            &block("IF n > 0 THEN NULL; ELSE CREATE INDEX ON orders (qty); END IF;"),
            BLOCKS,
        ),
        (
            &block("IF n > 0 THEN ALTER TABLE long_gone ADD c INT; END IF;"),
            "safe",
        ),
        (
            &block(
                "IF n > 0 THEN DROP TABLE items; ELSE CREATE INDEX ON items (order_id); END IF;",
            ),
            BLOCKS,
        ),
        (
            &block(
                "IF n > 0 THEN ALTER TABLE orders ADD c INT; ELSE ALTER TABLE orders ADD c SERIAL; END IF;",
            ),
            BLOCKS,
        ),
        (
            &block(
                "IF n > 0 THEN ALTER TABLE orders DROP qty; ELSE ALTER TABLE orders ALTER qty TYPE BIGINT; END IF;",
            ),
            BLOCKS,
        ),
        (
            &block(
                "IF n > 0 THEN ALTER TABLE items RENAME TO parts; ELSE DROP TABLE items; END IF;",
            ),
            "safe",
        ),
        (
            &block(
                "IF n > 0 THEN DROP TABLE items; CREATE TABLE items (id INT); END IF; CREATE INDEX ON items (id);",
            ),
            BLOCKS,
        ),
        (
            "DO $$ DECLARE c CURSOR FOR SELECT * FROM orders; BEGIN FOR r IN c LOOP DELETE FROM orders WHERE CURRENT OF c; END LOOP; END $$",
            "safe",
        ),
        (
            "CREATE FUNCTION f(s text) RETURNS void LANGUAGE plpgsql AS $$ BEGIN IF s = '' THEN s := 'SELECT 1'; END IF; EXECUTE s; END $$; SELECT f('')",
            BUILT_LATER,
        ),
        (
            &block("EXECUTE 'CREATE INDEX ON orders ' || '(qty)';"),
            BLOCKS,
        ),
        (
            "DO $$ DECLARE s text := 'SELECT 1'; BEGIN IF true THEN s := 'CREATE INDEX ON orders (qty)'; END IF; EXECUTE s; END $$",
            BLOCKS,
        ),
        (
            "DO $$ DECLARE s text := 'SELECT 1'; BEGIN SELECT note INTO s FROM orders; EXECUTE s; END $$",
            BUILT_LATER,
        ),
        (
            &block("EXECUTE format('CREATE INDEX ON %I (qty)', 'orders');"),
            BUILT_LATER,
        ),
        (
            &block("CREATE INDEX CONCURRENTLY ON orders (qty);"),
            "refused_by_server",
        ),
        (
            "CREATE FUNCTION once() RETURNS void LANGUAGE plpgsql AS 'BEGIN CREATE INDEX ON orders (qty); END'",
            "safe",
        ),
        (
            "CREATE FUNCTION once() RETURNS void LANGUAGE plpgsql AS 'BEGIN CREATE INDEX ON orders (qty); END'; SELECT once()",
            BLOCKS,
        ),
        (
            "CREATE PROCEDURE again() AS $$ BEGIN CALL again(); END $$ LANGUAGE plpgsql; CALL again()",
            "safe",
        ),
        (
            "CALL elsewhere()",
            "no verdict: cannot see what the procedure",
        ),
    ];
    assert_outcomes(server, &cases).await;

    let (set, alter) = (
        "SET LOCAL lock_timeout = '1s';",
        "ALTER TABLE orders ADD c INT;",
    );
    for (sql, is_safe) in [
        (block(&format!("{set} {alter}")), true),
        (block(&format!("{alter} {set}")), false),
        (block(&format!("IF n > 0 THEN {set} {alter} END IF;")), true),
        (
            block(&format!("IF n > 0 THEN {set} END IF; {alter}")),
            false,
        ),
        (format!("{}; {alter}", block(set)), false),
    ] {
        assert_eq!(verdict(server, &sql, &[]).await["safe"], is_safe, "{sql}");
    }
}

drill!(
    each_text_that_can_be_prepared_is_taken_to_run,
    [mysql_8_4, mariadb]
);
async fn each_text_that_can_be_prepared_is_taken_to_run(server: &Server) {
    create_shop(server).await;
    let prepared = |value: &str| {
        format!("SET @change = {value}; PREPARE s FROM @change; EXECUTE s; DEALLOCATE PREPARE s")
    };
    let unless_done = |text: &str| {
        prepared(&format!(
            "(SELECT IF((SELECT count(*) FROM information_schema.columns WHERE table_schema = database() AND column_name = 'c') > 0, 'SELECT 1', {text}))"
        ))
    };
    let procedure = |body: &str| {
        format!(
            "DELIMITER //\nCREATE PROCEDURE migrate() COMMENT 'once' BEGIN\nDECLARE n INT DEFAULT 0; DECLARE CONTINUE HANDLER FOR SQLSTATE '42S21', NOT FOUND BEGIN END;\n{body}\nEND//\nDELIMITER ;\nCALL migrate(); DROP PROCEDURE migrate"
        )
    };
    let copy = "'ALTER TABLE orders MODIFY qty BIGINT;'";
    let cases = [
        (&*unless_done("'ALTER TABLE orders ADD c INT'"), "safe"),
        (
            &unless_done(r#""ALTER TABLE orders ADD c CHAR(1) DEFAULT ''""#),
            "safe",
        ),
        (
            &unless_done(r"'ALTER TABLE orders ADD c CHAR(2) DEFAULT ''a\';'"),
            "safe",
        ),
        (&unless_done(copy), BLOCKS),
        (
            &prepared(&format!("CASE WHEN @a THEN 'DO 0' ELSE {copy} END")),
            BLOCKS,
        ),
        (
            &format!(
                "SET @t = 'orders'; {}",
                prepared("CONCAT('ALTER TABLE ', @t, ' MODIFY qty BIGINT')")
            ),
            BLOCKS,
        ),
        (
            &prepared("CONCAT('ALTER TABLE ', database(), '.orders ADD c INT')"),
            BUILT_LATER,
        ),
        (
            "SET @s = 'SELECT 1'; SELECT note INTO @s FROM orders; PREPARE s FROM @s",
            BUILT_LATER,
        ),
        (
            "SET @s = 'SELECT 1'; SELECT @s := note FROM orders; PREPARE s FROM @s",
            BUILT_LATER,
        ),
        (&format!("PREPARE s FROM {copy}; EXECUTE s"), BLOCKS),
        (
            &format!(
                "SELECT IF(count(*) > 0, 'DO 0', {copy}) INTO @s FROM orders; PREPARE s FROM @s; EXECUTE s"
            ),
            BLOCKS,
        ),
        (
            &unless_done("'ALTER TABLE orders MODIFY long_gone BIGINT'"),
            "safe",
        ),
        (
            &format!(
                "{}; ALTER TABLE orders MODIFY qty BIGINT",
                unless_done("'ALTER TABLE orders ADD qty BIGINT'")
            ),
            BLOCKS,
        ),
        ("EXECUTE s", "no verdict: does not prepare"),
        (
            &prepared(&format!("IF(@a, 'ALTER TABLE orders DROP qty', {copy})")),
            BLOCKS,
        ),
        (
            &format!(
                "SET @s = {copy}; SELECT 'DO 0' INTO @s FROM orders WHERE id = 2; PREPARE s FROM @s; EXECUTE s"
            ),
            BLOCKS,
        ),
        (
            &format!(
                "SET @s = {copy}; SELECT IF(count(*), 'DO 0', 'DO 1') INTO @s FROM orders; PREPARE s FROM @s; EXECUTE s"
            ),
            "safe",
        ),
        (
            &procedure(&format!(
                "IF n THEN PREPARE s FROM {copy}; ELSE PREPARE s FROM 'DO 0'; END IF; EXECUTE s;"
            )),
            BLOCKS,
        ),
        (
            &procedure(&format!(
                "DECLARE s TEXT DEFAULT 'DO 0'; SET s = {copy}; EXECUTE IMMEDIATE s;"
            )),
            BLOCKS,
        ),
        (
            &procedure(
                "SELECT count(*) INTO n FROM orders; IF n > 0 THEN ALTER TABLE orders ADD c INT; END IF;",
            ),
            "safe",
        ),
        (
            &procedure(
                "IF n > 0 THEN SET n = 1; ELSEIF n < 0 THEN ALTER TABLE orders MODIFY qty BIGINT; END IF;",
            ),
            BLOCKS,
        ),
        (
            &procedure(
                "TRUNCATE items; fill: REPEAT UPDATE orders SET qty = 0 LIMIT 9; UNTIL ROW_COUNT() = 0 END REPEAT fill;",
            ),
            "safe",
        ),
        (
            &procedure(&format!(
                "SET @s = {copy}; IF n THEN SET @s = 'SELECT 1'; END IF; PREPARE s FROM @s; EXECUTE s;"
            )),
            BLOCKS,
        ),
    ];
    assert_outcomes(server, &cases).await;
}
