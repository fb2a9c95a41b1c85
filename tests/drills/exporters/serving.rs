//! When the exporters' series are read, how many there are, and how they are sent.

use std::io::Read;

use super::{exporting, often};
use crate::harness::*;

drill!(a_server_that_is_down_keeps_no_old_series, both_engines);
async fn a_server_that_is_down_keeps_no_old_series(server: &Server) {
    let (up, series) = server.pick(
        ("pg_up", "pg_settings_max_connections"),
        ("mysql_up", "mysql_global_variables_max_connections"),
    );
    let proxy = Proxy::start(server).await;
    let config = (Config::quick()
        .set("exporter_metrics", true)
        .set("exporter_interval", "1h"))
    .target(TARGET, proxy.url())
    .with("labels.server", "ours")
    .target("plain", &server.url())
    .with("exporter_metrics", false);
    let daemon = Daemon::start(&config).await;
    let limit = server.pick(150.0, 151.0);
    let metrics = daemon.until_metric(series, &[], limit).await;
    assert_eq!(metrics.value(up, &[]), Some(1.0));
    let address = proxy
        .url()
        .rsplit('@')
        .next()
        .unwrap()
        .trim_end_matches("/shop");
    assert_eq!(
        metrics.matching(series, &[])[0].labels["server"],
        server.pick(address, "ours")
    );

    proxy.inflict(Fault::Cut { after_bytes: 0 });
    let metrics = daemon.until_metric(up, &[], 0.0).await;
    assert_eq!(metrics.value(series, &[]), None);
    proxy.heal();
    daemon.until_metric(series, &[], limit).await;
}

drill!(a_scrape_reads_nothing, mysql_8_4);
async fn a_scrape_reads_nothing(server: &Server) {
    let daemon = Daemon::start(&exporting(server).set("exporter_interval", "1h")).await;
    let name = "mysql_global_status_questions";
    let first = daemon
        .metrics_where("a round", |metrics| metrics.value(name, &[]).is_some())
        .await;
    daemon.polls(4).await;
    assert_eq!(
        daemon.metrics().await.value(name, &[]),
        first.value(name, &[])
    );
}

drill!(
    tables_beyond_the_cap_are_counted_and_a_locked_one_holds_nothing_up,
    postgres_18
);
async fn tables_beyond_the_cap_are_counted_and_a_locked_one_holds_nothing_up(server: &Server) {
    server.create_orders().await;
    let tables = String::from_iter((0..1004).map(|n| format!("CREATE TABLE t{n} ();")));
    server.run(&format!("{tables} ANALYZE orders")).await;
    let mut holder = server.session("migration").await;
    holder.run("BEGIN; LOCK orders").await;
    let daemon = Daemon::start(&exporting(server)).await;
    let sizes = [("collector", "exporter_table_sizes")];
    let metrics = daemon.until_metric("collector_up", &sizes, 1.0).await;

    let live = "pg_stat_user_tables_n_live_tup";
    assert_eq!(metrics.matching(live, &[]).len(), 1000);
    assert_eq!(metrics.matching(live, &[("relname", "orders")]).len(), 1);
    assert_eq!(
        metrics
            .matching("pg_stat_user_tables_size_bytes", &[])
            .len(),
        999
    );
    let tables = [("collector", "exporter_stat_user_tables")];
    assert_eq!(metrics.value("exporter_rows_left_out", &tables), Some(5.0));
    let check = exporting(server).run(&["check"]).await.text();
    assert!(
        check.contains("exporter_stat_user_tables is at its cap, and leaves out 5 rows."),
        "{check}"
    );
}

drill!(
    a_reply_is_compressed_when_asked_and_tells_of_the_process,
    postgres_18
);
async fn a_reply_is_compressed_when_asked_and_tells_of_the_process(server: &Server) {
    let daemon = Daemon::start(&often().target(TARGET, &server.url())).await;
    let get = |encodings: &str| {
        let request = ureq::get(daemon.url("/metrics"))
            .config()
            .proxy(None)
            .build();
        let reply = request.header("accept-encoding", encodings).call().unwrap();
        let encoding = reply.headers().get("content-encoding").cloned();
        (encoding, reply.into_body().read_to_vec().unwrap())
    };
    for encodings in ["identity", "gzip;q=0", "br"] {
        assert_eq!(get(encodings).0, None, "{encodings}");
    }
    let (encoding, body) = get("zstd, gzip");
    assert_eq!(encoding.unwrap(), "gzip");
    let mut text = String::new();
    flate2::read::GzDecoder::new(&body[..])
        .read_to_string(&mut text)
        .unwrap();
    assert!(body.len() * 2 < text.len());

    let metrics = Metrics::parse(text);
    let value = |name| metrics.value(name, &[]).expect(name);
    assert_eq!(metrics.value("pg_up", &[]), None);
    let resident = value("process_resident_memory_bytes") / 1e6 / daemon.process.memory_mb("VmRSS");
    assert!((0.5..2.0).contains(&resident), "{resident}");
    assert!((3.0..value("process_max_fds")).contains(&value("process_open_fds")));
    let age = value("last_poll_timestamp_seconds") - value("process_start_time_seconds");
    assert!((-2.0..PATIENCE.as_secs_f64()).contains(&age), "{age}");
}

drill!(every_read_succeeds, [other_versions, mariadb_11_8]);
async fn every_read_succeeds(server: &Server) {
    server.create_orders().await;
    let folder = Folder::new("queries");
    let file = folder.write(
        "q.yaml",
        "one: {query: SELECT 1 AS n, metrics: [n: {usage: GAUGE}]}",
    );
    let daemon = Daemon::start(&exporting(server).with("custom_queries", [file.to_str()])).await;
    let last = server.pick("exporter_table_sizes", "exporter_slave_status");
    daemon.until_metric("one_n", &[], 1.0).await;
    daemon
        .until_metric("collector_up", &[("collector", last)], 1.0)
        .await;
    daemon
        .metrics_where("every read to succeed", |metrics| {
            let mut collectors = metrics.matching("collector_up", &[]).into_iter();
            collectors.all(|up| up.value == 1.0 || !up.labels["collector"].starts_with("exporter_"))
        })
        .await;
}
