//! The name moves to another server, or the server changes its role.

use super::*;

async fn until_role(daemon: &Daemon, role: &str) -> Metrics {
    daemon
        .until_metric("server_info", &[("role", role)], 1.0)
        .await
}

async fn cause_a_deadlock(server: &Server) {
    let mut first = holding(server, "checkout", HOLD_ROW).await;
    let other_row = "UPDATE orders SET total = 1 WHERE id = 2";
    let mut second = holding(server, "billing", &format!("BEGIN; {other_row}")).await;
    first.start_blocked(other_row).await;
    second.start(WANT_ROW);
    let (one, other) = tokio::join!(first.finish(), second.finish());
    assert_ne!(one.is_ok(), other.is_ok());
    first.close().await;
    second.close().await;
}

drill!(another_servers_counters_are_no_news, both_engines);
async fn another_servers_counters_are_no_news(veteran: &Server) {
    veteran.create_orders().await;
    cause_a_deadlock(veteran).await;
    let _client = veteran.session("on-the-veteran").await;
    let fresh = Server::start(veteran.kind()).await;
    let proxy = Proxy::start(&fresh).await;
    let daemon = Daemon::start(&Config::quick().target(TARGET, proxy.url())).await;
    daemon.until_metric("deadlocks_total", &[], 0.0).await;

    // Each way: counters that are higher than before, then lower.
    for (server, clients) in [(veteran, Some(1.0)), (&fresh, None)] {
        proxy.redirect(server);
        proxy.cut();
        daemon
            .metrics_where("the other server", |metrics| {
                metrics.value("up", &[]) == Some(1.0)
                    && metrics.value("sessions", &[("application_name", "on-the-veteran")])
                        == clients
            })
            .await;
        daemon
            .stays_quiet(&["deadlock", "metadata_deadlock", "connection_churn"], 4)
            .await;
        let metrics = until_all_is_seen(&daemon).await;
        assert!(metrics.series.iter().all(|series| series.value >= 0.0));
        assert_no_alarm(&daemon).await;
    }
}

drill!(a_moved_name_is_followed_though_nothing_is_cut, both_engines);
async fn a_moved_name_is_followed_though_nothing_is_cut(old: &Server) {
    let new = Lease::take(old.kind()).await;
    let _client = new.session("on-the-new").await;
    let proxy = Proxy::start(old).await;
    let config = Config::quick()
        .set("slow_interval", "250ms")
        .target(TARGET, proxy.url());
    let daemon = Daemon::start(&config).await;
    until_all_is_seen(&daemon).await;

    proxy.redirect(&new);
    daemon
        .until_metric("sessions", &[("application_name", "on-the-new")], 1.0)
        .await;
    until_all_is_seen(&daemon).await;
    assert_eq!(own_sessions(&mut old.admin().await).await, 0);
}

drill_by_kind!(a_switchover_is_followed_at_once, mysql_8_4);
async fn a_switchover_is_followed_at_once(kind: Kind) {
    let (old, new) = (Server::start(kind).await, Lease::take(kind).await);
    let _client = new.session("on-the-new").await;
    let proxy = Proxy::start(&old).await;
    let config = Config::quick()
        .set("slow_interval", "1h")
        .target(TARGET, proxy.url());
    let daemon = Daemon::start(&config).await;
    until_all_is_seen(&daemon).await;

    proxy.redirect(&new);
    old.run("SET GLOBAL super_read_only = ON").await;
    daemon
        .until_metric("sessions", &[("application_name", "on-the-new")], 1.0)
        .await;
    until_role(&daemon, "primary").await;
}

drill!(a_promoted_standby_becomes_the_primary, postgres_18);
async fn a_promoted_standby_becomes_the_primary(primary: &Server) {
    primary.create_orders().await;
    let standby = Replica::builder().follow(primary).await;
    let daemon = Daemon::watch(&standby).await;
    until_role(&daemon, "replica").await;

    let standby = standby.promote().await;
    let metrics = until_role(&daemon, "primary").await;
    assert_eq!(metrics.matching("server_info", &[]).len(), 1);
    until_all_is_seen(&daemon).await;
    assert_no_alarm(&daemon).await;
    let scene = PileUp::stage(&standby, 2).await;
    blaming(&daemon, "metadata_lock_queue", &scene.holder).await;
}

drill_by_kind!(a_restart_is_no_news, both_engines);
async fn a_restart_is_no_news(kind: Kind) {
    let mut server = Server::start(kind).await;
    server.create_orders().await;
    cause_a_deadlock(&server).await;
    let daemon = Daemon::watch(&server).await;
    daemon.until_metric("deadlocks_total", &[], 1.0).await;
    until_all_is_seen(&daemon).await;

    // A crash zeroes the counters of both engines.
    server.kill().await;
    daemon.until_metric("up", &[], 0.0).await;
    server.start_again().await;
    daemon.until_metric("up", &[], 1.0).await;
    // For longer than the window of the rates.
    for _ in 0..14 {
        let metrics = daemon.metrics().await;
        assert!(
            metrics.series.iter().all(|series| series.value >= 0.0),
            "{metrics:?}"
        );
        assert_no_alarm(&daemon).await;
        daemon.polls(1).await;
    }
}
