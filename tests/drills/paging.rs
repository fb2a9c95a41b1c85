//! A real Prometheus and Alertmanager with the shipped rules and routes, and dbtriage with its default settings.

use std::time::{Duration, Instant};

use futures_util::future::join_all;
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

const PACKAGES: [&str; 2] = ["prometheus", "prometheus_2_53"];

drill_by_kind!(
    each_trouble_is_one_page_and_healthy_work_is_none,
    postgres_18
);
async fn each_trouble_is_one_page_and_healthy_work_is_none(kind: Kind) {
    PACKAGES
        .iter()
        .for_each(|package| drop(programs::folder(package)));
    let server = &Server::builder(kind)
        .setting("wal_level=logical")
        .start()
        .await;
    server.create_orders().await;
    server.create_user("clerk").await;
    server.run("ALTER ROLE clerk CONNECTION LIMIT 2").await;
    for table in ["carts", "stock", "events"] {
        server.run(&format!("CREATE TABLE {table} AS SELECT 1 AS id; ALTER TABLE {table} OWNER TO {APP_USER}; GRANT ALL ON {table} TO PUBLIC")).await;
    }
    let pooler =
        PgBouncer::start(server, &["default_pool_size = 1", "query_wait_timeout = 0"]).await;
    let config = Config::defaults()
        .set("slow_interval", "1s")
        .threshold("long_transaction", "5s")
        .threshold("idle_in_transaction", "5s")
        .target(TARGET, &server.url())
        .with("cluster", "shop")
        .with("labels.team", "payments")
        .target(POOLER, &pooler.url())
        .with("cluster", "shop");
    let daemon = Daemon::start(&config).await;

    // A report holds up an index build and a new logical slot, beside a dump and an election.
    let mut report = server.session("report").await;
    report
        .run("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT txid_current()")
        .await;
    let mut dump = server.session("pg_dump").await;
    dump.run("BEGIN; SELECT * FROM events").await;
    let mut build = server.session("migration").await;
    build
        .start_blocked("CREATE INDEX CONCURRENTLY ON events (id)")
        .await;
    let mut slot = server.admin().await;
    slot.start_blocked("SELECT pg_create_logical_replication_slot('feed', 'pgoutput')")
        .await;
    let mut instances = vec![server.session("scheduler").await];
    instances[0].run("SELECT pg_advisory_lock(1)").await;
    for _ in 0..6 {
        let mut candidate = server.session("scheduler").await;
        candidate.start_blocked("SELECT pg_advisory_lock(1)").await;
        instances.push(candidate);
    }
    let set_ups = PACKAGES
        .iter()
        .flat_map(|package| ["5s", "60s"].map(|interval| (interval, package)));
    let pagers = join_all(set_ups.map(async |(interval, package)| {
        let prometheus = Prometheus::scraping_every(interval, package, &daemon).await;
        let alertmanager = Alertmanager::start().await;
        prometheus.send_alerts_to(&alertmanager.address()).await;
        (prometheus, alertmanager)
    }))
    .await;
    let ever = |severity| {
        format!("count_over_time(ALERTS{{severity='{severity}', alertstate='firing'}}[1h])")
    };
    for (prometheus, _) in &pagers {
        prometheus
            .until_result("ALERTS{kind='metadata_lock_queue', severity='warning'}")
            .await;
        assert_eq!(
            prometheus.query(&ever("critical")).await,
            Vec::<Value>::new()
        );
    }

    // Those who are stuck hold a row that another wants, all of one role's slots, and all of a pool.
    let mut pooled = [pooler.session("web").await, pooler.session("web").await];
    let scene = PileUp::stage(server, 5).await;
    let mut stuck = server.session_as("clerk", "till").await;
    let mut behind = server.session_as("clerk", "till").await;
    stuck
        .start_blocked("UPDATE carts SET id = 1; SELECT * FROM orders")
        .await;
    behind.start_blocked("UPDATE carts SET id = 1").await;
    for client in &mut pooled {
        client.start("SELECT * FROM orders");
    }
    // Another session stops the writers of another table.
    let mut import = server.session("import").await;
    import.run("BEGIN; UPDATE stock SET id = 1").await;
    let mut writers = Vec::new();
    for _ in 0..5 {
        let mut writer = server.session("warehouse").await;
        writer.start_blocked("UPDATE stock SET id = 1").await;
        writers.push(writer);
    }

    let cause = daemon
        .finding_where("metadata_lock_queue", |one| {
            one["object"] == "public.orders"
        })
        .await;
    for kind in [
        "row_lock_queue",
        "connections_exhausted",
        "pooler_queue",
        "idle_in_transaction",
    ] {
        daemon
            .finding_where(kind, |one| one["symptom_of"] == cause["id"])
            .await;
    }
    for (prometheus, alertmanager) in &pagers {
        // By then each symptom would have paged, had it been a cause.
        prometheus
            .until_result("dbtriage:open_seconds{object='public.stock', level='critical'} > 35")
            .await;
        let pages = alertmanager
            .until_told("pager", &[ALERT, "DbtriageRowLockQueue"])
            .await;
        assert_eq!(prometheus.query(&ever("critical")).await.len(), 2);
        assert_eq!(pages[1]["labels"]["object"], "public.stock");
        assert_eq!(pages[0]["labels"]["team"], "payments");

        let annotations = &prometheus.firing_on(ALERT, "public.orders").await["annotations"];
        let summary = annotations["summary"].as_str().unwrap();
        let culprit = format!(
            "s; culprit: session {} on db (checkout, idle in transaction)",
            scene.holder.id()
        );
        assert!(
            summary.starts_with("db: metadata lock queue on public.orders, 10 stuck for ")
                && summary.ends_with(&culprit),
            "{summary}"
        );
        let incidents = try_get(annotations["incidents_url"].as_str().unwrap()).await;
        assert!(incidents.unwrap().ok().contains("checkout"));
        let (page, anchor) = annotations["runbook_url"]
            .as_str()
            .unwrap()
            .split_once('#')
            .unwrap();
        assert!(
            try_get(page)
                .await
                .unwrap()
                .ok()
                .contains(&format!("<h2 id=\"{anchor}\">{ALERT}<"))
        );
    }
}

drill!(
    one_that_falls_between_two_scrapes_is_told_afterwards,
    postgres_18
);
async fn one_that_falls_between_two_scrapes_is_told_afterwards(server: &Server) {
    server.create_orders().await;
    let daemon = Daemon::start(&Config::defaults().target(TARGET, &server.url())).await;
    let alertmanager = Alertmanager::start().await;
    let prometheus = Prometheus::scraping_every("60s", "prometheus", &daemon).await;
    prometheus.send_alerts_to(&alertmanager.address()).await;
    let mut scene = PileUp::stage(server, 5).await;
    let would_page =
        |metrics: &Metrics| metrics.sum("cause_open_seconds", &[("level", "critical")]) > 8.0;
    daemon
        .metrics_where("a pile-up that would page", would_page)
        .await;
    scene.release().await;
    prometheus.until_result("ALERTS{severity='warning'}").await;
    let told = alertmanager
        .until_told("chat", &["DbtriageMissedIncident"])
        .await;
    assert_eq!(told[0]["labels"]["object"], "public.orders");
    assert_eq!(pages(&alertmanager), Vec::<String>::new());
    assert_eq!(
        daemon.metrics().await.value("incidents_total", &[]),
        Some(1.0)
    );
}

drill!(a_rise_to_critical_pages_anew, mysql_8_4);
async fn a_rise_to_critical_pages_anew(server: &Server) {
    server.create_orders().await;
    let daemon = Daemon::start(&Config::defaults().target(TARGET, &server.url())).await;
    let mut scene = PileUp::stage(server, 0).await;
    let (prometheus, alertmanager) = start_paging(&daemon).await;
    alertmanager.until_told("chat", &[ALERT]).await;
    assert_eq!(pages(&alertmanager), Vec::<String>::new());
    for _ in 0..2 {
        let mut reader = server.session("storefront").await;
        reader.start_blocked("SELECT * FROM orders").await;
        scene.readers.push(reader);
    }
    alertmanager.until_told("pager", &[ALERT]).await;
    assert_eq!(prometheus.query("ALERTS").await.len(), 1);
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
    prometheus.until_long_down().await;
    assert_eq!(pages(&alertmanager), [format!("firing {ALERT}")]);

    server.process().signal("CONT");
    scene.release().await;
    let page = alertmanager.all_clear().await;
    assert!(page.to_string().contains(ALERT), "{page:#}");
}
