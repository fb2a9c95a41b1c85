//! A real Prometheus and Alertmanager with the shipped rules and routes, and dbtriage with its default settings.

use std::time::{Duration, Instant};

use serde_json::Value;

use crate::harness::*;

const ALERT: &str = "DbtriageMetadataLockQueue";

drill!(a_pile_up_pages_and_a_brief_wait_does_not, both_engines);
async fn a_pile_up_pages_and_a_brief_wait_does_not(server: &Server) {
    server.create_orders().await;
    let daemon = Daemon::start(&Config::defaults().target(TARGET, &server.url())).await;
    let prometheus = Prometheus::start(&daemon).await;

    let mut brief = PileUp::stage(server, 2).await;
    tokio::time::sleep(Duration::from_millis(500)).await;
    brief.release().await;
    server.run("ALTER TABLE orders DROP coupon").await;
    // Five more scrapes span more than the rule needs to fire.
    prometheus
        .until_result("count_over_time(up[5m]) >= 6")
        .await;
    let fired = format!("count_over_time(ALERTS{{alertname='{ALERT}', alertstate='firing'}}[5m])");
    let pages = prometheus.query(&fired).await;
    assert!(pages.is_empty(), "{pages:#?}");

    let _scene = PileUp::stage(server, 20).await;
    let staged = Instant::now();
    let alert = prometheus.firing(ALERT, TARGET).await;
    assert!(
        staged.elapsed() < Duration::from_secs(30),
        "it took {:?}",
        staged.elapsed()
    );
    let annotations = alert["annotations"].to_string();
    assert!(
        annotations.contains(&server.object("orders")),
        "{annotations}"
    );
    assert!(annotations.contains("checkout"), "{annotations}");
    // The query that found no page above does find this one.
    prometheus.until_result(&fired).await;
}

async fn start_paging(daemon: &Daemon) -> (Prometheus, Alertmanager) {
    let prometheus = Prometheus::start(daemon).await;
    let alertmanager = Alertmanager::start().await;
    prometheus.send_alerts_to(&alertmanager.address()).await;
    (prometheus, alertmanager)
}

/// Each page as its status and the names of its alerts.
fn pages(alertmanager: &Alertmanager) -> Vec<String> {
    let describe = |page: &Value| {
        let alerts = page["alerts"].as_array().unwrap().iter();
        let names: Vec<_> = alerts
            .map(|alert| alert["labels"]["alertname"].as_str().unwrap())
            .collect();
        format!("{} {}", page["status"].as_str().unwrap(), names.join(" "))
    };
    let pages = alertmanager.notifications("pager");
    pages.iter().map(describe).collect()
}

drill!(a_pile_up_and_its_symptoms_are_one_page, postgres_18);
async fn a_pile_up_and_its_symptoms_are_one_page(server: &Server) {
    server.create_orders().await;
    server.create_user("clerk").await;
    server
        .run("ALTER ROLE clerk CONNECTION LIMIT 2; CREATE TABLE carts AS SELECT 1 AS id")
        .await;
    let pooler = PgBouncer::start(server, &["default_pool_size = 1"]).await;
    let config = Config::defaults()
        .set("slow_interval", "1s")
        .target(TARGET, &server.url())
        .with("cluster", "shop")
        .with("labels.team", "payments")
        .target(POOLER, &pooler.url())
        .with("cluster", "shop");
    let daemon = Daemon::start(&config).await;
    let (prometheus, alertmanager) = start_paging(&daemon).await;
    let mut pooled = [pooler.session("web").await, pooler.session("web").await];

    // Those who are stuck hold a row that another wants, all of one role's slots, and all of a pool.
    let mut scene = PileUp::stage(server, 5).await;
    let mut stuck = server.session_as("clerk", "till").await;
    let mut behind = server.session_as("clerk", "till").await;
    stuck
        .start_blocked("UPDATE carts SET id = 1; SELECT * FROM orders")
        .await;
    behind.start_blocked("UPDATE carts SET id = 1").await;
    for client in &mut pooled {
        client.start("SELECT * FROM orders");
    }

    let page = alertmanager.page().await;
    let alert = &page["alerts"][0];
    assert_eq!(alert["labels"]["team"], "payments");
    assert_eq!(
        alert["annotations"]["summary"],
        "db: metadata lock queue on public.orders caused by checkout"
    );
    let path = "/incidents?target=db&kind=metadata_lock_queue";
    assert_eq!(alert["annotations"]["incidents_url"], daemon.url(path));
    assert!(daemon.get(path).await.ok().contains("checkout"));
    for symptom in ["RowLockQueue", "ConnectionsExhausted", "PoolerQueue"] {
        alertmanager
            .until_inhibited(&format!("Dbtriage{symptom}"))
            .await;
    }

    // One symptom outlasts the cause by a scrape, as when a pool is slow to close its connections.
    scene.release().await;
    prometheus
        .until_result("absent(dbtriage_findings{kind='metadata_lock_queue'} > 0)")
        .await;
    for client in [stuck, behind] {
        server.end(client.id()).await;
    }
    alertmanager.all_clear().await;
    prometheus
        .until_result("absent(ALERTS{severity='critical'})")
        .await;
    // Alertmanager may list the symptoms in the all-clear, since nothing inhibits them by then.
    let pages = pages(&alertmanager);
    assert_eq!(pages.len(), 2, "{pages:?}");
    assert_eq!(pages[0], format!("firing {ALERT}"));
    assert!(
        pages[1].starts_with("resolved") && pages[1].contains(ALERT),
        "{pages:?}"
    );
}

drill_by_kind!(a_server_that_hangs_is_not_resolved, mysql_8_4);
async fn a_server_that_hangs_is_not_resolved(kind: Kind) {
    let server = Server::start(kind).await;
    server.create_orders().await;
    let daemon = Daemon::start(&Config::defaults().target(TARGET, &server.url())).await;
    let (prometheus, alertmanager) = start_paging(&daemon).await;
    let mut scene = PileUp::stage(&server, 5).await;
    alertmanager.page().await;

    server.process().signal("STOP");
    prometheus.until_down_past_keep_firing().await;
    assert_eq!(pages(&alertmanager), [format!("firing {ALERT}")]);

    server.process().signal("CONT");
    scene.release().await;
    let page = alertmanager.all_clear().await;
    assert!(page.to_string().contains(ALERT), "{page:#}");
}
