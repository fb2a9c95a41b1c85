//! A stock PgBouncer: as a target, as the way to the server, and joined to the server's backends.

use serde_json::Value;

use crate::harness::*;

const QUEUE: &str = "pooler_queue";
const STATE: &str = "pooled_session_state";
const SHOP: [(&str, &str); 2] = [("database", "shop"), ("user", APP_USER)];

drill!(
    a_queue_names_the_transaction_that_holds_the_server_connection,
    postgres
);
async fn a_queue_names_the_transaction_that_holds_the_server_connection(server: &Server) {
    server.create_orders().await;
    names_the_holder(
        server,
        PgBouncer::start(server, &["default_pool_size = 1"]).await,
    )
    .await;
}

drill!(so_does_a_queue_in_pgbouncer_1_24, postgres_18);
async fn so_does_a_queue_in_pgbouncer_1_24(server: &Server) {
    server.create_orders().await;
    names_the_holder(
        server,
        PgBouncer::start_1_24(server, &["default_pool_size = 1"]).await,
    )
    .await;
}

async fn names_the_holder(server: &Server, pooler: PgBouncer) {
    let config = pooler.config(server);
    let daemon = Daemon::start(&config).await;
    let mut waiter = pooler.session("storefront").await;
    let mut holder = pooler.session("checkout").await;
    holder.run("BEGIN").await;
    holder.run("UPDATE orders SET total = 1 WHERE id = 1").await;
    let metrics = daemon
        .until_metric("pooler_servers", &[("state", "active")], 1.0)
        .await;
    assert_eq!(metrics.value("pooler_clients_waiting", &SHOP), Some(0.0));
    assert_eq!(metrics.value("up", &[("engine", "pgbouncer")]), Some(1.0));
    assert_eq!(
        metrics.value("connections_limit", &[("target", POOLER)]),
        Some(100.0)
    );
    assert!(
        metrics
            .matching("pooler_clients_waiting", &[("database", "pgbouncer")])
            .is_empty()
    );
    daemon.stays_quiet(&[QUEUE], 2).await;

    waiter.start("SELECT 1");
    let is_complete = |finding: &Value| {
        let culprit = &finding["culprits"][0];
        culprit["statement"].is_string() && culprit["via"]["client_port"].is_u64()
    };
    let finding = daemon.finding_where(QUEUE, is_complete).await;
    assert_eq!(
        (&finding["target"], culprit_ids(&finding)),
        (&POOLER.into(), vec![holder.id()])
    );
    let culprit = &finding["culprits"][0];
    assert_eq!(
        (&culprit["target"], &culprit["application"]),
        (&TARGET.into(), &"checkout".into())
    );
    assert_eq!(culprit["state"], "idle_in_transaction");
    assert!(
        culprit["statement"]
            .as_str()
            .unwrap()
            .starts_with("UPDATE orders")
    );
    let metrics = daemon.metrics().await;
    assert_eq!(metrics.value("pooler_clients_waiting", &SHOP), Some(1.0));
    assert!(metrics.value("pooler_wait_max_seconds", &SHOP) >= Some(0.5));

    let once = config.run(&["status", "--json"]).await.json();
    assert_eq!(culprit_ids(&once["findings"][0]), [holder.id()], "{once:#}");

    let action = &finding["actions"][0];
    assert_eq!(action["target"], TARGET);
    server.run(action["sql"].as_str().unwrap()).await;
    waiter.finish().await.unwrap();
    daemon.until_closed(QUEUE).await;
}

drill!(a_queue_behind_a_lock_names_the_locks_holder, postgres_18);
async fn a_queue_behind_a_lock_names_the_locks_holder(server: &Server) {
    server.create_orders().await;
    let pooler = PgBouncer::start(server, &["default_pool_size = 1"]).await;
    let daemon = Daemon::start(&pooler.config(server)).await;
    let (mut stuck, mut queued) = (
        pooler.session("checkout").await,
        pooler.session("storefront").await,
    );
    let mut direct = server.session("psql").await;
    direct.run("BEGIN; UPDATE orders SET total = 1").await;
    stuck.start("UPDATE orders SET total = 2");
    server.until_waiting([&stuck]).await;
    queued.start("SELECT 1");
    let expected = [direct.id(), stuck.id()];
    daemon
        .finding_where(QUEUE, |finding| culprit_ids(finding) == expected)
        .await;
}

drill!(
    a_culprit_on_the_server_is_shown_with_its_real_client,
    postgres_18
);
async fn a_culprit_on_the_server_is_shown_with_its_real_client(server: &Server) {
    server.create_orders().await;
    let pooler = PgBouncer::start(server, &[]).await;
    let daemon = Daemon::start(&pooler.config(server)).await;
    let _other = pooler.session("storefront").await;
    let mut holder = pooler.session("checkout").await;
    holder.run("BEGIN; UPDATE orders SET total = 1").await;
    let pooler_port: u64 = holder
        .value("SELECT inet_client_port()")
        .await
        .parse()
        .unwrap();
    let mut waiter = server.session("refunds").await;
    waiter.start_blocked("UPDATE orders SET total = 2").await;

    let is_joined = |finding: &Value| finding["culprits"][0]["via"]["client_port"].is_u64();
    let finding = daemon.finding_where("row_lock_queue", is_joined).await;
    assert_eq!(culprit_ids(&finding), [holder.id()]);
    let via = &finding["culprits"][0]["via"];
    assert_eq!(via["pooler"], POOLER);
    assert_ne!(via["client_port"], pooler_port);
    let clients = pooler.console("SHOW CLIENTS").await;
    let has = |row: &Vec<String>, cell: &str| row.iter().any(|own| own == cell);
    assert!(
        clients
            .iter()
            .any(|row| has(row, "checkout") && has(row, &via["client_port"].to_string())),
        "{clients:?}"
    );
}

drill!(
    an_advisory_lock_is_astray_only_on_a_shared_backend,
    postgres
);
async fn an_advisory_lock_is_astray_only_on_a_shared_backend(server: &Server) {
    let pooler = PgBouncer::start(server, &[]).await;
    let by_session = PgBouncer::start(server, &["pool_mode = session"]).await;
    let config = pooler
        .config(server)
        .target("by-session", &by_session.url())
        .with("cluster", "shop");
    let mut direct = server.session("scheduler").await;
    direct.run("SELECT pg_advisory_lock(1)").await;
    let mut sole_owner = by_session.session("scheduler").await;
    sole_owner.run("SELECT pg_advisory_lock(2)").await;
    let mut careful = pooler.session("worker").await;
    careful.run("BEGIN; SELECT pg_advisory_xact_lock(3)").await;
    let daemon = Daemon::start(&config).await;
    daemon
        .until_metric("collector_up", &[("collector", "session_state")], 1.0)
        .await;
    daemon.stays_quiet(&[STATE], 2).await;

    let mut careless = pooler.session("cron").await;
    careless.run("SELECT pg_advisory_lock(-42)").await;
    let backend = careless.id().to_owned();
    careless.close().await;
    let finding = daemon.finding(STATE).await;
    assert_eq!(
        (&finding["cause"], &finding["level"]),
        (&"advisory_lock".into(), &"warning".into())
    );
    assert_eq!(culprit_ids(&finding), [backend]);
    let keys = finding["evidence"]["advisory_keys"].as_array().unwrap();
    assert!(
        matches!(&keys[..], [key] if key.as_str().unwrap().starts_with('?')),
        "{keys:?}"
    );
    let in_full = Daemon::start(&pooler.config(server).set("statement_text", "full")).await;
    assert_eq!(
        in_full.finding(STATE).await["evidence"]["advisory_keys"],
        serde_json::json!(["-42"])
    );
    server
        .run(finding["actions"][0]["sql"].as_str().unwrap())
        .await;
    daemon.until_closed(STATE).await;

    let mut tenant = pooler.session("tenant").await;
    tenant.run("SET search_path = tenant_7").await;
    let hint = daemon.finding(STATE).await;
    assert_eq!(
        (&hint["cause"], &hint["level"]),
        (&"set".into(), &"info".into())
    );
}

drill!(
    watching_through_transaction_mode_works_and_leaks_no_setting,
    postgres_18
);
async fn watching_through_transaction_mode_works_and_leaks_no_setting(server: &Server) {
    // Those of a transaction begin anew with each, whatever source they show.
    const SETTINGS: &str = "SELECT name, setting FROM pg_settings WHERE source = 'session' AND name !~ '^transaction_'
                            AND name NOT IN ('application_name', 'client_encoding', 'DateStyle', 'TimeZone')";
    server.create_orders().await;
    // With one backend, a client under the monitor's name gets the very one that the polls use.
    let pooler = PgBouncer::start(server, &["default_pool_size = 1"]).await;
    let daemon = Daemon::start(&Config::quick().target(TARGET, &pooler.server_url())).await;
    let scene = PileUp::stage(server, 2).await;
    assert_eq!(
        culprit_ids(&daemon.finding("metadata_lock_queue").await)[0],
        scene.holder.id()
    );
    daemon
        .until_metric("collector_up", &[("collector", "settings")], 1.0)
        .await;

    let login = Login {
        user: MONITOR_USER.into(),
        password: Some(MONITOR_PASSWORD.into()),
        ..pooler.login("neighbour")
    };
    let mut neighbour = login.connect().await;
    for _ in 0..3 {
        daemon.polls(1).await;
        assert_eq!(neighbour.rows(SETTINGS).await, Rows::new());
        assert_eq!(neighbour.value("SHOW client_encoding").await, "UTF8");
        assert_eq!(neighbour.value("SHOW transaction_read_only").await, "off");
    }
    assert_eq!(daemon.metrics().await.value("up", &[]), Some(1.0));
}

drill!(
    an_idle_session_timeout_that_undercuts_the_poolers,
    postgres_18
);
async fn an_idle_session_timeout_that_undercuts_the_poolers(server: &Server) {
    server
        .run("ALTER ROLE app IN DATABASE shop SET idle_session_timeout = '2min'")
        .await;
    let causes = async |settings| {
        let pooler = PgBouncer::start(server, settings).await;
        let _client = pooler.session("till").await;
        let json = pooler
            .config(server)
            .run(&["status", "--json"])
            .await
            .json();
        let findings = json["findings"].as_array().unwrap().iter();
        findings
            .filter(|finding| finding["cause"] == "idle_session_timeout")
            .count()
    };
    assert_eq!(causes(&[]).await, 1);
    assert_eq!(causes(&["server_idle_timeout = 60"]).await, 0);
}

drill!(
    a_user_outside_stats_users_and_a_pooler_that_stops,
    postgres_18
);
async fn a_user_outside_stats_users_and_a_pooler_that_stops(server: &Server) {
    let closed = PgBouncer::start(server, &["stats_users = someone_else"]).await;
    let outcome = run_dbtriage(&["check", &closed.url()]).await;
    assert_eq!(outcome.code, Some(2));
    assert!(
        outcome.stdout.contains("stats_users") && !outcome.text().contains(MONITOR_PASSWORD),
        "{outcome:#?}"
    );

    let pooler = PgBouncer::start(server, &[]).await;
    let daemon = Daemon::start(&pooler.config(server)).await;
    let _client = pooler.session("till").await;
    daemon
        .until_metric("pooler_clients_active", &SHOP, 1.0)
        .await;
    drop(pooler);
    let metrics = daemon.until_metric("up", &[("target", POOLER)], 0.0).await;
    assert!(metrics.matching("pooler_clients_active", &[]).is_empty());
}
