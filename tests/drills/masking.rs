//! Literals and comments stay out of everything that dbtriage says, unless the user opts out.

use crate::harness::*;

const STATEMENT: &str = "UPDATE orders SET note = 'card-secret', total = 987654321 /* comment-secret */ WHERE id = 1 /*controller='carts'*/";
const SECRETS: [&str; 3] = ["card-secret", "987654321", "comment-secret"];

/// The holder's statement as reported, and all else that the daemon and `status` say of the incident.
async fn report(config: Config) -> (serde_json::Value, String) {
    let daemon = Daemon::start(&config).await;
    let finding = daemon.finding("metadata_lock_queue").await;
    let mut said = config.run(&["status"]).await.text() + &daemon.log();
    for path in [
        "/metrics",
        "/api/v1/findings",
        &format!("/api/v1/targets/{TARGET}/locks"),
    ] {
        said += &daemon.get(path).await.ok();
    }
    (finding["culprits"][0]["statement"].clone(), said)
}

drill!(statement_text_follows_the_setting, both_engines);
async fn statement_text_follows_the_setting(server: &Server) {
    server.create_orders().await;
    let mut holder = server.session("checkout").await;
    holder.run("BEGIN").await;
    holder.run(STATEMENT).await;
    let mut migration = server.session("migration").await;
    migration
        .start_blocked("ALTER TABLE orders ADD coupon VARCHAR(20) DEFAULT 'card-secret'")
        .await;

    let (statement, said) = report(Config::watching(server)).await;
    let statement = statement.as_str().unwrap();
    assert!(
        statement.starts_with("UPDATE orders SET note") && statement.contains("carts"),
        "{statement}"
    );
    assert!(
        !SECRETS.iter().any(|secret| said.contains(secret)),
        "{said}"
    );

    let (statement, _) = report(Config::watching(server).set("statement_text", "full")).await;
    assert_eq!(statement, STATEMENT);

    let (statement, said) = report(Config::watching(server).set("statement_text", "none")).await;
    assert!(statement.is_null());
    assert!(
        !said.contains("SET note") && !said.contains("coupon"),
        "{said}"
    );
}

drill!(a_literal_that_the_server_cut_short_is_masked, both_engines);
async fn a_literal_that_the_server_cut_short_is_masked(server: &Server) {
    server.create_orders().await;
    let mut holder = server.session("checkout").await;
    holder.run("BEGIN").await;
    holder
        .run(&format!(
            "SELECT id FROM orders WHERE note = '{}'",
            "café-secret ".repeat(1000)
        ))
        .await;
    let mut migration = server.session("migration").await;
    migration
        .start_blocked("ALTER TABLE orders ADD coupon INT")
        .await;

    let (statement, said) = report(Config::watching(server)).await;
    assert!(
        statement
            .as_str()
            .unwrap()
            .starts_with("SELECT id FROM orders"),
        "{statement}"
    );
    assert!(!said.contains("-secret"), "{said}");
}

const MARKER: &str = "zqmarker";
const NUMBER: &str = "7351924680";

drill!(nothing_that_a_client_writes_is_shown, both_engines);
async fn nothing_that_a_client_writes_is_shown(server: &Server) {
    crate::statements::create_events(server).await;
    server.create_orders().await;
    let config = Config::watching(server)
        .set("explain", true)
        .threshold("idle_in_transaction", "500ms");
    let daemon = Daemon::start_with(&config, &["--log.level=debug"]).await;
    let lock = |key| {
        server.pick(
            format!("SELECT pg_advisory_lock({NUMBER}{key})"),
            format!("SELECT GET_LOCK('{MARKER}{key}', 600)"),
        )
    };
    let last_statements = [
        format!(
            "SELECT id FROM orders WHERE note = '{MARKER}' AND total <> {NUMBER} /* {MARKER} */ -- {MARKER}"
        ),
        format!("SELECT id FROM orders WHERE note = \"{MARKER}\" OR note = {MARKER}"),
        format!("ALTER ROLE app PASSWORD \"{MARKER}\""),
        format!("ALTER USER app PASWORD {MARKER}"),
        format!("ALTER USER app IDENTIFIED BY `{MARKER}`"),
        format!("SET app.tenant = {MARKER}"),
        MARKER.to_owned(),
    ];
    let mut sessions = Vec::new();
    for (key, last) in last_statements.iter().enumerate() {
        let mut holder = server.session("holder").await;
        holder
            .run(&format!("{}; BEGIN; SELECT id FROM orders", lock(key)))
            .await;
        // Most of them fail, as they are meant to.
        let _ = holder.try_run(last).await;
        for _ in 0..2 {
            let mut waiter = server.session("waiter").await;
            waiter.start_blocked(&lock(key)).await;
            sessions.push(waiter);
        }
        sessions.push(holder);
    }

    let queues = eventually("a queue of two for each name", async || {
        let queues = daemon.findings_of("advisory_lock_queue").await;
        let is_whole = |queue: &serde_json::Value| {
            queue["evidence"]["waiters"] == 2 && queue["culprits"][0]["statement"].is_string()
        };
        ensure(
            queues.len() == last_statements.len() && queues.iter().all(is_whole),
            &queues,
        )
        .map(|()| queues)
    })
    .await;
    let incidents = eventually("their incidents", async || {
        let list = daemon.json("/api/v1/incidents").await["incidents"]
            .as_array()
            .unwrap()
            .clone();
        ensure(list.len() >= queues.len(), &list).map(|()| list)
    })
    .await;
    let mut said = config.run(&["status"]).await.text();
    assert!(
        said.contains(queues[0]["object"].as_str().unwrap()),
        "{said}"
    );
    let mut paths = [
        "/",
        "/metrics",
        "/incidents",
        "/targets/db",
        "/api/v1/findings",
        "/api/v1/targets/db/locks",
        "/api/v1/targets/db/statements",
        "/api/v1/targets/db/activity",
        "/targets/db/activity",
    ]
    .map(String::from)
    .to_vec();
    for incident in incidents {
        let id = incident["id"].to_string().replace('"', "");
        paths.extend([
            format!("/incidents/{id}"),
            format!("/api/v1/incidents/{id}"),
        ]);
    }
    for path in paths {
        said += &daemon.get(&path).await.ok();
    }
    said += &daemon.log();
    for file in std::fs::read_dir(daemon.folder.join("state")).unwrap() {
        said += &String::from_utf8_lossy(&std::fs::read(file.unwrap().path()).unwrap());
    }
    let leaks: Vec<_> = said
        .split(['\n', ','])
        .filter(|part| part.contains(MARKER) || part.contains(NUMBER))
        .collect();
    assert!(leaks.is_empty(), "{leaks:#?}");
}
