//! A link that is slow, frozen or cut, and a failover.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use super::*;
use crate::advice::create_big;

const FULL_SPEED: usize = 1 << 20;

/// A way to `server`, and how many bytes it lets the server send each 10 ms.
async fn throttle(server: &Server) -> (u16, Arc<AtomicUsize>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (port, upstream) = (listener.local_addr().unwrap().port(), server.port());
    let speed = Arc::new(AtomicUsize::new(FULL_SPEED));
    let relay = move |mut near: TcpStream, speed: Arc<AtomicUsize>| async move {
        let mut far = TcpStream::connect(("127.0.0.1", upstream)).await?;
        let ((mut from_near, mut to_near), (mut from_far, mut to_far)) =
            (near.split(), far.split());
        let down = async {
            let mut buffer = vec![0; FULL_SPEED];
            loop {
                let length = from_far
                    .read(&mut buffer[..speed.load(Ordering::Relaxed).max(1)])
                    .await?;
                while speed.load(Ordering::Relaxed) == 0 {
                    tokio::time::sleep(Duration::from_millis(10)).await;
                }
                if length == 0 {
                    return std::io::Result::Ok(0);
                }
                to_near.write_all(&buffer[..length]).await?;
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
        };
        tokio::select! { ended = down => ended, ended = tokio::io::copy(&mut from_near, &mut to_far) => ended }
    };
    let shared = Arc::clone(&speed);
    tokio::spawn(async move {
        while let Ok((near, _)) = listener.accept().await {
            tokio::spawn(relay(near, Arc::clone(&shared)));
        }
    });
    (port, speed)
}

drill_by_kind!(
    a_slow_frozen_or_cut_link_and_a_failover,
    [both_engines, mariadb]
);
async fn a_slow_frozen_or_cut_link_and_a_failover(kind: Kind) {
    let rows = kind.pick("wal_keep_size=64MB", "binlog-format=ROW");
    let mut pair = Pair::of(Server::builder(kind).setting(rows), Replica::builder()).await;
    pair.primary.create_orders().await;
    let (port, speed) = throttle(&pair.primary).await;
    if kind.is_postgres() {
        let login = format!(
            "host=127.0.0.1 port={port} user={REPLICATION_USER} password={APP_PASSWORD} application_name=far"
        );
        reconfigure(&pair.replica, &format!("primary_conninfo = '{login}'")).await;
        eventually("the new link", async || {
            let ports = pair
                .replica
                .run("SELECT sender_port FROM pg_stat_wal_receiver")
                .await;
            ensure(ports.concat() == [port.to_string()], ports)
        })
        .await;
    } else {
        change_source(&pair, &format!("SOURCE_PORT = {port}")).await;
    }
    let config = quick(pair.config());
    let daemon = Daemon::start(&config).await;
    until_healthy(&daemon, &pair).await;
    let tree = config.run(&["status"]).await.stdout;
    assert!(
        tree.contains("Replication\n  primary\n  └─ replica  streaming, no lag"),
        "{tree}"
    );
    for path in ["/", "/targets/primary"] {
        eventually("the tree", async || {
            let page = daemon.get(path).await.ok();
            ensure(
                page.contains(">replica</a> <span class=\"aside\">streaming, no lag"),
                page,
            )
        })
        .await;
    }

    speed.store(300, Ordering::Relaxed);
    create_big(&pair.primary, 16).await;
    let finding = caused_by(&daemon, LAG, "slow_receiver").await;
    assert_eq!(finding["evidence"]["source"], PRIMARY);
    speed.store(FULL_SPEED, Ordering::Relaxed);
    until_healthy(&daemon, &pair).await;

    // Both ends still take the connection for good.
    speed.store(0, Ordering::Relaxed);
    pair.primary.run(WRITE).await;
    let finding = caused_by(&daemon, BROKEN, "disconnected").await;
    assert_eq!(finding["evidence"]["state"], "silent");
    assert!(finding["evidence"]["lag_seconds"].as_f64() >= Some(2.0));
    assert_only(&daemon, &finding).await;
    if kind.is_postgres() {
        let from_primary = Daemon::start(&quick(Config::watching(&pair.primary))).await;
        assert_eq!(
            caused_by(&from_primary, LAG, "slow_receiver").await["object"],
            "far@127.0.0.1"
        );
    }
    speed.store(FULL_SPEED, Ordering::Relaxed);
    until_healthy(&daemon, &pair).await;

    if kind.is_postgres() {
        // One look at a standby that is cut off still tells whom it follows, and that it is behind.
        let login = pair
            .replica
            .run("SHOW primary_conninfo")
            .await
            .concat()
            .concat();
        let nowhere = Port::free();
        reconfigure(
            &pair.replica,
            &format!("primary_conninfo = 'host=127.0.0.1 port={nowhere}'"),
        )
        .await;
        caused_by(&daemon, BROKEN, "disconnected").await;
        pair.primary.run(WRITE).await;
        eventually("a look to tell the lag", async || {
            let text = config.run(&["status"]).await.stdout;
            ensure(
                text.contains("is not connected to primary; it is up to"),
                text,
            )
        })
        .await;
        reconfigure(&pair.replica, &format!("primary_conninfo = '{login}'")).await;
        until_healthy(&daemon, &pair).await;
    }

    // This failover ends within the time that a link may be down.
    let patient = Daemon::start(&pair.config().threshold("replication_lag", "3m")).await;
    pair.primary.kill().await;
    caused_by(&daemon, BROKEN, "disconnected").await;
    assert_eq!(
        daemon.metrics().await.value("replication_lag_seconds", &[]),
        None
    );
    if !kind.is_postgres() {
        // Many a failover leaves the channel in place.
        pair.replica
            .run(&kind.spell("STOP REPLICA; SET GLOBAL read_only = OFF"))
            .await;
        let left = daemon
            .finding_where(BROKEN, |one| one["level"] == "info")
            .await;
        assert_eq!(left["actions"], Value::Array(Vec::new()));
    }
    let _successor = pair.replica.promote().await;
    daemon.until_closed(BROKEN).await;
    patient
        .until_metric(
            "server_info",
            &[("target", REPLICA), ("role", "primary")],
            1.0,
        )
        .await;
    patient
        .metrics_where("no link", |now| {
            now.matching("replication_up", &[]).is_empty()
        })
        .await;
    assert!(
        !ALL.iter().any(|kind| patient.log().contains(kind)),
        "{}",
        patient.log()
    );
}
