//! Something between us and the server stalls, freezes or cuts.

use super::*;

const FLAKY: &[(&str, &str)] = &[("target", TARGET)];
const DIRECT: &[(&str, &str)] = &[("target", "direct")];

drill!(a_freeze_in_mid_result_is_outlived, both_engines);
async fn a_freeze_in_mid_result_is_outlived(server: &Server) {
    let proxy = Proxy::start(server).await;
    let daemon = Daemon::start(&Config::quick().target(TARGET, proxy.url())).await;
    until_all_is_seen(&daemon).await;

    proxy.inflict(Fault::Freeze { after_bytes: 300 });
    let finding = daemon.finding("target_down").await;
    assert_eq!(finding["evidence"]["reason"], "timed_out");
    let metrics = daemon.metrics().await;
    assert_eq!(metrics.value("up", &[]), Some(0.0));
    assert_eq!(metrics.value("connections_used", &[]), None);

    // The frozen connections stay dead, the slow one too.
    proxy.heal();
    daemon.until_metric("up", &[], 1.0).await;
    server.create_user("clerk").await;
    let limit = server.pick(
        "ALTER ROLE clerk CONNECTION LIMIT 7",
        "ALTER USER clerk WITH MAX_USER_CONNECTIONS 7",
    );
    server.run(limit).await;
    let _clerk = server.session_as("clerk", "till").await;
    daemon
        .until_metric("role_connections_limit", &[("user", "clerk")], 7.0)
        .await;
    until_all_is_seen(&daemon).await;
    assert_no_alarm(&daemon).await;
    let mut admin = server.admin().await;
    eventually("the dead sessions to be closed", async || {
        let sessions = own_sessions(&mut admin).await;
        ensure(sessions <= 2, sessions)
    })
    .await;
}

drill!(a_hung_server_is_not_stormed_with_logins, mysql_8_4);
async fn a_hung_server_is_not_stormed_with_logins(server: &Server) {
    let proxy = Proxy::start(server).await;
    proxy.inflict(Fault::Stall);
    let config = Config::quick()
        .target(TARGET, proxy.url())
        .target("direct", &server.url());
    let daemon = Daemon::start(&config).await;

    // Logins begin at 0, 4.5, 9, 18 and 36 s, and the sixth poll ends at 27 s.
    daemon.polls(5).await;
    assert!(proxy.accepted() <= 5, "{} logins", proxy.accepted());
    let metrics = daemon.metrics().await;
    assert_eq!(metrics.value("up", FLAKY), Some(0.0));
    assert_eq!(metrics.value("up", DIRECT), Some(1.0));

    proxy.heal();
    daemon.until_metric("up", FLAKY, 1.0).await;
}

drill!(a_cut_at_any_point_invents_nothing, both_engines);
async fn a_cut_at_any_point_invents_nothing(server: &Server) {
    server.create_orders().await;
    let scene = PileUp::stage(server, 3).await;
    let proxy = Proxy::start(server).await;
    let config = Config::quick()
        .set("interval", "50ms")
        .target(TARGET, proxy.url());
    let daemon = Daemon::start(&config).await;
    blaming(&daemon, "metadata_lock_queue", &scene.holder).await;

    // From within the greeting to the last read of a poll. Part of a result must never pass for all of it.
    let mut outages = 0;
    for after_bytes in std::iter::successors(Some(3), |bytes| Some(bytes * 3 / 2)).take(24) {
        proxy.inflict(Fault::Cut { after_bytes });
        daemon.polls(2).await;
        let metrics = daemon.metrics().await;
        if metrics.value("up", &[]) == Some(0.0) {
            outages += 1;
        } else if metrics.value("collector_up", &[("collector", "locks")]) == Some(1.0) {
            let waiters = metrics.value("lock_waiters", &[("layer", "metadata")]);
            assert_eq!(waiters, Some(4.0), "cut after {after_bytes}: {metrics:?}");
        }
    }
    assert!(outages >= 10, "{outages} outages");
    proxy.heal();
    blaming(&daemon, "metadata_lock_queue", &scene.holder).await;
    assert!(!daemon.log().contains("panicked"));
}

drill!(a_hang_in_mid_incident_is_no_recovery, postgres_18);
async fn a_hang_in_mid_incident_is_no_recovery(server: &Server) {
    const ALERT: &str = "DbtriageMetadataLockQueue";
    server.create_orders().await;
    let proxy = Proxy::start(server).await;
    let daemon = Daemon::start(&Config::quick().target(TARGET, proxy.url())).await;
    let scene = PileUp::stage(server, 2).await;
    let prometheus = Prometheus::start(&daemon).await;
    let before = blaming(&daemon, "metadata_lock_queue", &scene.holder).await;
    let page = prometheus.firing(ALERT, TARGET).await;

    proxy.inflict(Fault::Stall);
    prometheus.until_long_down().await;
    let still = prometheus.firing(ALERT, TARGET).await;
    assert_eq!(still["activeAt"], page["activeAt"]);
    assert!(!daemon.log().contains("finding closed"), "{}", daemon.log());

    proxy.heal();
    let after = blaming(&daemon, "metadata_lock_queue", &scene.holder).await;
    assert_eq!(after["since"], before["since"]);
}

drill!(a_full_server_is_called_full_and_not_down, both_engines);
async fn a_full_server_is_called_full_and_not_down(server: &Server) {
    server.create_user("clerk").await;
    let login = Login {
        user: "clerk".into(),
        ..server.login("hoarder")
    };
    let mut hoard = Vec::new();
    let mut fill = async || {
        while let Ok(session) = login.try_connect().await {
            hoard.push(session);
        }
    };
    fill().await;
    // The sessions that set the stage may have taken a moment to leave.
    fill().await;

    let daemon = Daemon::watch(server).await;
    let finding = daemon.finding("target_down").await;
    assert_eq!(finding["evidence"]["reason"], "too_many_connections");
    let summary = finding["summary"].to_string();
    assert!(summary.contains("too many connections"), "{summary}");

    hoard.clear();
    daemon.until_metric("up", &[], 1.0).await;
}
