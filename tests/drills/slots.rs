//! Connection limits that are reached, and budgets that would reach them.

use serde_json::Value;

use crate::advice::{ActionKind, actions, offered};
use crate::harness::*;

const EXHAUSTED: &str = "connections_exhausted";
const OVER_BUDGET: &str = "connection_budget_exceeded";

/// 440 connections in all.
const POOLS: [(&str, u32, u32); 4] = [
    ("orders", 12, 20),
    ("billing", 8, 15),
    ("search", 6, 10),
    ("mail", 4, 5),
];

fn with_pools(config: Config) -> Config {
    POOLS
        .iter()
        .fold(config, |config, (application, instances, size)| {
            config
                .toml("[[target.pool]]")
                .with("application", *application)
                .with("instances", *instances)
                .with("size", *size)
        })
}

async fn connect_until_refused(login: &Login) -> Vec<Session> {
    let mut sessions = Vec::new();
    loop {
        match login.try_connect().await {
            Ok(session) => sessions.push(session),
            Err(error) => {
                assert!(
                    ["53300", "08P01", "1040", "1226"].contains(&&*error.code),
                    "{error:?}"
                );
                return sessions;
            }
        }
    }
}

fn login_as(server: &Server, user: &str, application: &str) -> Login {
    Login {
        user: user.into(),
        ..server.login(application)
    }
}

async fn until_critical(daemon: &Daemon, cause: &str) -> Value {
    let is_wanted = |finding: &Value| finding["cause"] == cause && finding["level"] == "critical";
    daemon.finding_where(EXHAUSTED, is_wanted).await
}

drill!(
    a_full_server_is_still_watched_and_its_holder_named,
    both_engines
);
async fn a_full_server_is_still_watched_and_its_holder_named(server: &Server) {
    server.create_user("clerk").await;
    let mut admin = server.admin().await;
    let _bystander = server.session("till").await;
    let daemon = Daemon::watch(server).await;
    daemon
        .until_metric("collector_up", &[("collector", "settings")], 1.0)
        .await;
    daemon.stays_quiet(&[EXHAUSTED], 2).await;

    // A slot may come free a moment later, as the second connection moves between databases.
    let login = login_as(server, "clerk", "hoarder");
    let mut hoard = Vec::new();
    let finding = eventually("a full server", async || {
        hoard.extend(connect_until_refused(&login).await);
        let mut findings = daemon.findings_of(EXHAUSTED).await;
        let full = findings
            .extract_if(.., |finding| finding["level"] == "critical")
            .next();
        full.ok_or(format!("{findings:#?}"))
    })
    .await;
    assert_eq!(finding["cause"], "server_limit");
    assert_eq!(finding["culprits"][0]["application"], "hoarder");
    assert!(
        hoard
            .iter()
            .any(|session| session.id() == culprit_ids(&finding)[0])
    );
    let holders = finding["evidence"]["applications"].as_array().unwrap();
    assert!(holders[1..].iter().any(|one| one["application"] == "till"));
    let metrics = daemon
        .until_metric(
            "role_connections_used",
            &[("user", "clerk")],
            hoard.len() as f64,
        )
        .await;
    assert_eq!(metrics.value("up", &[]), Some(1.0));

    // Any limit that left a slot for others would refuse this user's next login.
    assert!(
        actions(&finding, ActionKind::LimitConnections).is_empty(),
        "{finding:#}"
    );
    admin.run(offered(&finding, ActionKind::Terminate)).await;
    let left = hoard.len() as f64 - 1.0;
    daemon
        .until_metric("role_connections_used", &[("user", "clerk")], left)
        .await;
    hoard.truncate(20);
    daemon.until_closed(EXHAUSTED).await;
}

drill!(a_users_own_limit, all);
async fn a_users_own_limit(server: &Server) {
    server.create_user("clerk").await;
    // MariaDB does not tell which accounts are locked, so only a login shows that this one is not.
    let first = server.session_as("clerk", "till").await;
    let daemon = Daemon::watch(server).await;
    let names_clerk = |finding: &Value| {
        finding["cause"] == "role_limit" && finding["summary"].to_string().contains("clerk")
    };
    let net = daemon
        .finding_where("missing_safety_net", names_clerk)
        .await;
    assert_eq!(net["level"], "info");
    server.end(first.id()).await;

    server
        .run(server.pick(
            "ALTER ROLE clerk CONNECTION LIMIT 5",
            "ALTER USER clerk WITH MAX_USER_CONNECTIONS 5",
        ))
        .await;
    let login = login_as(server, "clerk", "till");
    let _few = [login.connect().await, login.connect().await];
    daemon
        .until_metric("role_connections_limit", &[("user", "clerk")], 5.0)
        .await;
    daemon.stays_quiet(&[EXHAUSTED], 1).await;
    assert!(
        !daemon
            .findings_of("missing_safety_net")
            .await
            .iter()
            .any(names_clerk)
    );

    let _rest = connect_until_refused(&login).await;
    let finding = until_critical(&daemon, "role_limit").await;
    assert_eq!(finding["object"], "clerk");
    assert_eq!(finding["culprits"][0]["application"], "till");
}

drill!(a_databases_limit, postgres_18);
async fn a_databases_limit(server: &Server) {
    server.create_user("clerk").await;
    server.run("ALTER DATABASE shop CONNECTION LIMIT 8").await;
    let url = server.url().replace("/shop", "/postgres");
    let daemon = Daemon::start(&Config::quick().target(TARGET, &url)).await;
    let (login, mut hoard) = (login_as(server, "clerk", "till"), Vec::new());
    eventually("every slot of the database", async || {
        hoard.extend(connect_until_refused(&login).await);
        ensure(hoard.len() == 8, hoard.len())
    })
    .await;
    assert_eq!(
        until_critical(&daemon, "database_limit").await["object"],
        "shop"
    );
    daemon
        .until_metric("database_connections_limit", &[("database", "shop")], 8.0)
        .await;
}

drill_by_kind!(pools_that_add_up_to_440_do_not_fit_in_200, both_engines);
async fn pools_that_add_up_to_440_do_not_fit_in_200(kind: Kind) {
    let server = Server::builder(kind)
        .setting("max_connections=200")
        .start()
        .await;
    for (user, ..) in POOLS {
        server.create_user(user).await;
    }
    let _one = server.session_as("orders", "").await;
    let config = with_pools(Config::watching(&server).with("reserve", 5));
    let daemon = Daemon::start(&config).await;
    let metrics = daemon
        .until_metric("collector_up", &[("collector", "role_limits")], 1.0)
        .await;
    assert_eq!(metrics.value("connection_budget", &[]), Some(445.0));
    assert_eq!(
        metrics.value("pool_connections_used", &[("application_name", "orders")]),
        Some(1.0)
    );

    let finding = daemon.finding(OVER_BUDGET).await;
    let (budget, usable) = (&finding["evidence"], kind.pick(197, 200));
    assert_eq!(
        (&finding["level"], &finding["cause"]),
        (&"warning".into(), &Value::Null)
    );
    assert_eq!(
        (&budget["demand"], &budget["usable"]),
        (&440.into(), &usable.into())
    );
    assert_eq!(budget["pools"][0]["demand"], 240);
    for command in ["check", "status"] {
        let outcome = config.run(&[command]).await;
        assert_eq!(outcome.code, Some(1), "{outcome:#?}");
        let row = outcome
            .stdout
            .lines()
            .find(|line| line.contains("12 x 20 x 1"));
        assert!(
            row.is_some_and(|row| row.contains("orders") && row.contains("240")),
            "{outcome:#?}"
        );
    }

    for action in finding["actions"].as_array().unwrap() {
        server.run(action["sql"].as_str().unwrap()).await;
    }
    let limits = |metrics: &Metrics| {
        POOLS.map(|(user, ..)| metrics.sum("role_connections_limit", &[("user", user)]))
    };
    let metrics = daemon
        .metrics_where("a limit for each pool", |metrics| {
            !limits(metrics).contains(&0.0)
        })
        .await;
    let granted: f64 = limits(&metrics).iter().sum();
    assert!(
        (180.0..=f64::from(usable - 5)).contains(&granted),
        "{granted}"
    );
}

drill!(the_same_pools_fit_behind_a_pooler, postgres_18);
async fn the_same_pools_fit_behind_a_pooler(server: &Server) {
    let pooler =
        PgBouncer::start(server, &["default_pool_size = 20", "max_client_conn = 500"]).await;
    let config = with_pools(pooler.config(server));
    let daemon = Daemon::start(&config).await;
    daemon
        .until_metric("connection_budget", &[("target", TARGET)], 20.0)
        .await;
    let _client = pooler.session("orders").await;
    let metrics = daemon
        .until_metric("pool_connections_used", &[("target", TARGET)], 1.0)
        .await;
    assert_eq!(
        metrics.value("connection_budget", &[("target", TARGET)]),
        Some(20.0)
    );
    assert_eq!(
        metrics.value("connection_budget", &[("target", POOLER)]),
        Some(440.0)
    );
    daemon.stays_quiet(&[OVER_BUDGET], 2).await;
    let outcome = config.run(&["check"]).await;
    assert_eq!(outcome.code, Some(0), "{outcome:#?}");

    // With the stock limit on clients and a pool larger than the server, both ends are over.
    let unwise = PgBouncer::start(
        server,
        &["default_pool_size = 140", "reserve_pool_size = 20"],
    )
    .await;
    let json = with_pools(unwise.config(server))
        .run(&["check", "--json"])
        .await
        .json();
    let totals = [0, 1]
        .map(|target| &json["targets"][target]["budget"])
        .map(|budget| (budget["total"].as_u64(), budget["usable"].as_u64()));
    assert_eq!(
        totals,
        [(Some(160), Some(147)), (Some(440), Some(100))],
        "{json:#}"
    );
    assert_eq!(json["passed"], false);
}

drill!(a_budget_that_fits_only_without_its_surge, both_engines);
async fn a_budget_that_fits_only_without_its_surge(server: &Server) {
    let config = |surge: f64| {
        Config::watching(server)
            .toml("[[target.pool]]\napplication = 'orders'\ninstances = 10\nsize = 10")
            .with("surge", surge)
    };
    assert_eq!(config(1.25).run(&["status"]).await.code, Some(0));
    let json = config(2.0).run(&["status", "--json"]).await.json();
    let finding = &json["findings"][0];
    assert_eq!(
        (&finding["kind"], &finding["cause"]),
        (&OVER_BUDGET.into(), &"surge".into())
    );
    assert_eq!(finding["evidence"]["demand"], 200);
}

drill!(a_full_pooler, postgres_18);
async fn a_full_pooler(server: &Server) {
    let pooler = PgBouncer::start(server, &["max_client_conn = 10"]).await;
    let daemon = Daemon::start(&pooler.config(server)).await;
    let _hoard = connect_until_refused(&pooler.login("hoarder")).await;
    let finding = until_critical(&daemon, "pooler_limit").await;
    assert_eq!(finding["target"], POOLER);
    assert_eq!(finding["culprits"][0]["application"], "hoarder");
}
