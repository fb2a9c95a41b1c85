//! The program behind `deploy/demo`. The harness stops everything when it ends, also on Ctrl-C.

#[path = "../harness/mod.rs"]
mod harness;

use harness::*;

const ALERT: &str = "DbtriageMetadataLockQueue";
const READERS: usize = 20;

#[tokio::main]
async fn main() {
    let once = std::env::args().any(|argument| argument == "--once");

    println!("Starting throwaway servers on loopback...");
    let mysql = match programs::try_folder(Kind::Mysql84.name()) {
        Some(_) => Kind::Mysql84,
        None => Kind::Mariadb,
    };
    let mut servers = Vec::new();
    let state = Folder::new("state");
    stage_a_past(&state, "postgres").await;
    let mut config =
        (Config::defaults().set("state_dir", state.path().to_str())).set("exporter_metrics", true);
    for (name, kind) in [("postgres", Kind::Postgres18), ("mysql", mysql)] {
        let server = Server::start(kind).await;
        server.create_orders().await;
        let version = server
            .admin()
            .await
            .value(kind.pick("SHOW server_version", "SELECT @@version"))
            .await;
        println!("  {name:<10} 127.0.0.1:{} ({version})", server.port());
        config = config
            .target(name, &server.url())
            .with("cluster", name)
            .with("cores", 4);
        servers.push((name, server));
    }
    let replica = Replica::builder().slot().follow(&servers[0].1).await;
    println!(
        "  {REPLICA:<10} 127.0.0.1:{} (follows postgres)",
        replica.port()
    );
    config = config
        .target(REPLICA, &replica.url())
        .with("cluster", "postgres");
    let daemon = Daemon::start(&config).await;
    println!("  dbtriage   {}", daemon.address());
    let prometheus = Prometheus::start(&daemon).await;
    println!("  Prometheus {}", prometheus.address());

    daemon
        .until_metric("pg_replication_is_replica", &[("target", REPLICA)], 1.0)
        .await;

    println!("\nThe last 90 minutes of `postgres` are made up, with a bad deploy in them.");
    println!("\n$ dbtriage activity postgres --since 2h");
    let activity = config.run(&["activity", "postgres", "--since", "2h"]).await;
    println!("{}", activity.text());
    assert!(activity.stdout.contains("products"), "the history is there");

    println!("On each primary, `checkout` forgets to commit, a migration waits for it,");
    println!("and {READERS} readers queue behind the migration.");
    let mut pile_ups = Vec::new();
    for (_, server) in &servers {
        pile_ups.push(PileUp::stage(server, READERS).await);
    }
    for (name, _) in &servers {
        daemon
            .finding_where("metadata_lock_queue", |finding| finding["target"] == *name)
            .await;
    }

    println!("\n$ dbtriage status");
    let status = config.run(&["status"]).await;
    println!("{}", status.text());
    assert_eq!(status.code, Some(1), "status finds the pile-up");

    println!("Waiting for Prometheus...");
    for (name, _) in &servers {
        let alert = prometheus.firing(ALERT, name).await;
        let summary = alert["annotations"]["summary"].as_str().expect("a summary");
        println!("  {ALERT} is firing: {}", summary.trim());
    }
    if once {
        return;
    }

    println!("\nOpen:");
    for path in [
        "/",
        "/targets/postgres/activity?since=2h",
        "/targets/replica",
        "/api/v1/findings",
        "/api/v1/targets/postgres/locks",
        "/api/v1/targets/mysql/locks",
        "/metrics",
    ] {
        println!("  {}", daemon.url(path));
    }
    println!("  {}", prometheus.url("/classic/alerts"));
    println!("\nTo try the advice, log in at:");
    for (name, server) in &servers {
        println!(
            "  {name:<10} {}",
            server.url_as(&format!("{APP_USER}:{APP_PASSWORD}"))
        );
    }
    println!("\nCtrl-C stops everything.");
    std::future::pending::<()>().await;
}
