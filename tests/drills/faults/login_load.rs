//! Many targets log in at once. `benches/cost/fleet.rs` has this at full size.

use super::*;

/// Polls are rare, since a debug build has no time for so many each second.
fn fleet(targets: usize, url: &str) -> Config {
    let config = Config::defaults().set("interval", "10s");
    (0..targets).fold(config, |config, number| {
        config.target(&format!("db-{number}"), url)
    })
}

drill_by_kind!(
    a_fleet_logs_in_twice_a_target_and_none_is_called_down,
    both_engines
);
async fn a_fleet_logs_in_twice_a_target_and_none_is_called_down(kind: Kind) {
    const TARGETS: usize = 40;
    let server = Server::builder(kind).tls().start().await;
    server.lift_monitor_limit().await;
    let proxy = Proxy::start(&server).await;
    let url = format!("{}?sslmode=require", proxy.url());
    let daemon = Daemon::start(&fleet(TARGETS, &url)).await;
    let has_read = |metrics: &Metrics| {
        metrics.sum("collector_up", &[("collector", "settings")]) == TARGETS as f64
    };
    daemon.metrics_where("the first slow reads", has_read).await;
    assert_eq!(proxy.accepted(), 2 * TARGETS);
    assert!(!daemon.log().contains("target_down"), "{}", daemon.log());
}

drill_by_kind!(
    a_silent_address_gets_few_logins_and_delays_no_other,
    postgres_18
);
async fn a_silent_address_gets_few_logins_and_delays_no_other(kind: Kind) {
    const TARGETS: usize = 50;
    let server = Server::start(kind).await;
    server.lift_monitor_limit().await;
    let proxy = Proxy::start(&server).await;
    proxy.inflict(Fault::Stall);
    let config = fleet(TARGETS, proxy.url()).target("direct", &server.url());
    let daemon = Daemon::start(&config).await;

    assert!(
        proxy.accepted() <= TARGETS / 2,
        "{} logins",
        proxy.accepted()
    );
    assert_eq!(daemon.findings_of("target_down").await.len(), TARGETS);
    let log = daemon.log();
    assert!(
        log.find("watching").unwrap() < log.find("target_down").unwrap(),
        "{log}"
    );

    proxy.heal();
    let are_all_up = |metrics: &Metrics| metrics.sum("up", &[]) == (TARGETS + 1) as f64;
    daemon.metrics_where("all to be up", are_all_up).await;
}
