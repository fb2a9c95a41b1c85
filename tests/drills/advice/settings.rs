//! Limits and settings lock no one out.

use super::*;

const NET: &str = "missing_safety_net";

drill_by_kind!(
    a_limit_leaves_room_and_spares_who_is_not_ours_to_limit,
    [postgres_18, mysql_8_4, mariadb]
);
async fn a_limit_leaves_room_and_spares_who_is_not_ours_to_limit(kind: Kind) {
    let small = Server::builder(kind).setting("max_connections=50");
    let pair = Pair::of(small, Replica::builder()).await;
    let server = &pair.primary;
    for user in ["clerk", "rdsproxyadmin", "rdsrepladmin"] {
        server.create_user(user).await;
    }
    if !kind.is_postgres() {
        server
            .run("CREATE ROLE readers; CREATE USER retired ACCOUNT LOCK")
            .await;
    }
    let _provider = server.session_as("rdsproxyadmin", "").await;
    let mut hoard = Vec::new();
    for _ in 0..38 {
        hoard.push(server.session_as("clerk", "hoarder").await);
    }
    pair.until_caught_up().await;
    let daemon = Daemon::start(&pair.config()).await;
    let is_it = |one: &Value| one["cause"] == "role_limit" && one["target"] == PRIMARY;
    let net = daemon.finding_where(NET, is_it).await;
    for spared in ["rds", "readers", "retired"] {
        assert!(!net.to_string().contains(spared), "{net:#}");
    }
    for finding in daemon
        .findings()
        .await
        .iter()
        .filter(|one| one["target"] == REPLICA)
    {
        assert!(
            actions(finding, ActionKind::LimitConnections).is_empty(),
            "{finding:#}"
        );
    }

    let limits = actions(&net, ActionKind::LimitConnections);
    let limit = limits
        .iter()
        .find(|one| text(&one["sql"]).contains("clerk"))
        .expect("a limit for clerk");
    assert_says(&limit["risk"], "Logins beyond 42");
    // MySQL counts only the logins that come after a limit.
    server
        .end_where(|id| hoard.iter().any(|one| one.id() == id))
        .await;
    let mut admin = server.admin().await;
    admin.run(text(&limit["sql"])).await;
    hoard.clear();
    for _ in 0..42 {
        hoard.push(server.session_as("clerk", "hoarder").await);
    }
    let login = Login {
        user: "clerk".into(),
        ..server.login("hoarder")
    };
    let refusal = login.try_connect().await.err().expect("a refusal");
    assert!(refusal.message.contains("clerk"), "{refusal:?}");
    server
        .end_where(|id| hoard.iter().any(|one| one.id() == id))
        .await;
    pair.until_caught_up().await;
}

drill!(a_pool_without_a_limit_gets_none_for_its_role, postgres_18);
async fn a_pool_without_a_limit_gets_none_for_its_role(server: &Server) {
    let pooler =
        PgBouncer::start_1_24(server, &["default_pool_size = 0", "max_client_conn = 400"]).await;
    let daemon = Daemon::start(&pooler.config(server)).await;
    let finding = daemon.finding("connection_budget_exceeded").await;
    let pool = &finding["evidence"]["pools"][0];
    assert_eq!(
        (&pool["unlimited"], &pool["demand"]),
        (&true.into(), &400.into())
    );
    assert_eq!(aims(&finding), []);
}

drill!(a_full_pooler_admits_more_clients, postgres_18);
async fn a_full_pooler_admits_more_clients(server: &Server) {
    let pooler = PgBouncer::start(server, &["max_client_conn = 10"]).await;
    let daemon = Daemon::start(&Config::quick().target(POOLER, &pooler.url())).await;
    let mut clients = Vec::new();
    for _ in 0..7 {
        clients.push(pooler.session("web").await);
    }
    let finding = daemon.finding("connections_exhausted").await;
    pooler
        .console(offered(&finding, ActionKind::SetPooler).to_owned().leak())
        .await;
    for _ in 0..7 {
        clients.push(pooler.session("web").await);
    }
    daemon.until_metric("connections_limit", &[], 20.0).await;
}

drill!(
    victims_of_an_idle_holder_are_no_oversized_pool,
    both_engines
);
async fn victims_of_an_idle_holder_are_no_oversized_pool(server: &Server) {
    server.create_orders().await;
    let daemon = Daemon::start(&Config::watching(server).set("window", "5s")).await;
    let mut holder = server.session("checkout").await;
    let mut victims = Vec::new();
    for _ in 0..12 {
        victims.push(server.session("storefront").await);
    }
    // No round is as long as half of the window, and together they outlast it.
    for _ in 0..5 {
        holder
            .run("BEGIN; UPDATE orders SET total = 1 WHERE id = 1")
            .await;
        victims
            .iter_mut()
            .for_each(|one| one.start("UPDATE orders SET total = 2 WHERE id = 1"));
        daemon.stays_quiet(&["pool_oversized"], 7).await;
        holder.run("COMMIT").await;
        for victim in &mut victims {
            victim.finish().await.unwrap();
        }
    }
}
