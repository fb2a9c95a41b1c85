//! What a deploy pipeline needs: folders, waivers, small tables, and a lasting time-out.

use super::*;

const BLOCKS: &str = "blocks_writes";

async fn run_on(server: &Server, folder: &Folder, arguments: &[&str]) -> Outcome {
    let mut command = dbtriage();
    command
        .current_dir(folder.path())
        .args(["preflight", &server.url(), "--database", "shop"]);
    outcome_of(command.args(arguments)).await
}

fn retype(server: &Server, table: &str) -> String {
    let change = server.pick("ALTER code TYPE BIGINT", "MODIFY code BIGINT");
    format!("ALTER TABLE {table} {change};")
}

drill!(later_files_see_what_earlier_ones_leave, both_engines);
async fn later_files_see_what_earlier_ones_leave(server: &Server) {
    create_shop(server).await;
    let folder = Folder::new("preflight");
    let timeout = short_timeout(server);
    folder.write("V1__empty.sql", "");
    folder.write(
        "V2__make.sql",
        format!("{timeout} CREATE TABLE fresh (code INT); ALTER TABLE regions RENAME TO areas;"),
    );
    folder.write(
        "V10__change.sql",
        format!("{}\n{}", retype(server, "fresh"), retype(server, "areas")),
    );
    folder.write("U10__undo.sql", "not SQL");

    let verdict = run_on(server, &folder, &[".", "--json"]).await.json();
    // The time-out of one file is not trusted to last into the next.
    assert_eq!(broken(&verdict), [BLOCKS, "no_lock_timeout"]);
    assert_eq!(
        (text(last(&verdict), "file"), &last(&verdict)["line"]),
        ("./V10__change.sql", &2.into())
    );
    let shown = run_on(server, &folder, &["V2__make.sql", "V10__change.sql"]).await;
    assert!(
        shown.stdout.contains("blocks_writes (V10__change.sql:2)"),
        "{shown:#?}"
    );
    let swapped = run_on(server, &folder, &["V10__change.sql", "V2__make.sql"]).await;
    assert!(
        swapped.code == Some(2)
            && swapped
                .stderr
                .contains("V10__change.sql: line 1: there is no"),
        "{swapped:#?}"
    );
    assert_eq!(
        run_on(server, &folder, &["V1__empty.sql"]).await.code,
        Some(0)
    );
    let nothing = run_on(server, &Folder::new("empty"), &["."]).await;
    assert!(
        nothing.code == Some(2) && nothing.stderr.contains("no .sql file"),
        "{nothing:#?}"
    );

    if server.kind().is_postgres() {
        let add =
            format!("{timeout} ALTER TABLE orders ADD CONSTRAINT c CHECK (qty > 0) NOT VALID;");
        let validate = "ALTER TABLE orders VALIDATE CONSTRAINT c;";
        folder.write("both", format!("{add} {validate}"));
        folder.write("add", &add);
        folder.write("validate", validate);
        for (files, status) in [
            (&["add", "validate"][..], 0),
            (&["both"], 1),
            (&["V1__empty.sql", "both"], 1),
        ] {
            let outcome = run_on(
                server,
                &folder,
                &[files, &["--single-transaction"]].concat(),
            )
            .await;
            assert_eq!(outcome.code, Some(status), "{outcome:#?}");
        }
    }
}

drill!(a_comment_waives_a_rule_for_one_statement, both_engines);
async fn a_comment_waives_a_rule_for_one_statement(server: &Server) {
    create_shop(server).await;
    let (change, waiver) = (
        retype(server, "regions"),
        "-- dbtriage: allow blocks_writes",
    );
    let other = server.pick(
        "CREATE INDEX ON orders (qty);",
        "ALTER TABLE orders MODIFY qty BIGINT;",
    );
    let client_command = server.pick("\\i other.sql", "SOURCE other.sql");
    let unknown = "-- dbtriage: allow no_verdict";
    let cases = [
        (
            &*format!("{waiver} (it has nine rows)\r\n-- More words.\r\n{change}"),
            "safe",
        ),
        (&format!("{change} {waiver}"), "safe"),
        (
            &format!("SELECT 1; /* DBTRIAGE: ALLOW no_verdict, blocks_writes */ {change}"),
            "safe",
        ),
        (&format!("{waiver}\n{change}\n{other}"), BLOCKS),
        (&format!("{change} {waiver}\n{other}"), BLOCKS),
        (&format!("SELECT '{waiver}';\n{change}"), BLOCKS),
        (&format!("{unknown}\n{change}"), BLOCKS),
        (&format!("{unknown}\nCALL backfill();"), "safe"),
        (
            &format!("{unknown}\nALTER TABLE orders SHUFFLE;\n{change}"),
            BLOCKS,
        ),
        (&format!("{unknown}\n{client_command}\n{change}"), BLOCKS),
        (
            &format!("{unknown}\nCALL a();\nCALL b();"),
            "no verdict: line 3",
        ),
        (&format!("{waiver}\nCALL a();"), "no verdict: line 2"),
        (
            &format!("-- dbtriage: allow block_writes\n{change}"),
            "no verdict: `block_writes`",
        ),
        (
            &format!("{change}\n{waiver}"),
            "no verdict: no statement follows",
        ),
    ];
    assert_outcomes(server, &cases).await;

    let sql = format!("{}\n{waiver}\n{change}", short_timeout(server));
    let shown = preflight_at(&server.url(), &sql, &[]).await.stdout;
    assert!(
        shown.contains("blocks_writes (waived by its comment)")
            && shown.contains("1 waived violation"),
        "{shown}"
    );
    assert_eq!(
        last(&verdict(server, &sql, &[]).await)["violations"][0]["allowed_by"],
        "comment"
    );
    assert_eq!(
        preflight_at(&server.url(), "CALL a()", &["--allow", "no_verdict"])
            .await
            .code,
        Some(2)
    );
}

drill!(
    blocking_work_passes_only_on_a_table_measured_to_be_small,
    both_engines
);
async fn blocking_work_passes_only_on_a_table_measured_to_be_small(server: &Server) {
    create_shop(server).await;
    let rows = server.pick(
        "SELECT n, repeat('x', 999) FROM generate_series(1, 1000) AS n",
        "WITH RECURSIVE s (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < 1000) SELECT n, repeat('x', 999) FROM s",
    );
    server
        .run(&format!(
            "CREATE TABLE big (code INT, filler VARCHAR(999)); INSERT INTO big {rows}"
        ))
        .await;
    let is_safe = async |sql: &str| {
        let flags = [
            "--allow",
            "no_lock_timeout",
            "--small-table",
            "500kB",
            "--max-transaction-age",
            "1h",
        ];
        verdict(server, sql, &flags).await["safe"] == true
    };
    let change = retype(server, "regions");
    assert_outcomes(server, &[(&change, BLOCKS)]).await;
    assert!(is_safe(&change).await);
    assert!(!is_safe(&retype(server, "big")).await);
    assert!(
        !is_safe(&format!(
            "INSERT INTO regions SELECT code + 1, code FROM big; {change}"
        ))
        .await
    );

    if server.kind().is_postgres() {
        server
            .run("CREATE MATERIALIZED VIEW total AS SELECT count(*) FROM big; ANALYZE regions")
            .await;
        assert!(!is_safe("REFRESH MATERIALIZED VIEW total").await);
        // Its size cannot be read now, and the recorded one may be stale.
        let mut holder = server.session("holder").await;
        holder.run("BEGIN; LOCK regions").await;
        assert!(!is_safe(&change).await);
    } else {
        server
            .run("CREATE TABLE shared (code INT) TABLESPACE innodb_system")
            .await;
        assert!(!is_safe(&retype(server, "shared")).await);
    }
}

drill!(
    the_lasting_time_out_that_is_advised_settles_the_rule,
    both_engines
);
async fn the_lasting_time_out_that_is_advised_settles_the_rule(server: &Server) {
    create_shop(server).await;
    server.create_user("deploy").await;
    let sql = "ALTER TABLE orders ADD c INT";
    let role = server.pick(&["--role", "deploy"][..], &[]);
    let first = verdict(server, sql, role).await;
    assert_eq!(broken(&first), ["no_lock_timeout"]);
    let advice = each(last(&first), "advice")
        .next_back()
        .unwrap()
        .as_str()
        .unwrap();
    if !server.kind().is_postgres() {
        let flags = Vec::from_iter(advice[advice.find("--lock-timeout").unwrap()..].split(' '));
        return assert_eq!(verdict(server, sql, &flags).await["safe"], true);
    }
    server
        .run(&advice[advice.find("ALTER ROLE").unwrap()..advice.find(';').unwrap()])
        .await;
    assert_eq!(verdict(server, sql, role).await["safe"], true);
    assert_eq!(
        server
            .session_as("deploy", "migration")
            .await
            .value("SHOW lock_timeout")
            .await,
        "2s"
    );

    let index = "CREATE INDEX CONCURRENTLY ON orders (qty)";
    let advice = last(&verdict(server, index, role).await)["advice"].to_string();
    assert!(advice.contains("SET lock_timeout = 0"), "{advice}");
    let lifted = verdict(server, &format!("SET lock_timeout = 0; {index}"), role).await;
    assert!(
        lifted["safe"] == true && each(last(&lifted), "advice").len() == 0,
        "{lifted:#}"
    );
}
