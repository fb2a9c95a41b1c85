//! Whole files in the styles of migration tools. A statement that breaks a rule says so in a comment on its line.

use super::*;

const POSTGRES: [&str; 4] = [
    include_str!("../../fixtures/migrations/postgres/django.sql"),
    include_str!("../../fixtures/migrations/postgres/flyway.sql"),
    include_str!("../../fixtures/migrations/postgres/prisma.sql"),
    include_str!("../../fixtures/migrations/postgres/rails.sql"),
];

const MYSQL: [&str; 4] = [
    include_str!("../../fixtures/migrations/mysql/dump.sql"),
    include_str!("../../fixtures/migrations/mysql/liquibase.sql"),
    include_str!("../../fixtures/migrations/mysql/prisma.sql"),
    include_str!("../../fixtures/migrations/mysql/rails.sql"),
];

drill!(finds_what_each_tools_file_breaks, all);
async fn finds_what_each_tools_file_breaks(server: &Server) {
    create_shop(server).await;
    for file in server.pick(&POSTGRES[..], &MYSQL) {
        let marked = (1..)
            .zip(file.lines())
            .filter_map(|(number, line)| Some((number, line.split_once("-- breaks ")?.1)));
        let verdict = verdict(
            server,
            &format!("\u{feff}{}", file.replace('\n', "\r\n")),
            &[],
        )
        .await;
        let found = each(&verdict, "statements").flat_map(|statement| {
            each(statement, "violations")
                .map(|violation| (statement["line"].as_u64().unwrap(), text(violation, "rule")))
        });
        assert_eq!(Vec::from_iter(found), Vec::from_iter(marked), "{verdict:#}");
    }
}

drill!(finds_quoted_and_qualified_names, both_engines);
async fn finds_quoted_and_qualified_names(server: &Server) {
    let quoted = server.pick(r#""Order-Lines 'x'""#, "`Order-Lines 'x'`");
    server.run("CREATE SCHEMA other").await;
    server
        .run(&format!(
            "CREATE TABLE {quoted} (id INT); CREATE TABLE other.{quoted} (id INT)"
        ))
        .await;
    let mut holder = server.session("checkout").await;
    holder
        .run(&format!("BEGIN; SELECT * FROM other.{quoted}"))
        .await;

    let switch = server.pick("SET search_path TO other, public", "USE other");
    let sql = format!(
        "alter table {quoted} add a int; alter table other.{quoted} add b int; {switch}; alter table {quoted} add c int"
    );
    let verdict = verdict(server, &sql, &[]).await;
    assert_eq!(
        Vec::from_iter(each(&verdict, "statements").map(|statement| &statement["holder_count"])),
        [0, 1, 0, 1]
    );
}

drill!(understands_a_real_dump, postgres);
async fn understands_a_real_dump(server: &Server) {
    create_shop(server).await;
    server.run(super::postgres_forms::MORE_TABLES).await;
    server.run(POSTGRES[0]).await;
    server.run(POSTGRES[1]).await;
    server.run("CREATE INDEX ON events (size); ALTER TABLE events ADD UNIQUE (day); CREATE TABLE counted (id SERIAL)").await;
    let dump = outcome_of(server.dump().arg("shop")).await;
    assert_eq!(dump.code, Some(0), "{dump:#?}");

    server
        .run("DROP SCHEMA public, audit CASCADE; CREATE SCHEMA public")
        .await;
    let verdict = verdict(server, &dump.stdout, &[]).await;
    assert_eq!(broken(&verdict), [""; 0], "{verdict:#}");
    assert!(each(&verdict, "statements").len() > 80, "{}", dump.stdout);
}
