//! Each real exporter is the oracle for its series: their names, types, labels and values.

use std::collections::BTreeMap;

use super::{exporting, often};
use crate::harness::*;

const MANUAL: &str = include_str!("../../../docs/exporters.md");

/// They describe the exporter's program, and are not counted.
const OF_ITS_RUNTIME: [&str; 6] = [
    "go_",
    "promhttp_",
    "process_network_",
    "postgres_exporter_",
    "mysqld_exporter_",
    "pgbouncer_exporter_",
];

/// They measure whoever serves them, so only their types and labels can agree.
const OF_THE_READER: [&str; 5] = [
    "process_",
    "pg_exporter_last_scrape_duration_seconds",
    "pg_exporter_scrapes_total",
    "pg_scrape_collector_duration_seconds",
    "mysql_exporter_collector_duration_seconds",
];

/// A name, and a label's value if only that series is meant. These may differ, and then count against the 98%.
const LEFT_OUT: &[(&str, &str)] = &[
    ("pg_settings_extra_float_digits", ""),
    (
        "mysql_exporter_collector_success",
        "collect.info_schema.query_response_time",
    ),
    (
        "mysql_exporter_collector_duration_seconds",
        "collect.info_schema.query_response_time",
    ),
    ("mysql_exporter_collector_duration_seconds", "connection"),
    // Each reader sees its own connections at work.
    ("pg_stat_activity_count", MONITOR_USER),
    ("pg_stat_activity_max_tx_duration", MONITOR_USER),
    ("pg_stat_database_numbackends", "shop"),
    ("pg_locks_count", "accesssharelock"),
    ("mysql_global_status_threads_connected", ""),
    ("mysql_global_status_threads_cached", ""),
    ("mysql_global_status_memory_used", ""),
];

fn is_left_out(series: &Series) -> bool {
    LEFT_OUT.iter().any(|(name, value)| {
        series.name == *name && (value.is_empty() || series.labels.values().any(|own| own == value))
    })
}

fn begins_with(series: &Series, prefixes: &[&str]) -> bool {
    prefixes
        .iter()
        .any(|prefix| series.name.starts_with(prefix))
}

type Values = BTreeMap<(String, BTreeMap<String, String>), f64>;

fn values(metrics: &Metrics) -> Values {
    let entry = |series: &Series| {
        let mut labels = series.labels.clone();
        labels.remove("target");
        ((series.name.clone(), labels), series.value)
    };
    metrics.series.iter().map(entry).collect()
}

/// A series agrees once the exporter's value lies between two of ours, read before and after it.
async fn assert_parity(
    what: &str,
    daemon: &Daemon,
    exporter: &Exporter,
    wanted: fn(&Series) -> bool,
) {
    let mut open: Option<Vec<Series>> = None;
    let mut total = 0;
    let left = eventually("every series to agree", async || {
        let before = daemon.metrics().await;
        let theirs = exporter.metrics().await;
        daemon.polls(4).await;
        let after = daemon.metrics().await;
        let (our_types, their_types) = (after.types(), theirs.types());
        let [before, now, after] = [&before, &theirs, &after].map(values);
        let open = open.get_or_insert_with(|| {
            let counted =
                |series: &&Series| wanted(series) && !begins_with(series, &OF_ITS_RUNTIME);
            let all = Vec::from_iter(theirs.series.iter().filter(counted).cloned());
            total = all.len();
            all
        });
        let mut seen = Vec::new();
        open.retain(|series| {
            let key = (series.name.clone(), series.labels.clone());
            let [before, theirs, after] = [&before, &now, &after].map(|all| all.get(&key).copied());
            let has_value = match (before, theirs, after) {
                (_, _, Some(_)) if begins_with(series, &OF_THE_READER) => true,
                (Some(a), Some(theirs), Some(b)) => {
                    let rounding = theirs.abs() * 1e-12;
                    (a.min(b) - rounding..=a.max(b) + rounding).contains(&theirs)
                        || theirs.is_nan() && b.is_nan()
                }
                // It came and went, as the row of a session's momentary wait does, and is not counted.
                (None, None, None) if series.name.starts_with("pg_stat_activity_") => {
                    total -= 1;
                    return false;
                }
                _ => false,
            };
            let types = [&our_types, &their_types].map(|types| types.get(&*series.name));
            let agrees = has_value && types[0] == types[1];
            if !agrees && !is_left_out(series) {
                seen.push(format!(
                    "{key:?}: {theirs:?}, ours {before:?} and {after:?}; {types:?}"
                ));
            }
            !agrees
        });
        match seen.is_empty() {
            true => ensure(open.len() * 50 <= total, &open).map(|()| open.clone()),
            false => Err(seen.join("\n")),
        }
    })
    .await;
    let names = Vec::from_iter(left.iter().map(|series| &series.name));
    println!(
        "{what}: {} of {total} series agree; not {names:?}",
        total - left.len()
    );
    assert!(total >= 10, "{what}: only {total} series");
}

#[test]
fn the_manual_lists_what_is_left_out() {
    for name in OF_ITS_RUNTIME
        .into_iter()
        .chain(LEFT_OUT.iter().map(|(name, _)| *name))
    {
        assert!(MANUAL.contains(&format!("`{name}")), "{name}");
    }
}

drill_by_kind!(a_primary_and_its_replica_have_the_exporters_series, all);
async fn a_primary_and_its_replica_have_the_exporters_series(kind: Kind) {
    programs::folder("exporters_0_17");
    let pair = Pair::of(Server::builder(kind).binlog(), Replica::builder().slot()).await;
    pair.primary.create_orders().await;
    pair.primary.lift_monitor_limit().await;
    pair.until_caught_up().await;
    for (role, server) in [(PRIMARY, &pair.primary), (REPLICA, &*pair.replica)] {
        let mut till = server.session("till").await;
        till.run("BEGIN; SELECT * FROM orders").await;
        // Some of MySQL's global status is of the asking connection's TLS.
        let url = format!("{}?sslmode=disable", server.url());
        let daemon =
            Daemon::start(&often().target(TARGET, &url).with("exporter_metrics", true)).await;
        let exporter = Exporter::of(server).await;
        assert_parity(
            &format!("{} {role}", kind.name()),
            &daemon,
            &exporter,
            |_| true,
        )
        .await;

        // The names that rules and dashboards use, wherever the server has moved them.
        let old_names: &[&str] = match (kind.is_postgres(), role) {
            (true, _) => &[
                "pg_postmaster_start_time_seconds",
                "pg_stat_bgwriter_checkpoints_timed_total",
                "pg_stat_bgwriter_buffers_backend_total",
            ],
            (false, PRIMARY) => &[
                "mysql_info_schema_processlist_threads",
                "mysql_info_schema_innodb_metrics_transaction_trx_rseg_history_len",
            ],
            (false, _) => &[
                "mysql_slave_status_seconds_behind_master",
                "mysql_slave_status_slave_io_running",
                "mysql_slave_status_master_server_id",
            ],
        };
        let has_all = |metrics: &Metrics| {
            old_names
                .iter()
                .all(|name| !metrics.matching(name, &[]).is_empty())
        };
        daemon.metrics_where("the older names", has_all).await;
    }
}

drill!(a_pooler_has_the_exporters_series, postgres_18);
async fn a_pooler_has_the_exporters_series(server: &Server) {
    let settings = ["ignore_startup_parameters = extra_float_digits"];
    for (version, pooler) in [
        ("pgbouncer", PgBouncer::start(server, &settings).await),
        (
            "pgbouncer_1_24",
            PgBouncer::start_1_24(server, &settings).await,
        ),
    ] {
        let mut till = pooler.session("till").await;
        till.run("BEGIN; SELECT 1").await;
        let daemon = Daemon::start(
            &often()
                .target(POOLER, &pooler.url())
                .with("exporter_metrics", true),
        )
        .await;
        let exporter = Exporter::of_pooler(&pooler).await;
        assert_parity(version, &daemon, &exporter, |_| true).await;
        let reserve = daemon
            .metrics()
            .await
            .value("pgbouncer_databases_reserve_pool", &[("name", "shop")]);
        assert_eq!(reserve, Some(0.0));
    }
}

drill!(
    a_queries_file_gives_what_postgres_exporter_makes_of_it,
    postgres
);
async fn a_queries_file_gives_what_postgres_exporter_makes_of_it(server: &Server) {
    server.create_orders().await;
    server.run("GRANT SELECT ON orders TO dbtriage").await;
    let file = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/queries.yaml");
    let daemon = Daemon::start(&exporting(server).with("custom_queries", [file])).await;
    let exporter = Exporter::with_queries(server, file.as_ref()).await;
    assert_parity("queries.yaml", &daemon, &exporter, |series| {
        // The exporter parses `runonserver`, and then runs the query anyway.
        series.name.starts_with("shop_") && series.name != "shop_past_n"
    })
    .await;
    let metrics = daemon.metrics().await;
    assert_eq!(
        metrics.value("shop_orders_ids", &[("size", "é \"small\"")]),
        Some(10.0)
    );
    assert_eq!(
        metrics.value("shop_wait_seconds_bucket", &[("le", "+Inf")]),
        Some(4.0)
    );
    assert_eq!(metrics.value("shop_past_n", &[]), None);
}
