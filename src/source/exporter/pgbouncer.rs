//! The series of pgbouncer_exporter.

use super::layout::Becomes::Metric;
use super::layout::{Read, Table, counter, gauge, rule};
use crate::sample::FamilyType::Gauge;
use crate::source::query;

#[rustfmt::skip]
pub(super) const READS: &[Read] = &[
    Read {
        name: "version",
        query: |_| Some(query!("pgbouncer/poll/version")),
        tables: &[Table { prefix: "pgbouncer_version_", labels: &["version"], columns: &[
            gauge("version", "Always 1; the label is PgBouncer's version.").named("info").always_one(),
        ], ..Table::PLAIN }],
        ..Read::PLAIN
    },
    Read {
        name: "lists",
        query: |_| Some(query!("pgbouncer/exporter/lists")),
        rules: &[
            rule("databases", Metric("pgbouncer_databases"), Gauge, "Databases."),
            rule("users", Metric("pgbouncer_users"), Gauge, "Users."),
            rule("pools", Metric("pgbouncer_pools"), Gauge, "Pools."),
            rule("free_clients", Metric("pgbouncer_free_clients"), Gauge, "Spare records for clients."),
            rule("used_clients", Metric("pgbouncer_used_clients"), Gauge, "Clients."),
            rule("login_clients", Metric("pgbouncer_login_clients"), Gauge, "Clients that are logging in."),
            rule("free_servers", Metric("pgbouncer_free_servers"), Gauge, "Spare records for server connections."),
            rule("used_servers", Metric("pgbouncer_used_servers"), Gauge, "Server connections."),
            rule("dns_names", Metric("pgbouncer_cached_dns_names"), Gauge, "Host names in the cache."),
            rule("dns_zones", Metric("pgbouncer_cached_dns_zones"), Gauge, "DNS zones in the cache."),
            rule("dns_queries", Metric("pgbouncer_in_flight_dns_queries"), Gauge, "DNS look-ups under way."),
        ],
        ..Read::PLAIN
    },
    Read {
        name: "config",
        query: |_| Some(query!("pgbouncer/poll/config")),
        rules: &[
            rule("max_client_conn", Metric("pgbouncer_config_max_client_connections"), Gauge, "Clients that may connect."),
            rule("max_user_connections", Metric("pgbouncer_config_max_user_connections"), Gauge,
                 "Server connections that one user may have; 0 for any number."),
        ],
        ..Read::PLAIN
    },
    Read {
        name: "databases",
        query: |_| Some(query!("pgbouncer/poll/databases")),
        tables: &[Table { prefix: "pgbouncer_databases_", labels: &[
            "database", "force_user", "host", "name", "pool_mode", "port",
        ], columns: &[
            gauge("pool_size", "Server connections that each pool may have."),
            gauge("reserve_pool", RESERVE_HELP),
            // Its name from 1.24 on.
            gauge("reserve_pool_size", RESERVE_HELP).named("reserve_pool"),
            gauge("max_connections", "Server connections that all its pools may have; 0 for any number."),
            gauge("current_connections", "Server connections."),
            gauge("paused", "1 while it is paused."),
            gauge("disabled", "1 while it refuses new clients."),
        ], ..Table::PLAIN }],
        ..Read::PLAIN
    },
    Read {
        name: "pools",
        query: |_| Some(query!("pgbouncer/poll/pools")),
        tables: &[Table { prefix: "pgbouncer_pools_", labels: &["database", "user"], columns: &[
            gauge("cl_active", "Clients that have a server connection or need none.").named("client_active_connections"),
            gauge("cl_waiting", "Clients that wait for a server connection.").named("client_waiting_connections"),
            gauge("cl_active_cancel_req", "Cancel requests that have been passed on.").named("client_active_cancel_connections"),
            gauge("cl_waiting_cancel_req", "Cancel requests yet to be passed on.").named("client_waiting_cancel_connections"),
            gauge("sv_active", "Server connections lent to a client.").named("server_active_connections"),
            gauge("sv_active_cancel", "Server connections that carry a cancel request.").named("server_active_cancel_connections"),
            gauge("sv_being_canceled", "Server connections held back until a cancel ends.").named("server_being_canceled_connections"),
            gauge("sv_idle", "Server connections ready for a client.").named("server_idle_connections"),
            gauge("sv_used", "Idle server connections that are due for a check.").named("server_used_connections"),
            gauge("sv_tested", "Server connections being checked or reset.").named("server_testing_connections"),
            gauge("sv_login", "Server connections that are logging in.").named("server_login_connections"),
            gauge("maxwait", "How long the first in the queue has waited.").named("client_maxwait_seconds"),
        ], ..Table::PLAIN }],
        ..Read::PLAIN
    },
    Read {
        name: "stats",
        query: |_| Some(query!("pgbouncer/poll/stats")),
        tables: &[Table { prefix: "pgbouncer_stats_", labels: &["database"], columns: &[
            counter("total_query_count", "Statements passed on.").named("queries_pooled_total"),
            counter("total_query_time", "Time that statements have run.").named("queries_duration_seconds_total").per(1e6),
            counter("total_xact_count", "Transactions passed on.").named("sql_transactions_pooled_total"),
            counter("total_xact_time", "Time that transactions have been open.").named("server_in_transaction_seconds_total").per(1e6),
            counter("total_wait_time", "Time that clients have waited for a server.").named("client_wait_seconds_total").per(1e6),
            counter("total_received", "Bytes from clients.").named("received_bytes_total"),
            counter("total_sent", "Bytes to clients.").named("sent_bytes_total"),
            counter("total_client_parse_count", "Statements that clients have prepared.").named("client_parses_total"),
            counter("total_server_parse_count", "Statements prepared on servers.").named("server_parses_total"),
            counter("total_bind_count", "Prepared statements run.").named("binds_total"),
        ], ..Table::PLAIN }],
        ..Read::PLAIN
    },
];

const RESERVE_HELP: &str = "Further server connections for clients that have waited.";
