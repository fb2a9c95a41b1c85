//! The series of mysqld_exporter.

use super::layout::Becomes::{Label, Metric, Suffix};
use super::layout::{Info, Read, Table, counter, gauge, left_out, rule};
use crate::sample::FamilyType::{Counter, Gauge, Untyped};
use crate::sample::{Collector, Family};
use crate::source::{Sql, mysql, query};

const PAGES: &str = "mysql_global_status_buffer_pool_pages";
const PAGES_HELP: &str = "Pages of InnoDB's buffer pool.";

#[rustfmt::skip]
pub(super) const READS: &[Read] = &[
    Read {
        name: "global_status",
        known_as: Some("collect.global_status"),
        query: |_| Some(query!("mysql/exporter/status")),
        rules: &[
            rule("com_*", Label("mysql_global_status_commands_total", "command"), Counter, "Statements run."),
            rule("handler_*", Label("mysql_global_status_handlers_total", "handler"), Counter, "Calls of storage engines."),
            rule("connection_errors_*", Label("mysql_global_status_connection_errors_total", "error"), Counter, "Connections that failed."),
            rule("innodb_rows_*", Label("mysql_global_status_innodb_row_ops_total", "operation"), Counter, "Rows that InnoDB has handled."),
            rule("performance_schema_*", Label("mysql_global_status_performance_schema_lost_total", "instrumentation"), Counter,
                 "What the Performance Schema had no room for."),
            rule("innodb_buffer_pool_pages_data", Label(PAGES, "state"), Gauge, PAGES_HELP),
            rule("innodb_buffer_pool_pages_free", Label(PAGES, "state"), Gauge, PAGES_HELP),
            rule("innodb_buffer_pool_pages_misc", Label(PAGES, "state"), Gauge, PAGES_HELP),
            rule("innodb_buffer_pool_pages_old", Label(PAGES, "state"), Gauge, PAGES_HELP),
            rule("innodb_buffer_pool_pages_dirty", Metric("mysql_global_status_buffer_pool_dirty_pages"), Gauge,
                 "Pages of InnoDB's buffer pool that have yet to be written."),
            left_out("innodb_buffer_pool_pages_total"),
            rule("innodb_buffer_pool_pages_*", Label("mysql_global_status_buffer_pool_page_changes_total", "operation"), Counter,
                 "Pages of InnoDB's buffer pool that have changed their state."),
            rule("*", Suffix("mysql_global_status_"), Untyped, "A row of SHOW GLOBAL STATUS."),
        ],
        infos: &[Info { metric: "mysql_galera_status_info", labels: &[
            ("wsrep_local_state_uuid", "wsrep_local_state_uuid"),
            ("wsrep_cluster_state_uuid", "wsrep_cluster_state_uuid"),
            ("wsrep_provider_version", "wsrep_provider_version"),
        ], help: "Always 1; the labels give this Galera node's state." }],
        ..Read::PLAIN
    },
    Read {
        name: "global_variables",
        known_as: Some("collect.global_variables"),
        query: |_| Some(query!("mysql/exporter/variables")),
        rules: &[
            // It may be all digits.
            left_out("report_password"),
            rule("*", Suffix("mysql_global_variables_"), Gauge, "A row of SHOW GLOBAL VARIABLES."),
        ],
        infos: &[
            Info { metric: "mysql_version_info", labels: &[
                ("version", "version"), ("innodb_version", "innodb_version"), ("version_comment", "version_comment"),
            ], help: "Always 1; the labels give the server's version." },
            Info { metric: "mysql_transaction_isolation", labels: &[("level", "transaction_isolation")], help: ISOLATION_HELP },
            Info { metric: "mysql_transaction_isolation", labels: &[("level", "tx_isolation")], help: ISOLATION_HELP },
            Info { metric: "mysql_galera_variables_info", labels: &[("wsrep_cluster_name", "wsrep_cluster_name")],
                   help: "Always 1; the label names the Galera cluster." },
        ],
        ..Read::PLAIN
    },
    Read {
        name: "innodb_cmp",
        known_as: Some("collect.info_schema.innodb_cmp"),
        query: |_| Some(query!("mysql/exporter/compression")),
        tables: &[Table { prefix: "mysql_info_schema_innodb_cmp_", labels: &["page_size"], columns: &[
            counter("compress_ops", "Attempts to compress a page.").named("compress_ops_total"),
            counter("compress_ops_ok", "Pages compressed.").named("compress_ops_ok_total"),
            counter("compress_time", "Time spent compressing pages.").named("compress_time_seconds_total"),
            counter("uncompress_ops", "Pages uncompressed.").named("uncompress_ops_total"),
            counter("uncompress_time", "Time spent uncompressing pages.").named("uncompress_time_seconds_total"),
        ], ..Table::PLAIN }],
        ..Read::PLAIN
    },
    Read {
        name: "innodb_cmpmem",
        known_as: Some("collect.info_schema.innodb_cmpmem"),
        query: |_| Some(query!("mysql/exporter/compression_memory")),
        tables: &[Table { prefix: "mysql_info_schema_innodb_cmpmem_", labels: &["buffer_pool", "page_size"], columns: &[
            counter("pages_used", "Blocks in use for compressed pages.").named("pages_used_total"),
            counter("pages_free", "Blocks free for compressed pages.").named("pages_free_total"),
            counter("relocation_ops", "Blocks moved.").named("relocation_ops_total"),
            counter("relocation_time", "Time spent moving blocks.").named("relocation_time_seconds_total").per(1e3),
        ], ..Table::PLAIN }],
        ..Read::PLAIN
    },
    Read {
        name: "innodb_metrics",
        query: |_| Some(query!("mysql/exporter/history_list")),
        needs: Some(Collector::HistoryList),
        tables: &[Table { prefix: "mysql_info_schema_innodb_metrics_", columns: &[
            gauge("count", "Length of InnoDB's history list.").named("transaction_trx_rseg_history_len"),
        ], ..Table::PLAIN }],
        ..Read::PLAIN
    },
    Read {
        name: "processlist",
        query: |server| Some(query!("mysql/exporter/processlist").bind("list", match server.is_mysql_8_or_later() {
            true => query!("mysql/exporter/threads").into_fragment(),
            false => Sql::constant("information_schema.processlist"),
        })),
        needs: Some(Collector::Sessions),
        tables: &[Table { prefix: "mysql_info_schema_processlist_", labels: &["command", "state"], columns: &[
            gauge("threads", "Sessions."),
            gauge("seconds", "The time that those sessions have been in that state, summed."),
        ], ..Table::PLAIN }],
        ..Read::PLAIN
    },
    Read {
        name: "slave_status",
        known_as: Some("collect.slave_status"),
        query: |server| Some(mysql::replica_status(server)),
        needs: Some(Collector::Replication),
        // It waits for the replication threads' locks.
        may_be_costly: true,
        tables: &[Table {
            prefix: "mysql_slave_status_",
            labels: &["channel_name", "connection_name", "master_host", "master_uuid"],
            others: Some("A column of SHOW REPLICA STATUS."),
            ..Table::PLAIN
        }],
        ..Read::PLAIN
    },
];

const ISOLATION_HELP: &str = "Always 1; the label is the default isolation level.";

const OLDER_WORDS: [(&str, &str); 2] = [("replica", "slave"), ("source", "master")];

/// Adds a twin for each family that MySQL has renamed, unless the server still gives the older name itself.
pub(super) fn add_older_names(families: &mut Vec<Family>) {
    let twin = |family: &Family| {
        let older = |word| OLDER_WORDS.iter().find(|(newer, _)| *newer == word);
        let mut words = family.name.split('_');
        let respelt = (words.clone()).map(|word| older(word).map_or(word, |(_, older)| *older));
        words.find_map(older)?;
        let name = Vec::from_iter(respelt).join("_");
        (families.iter().all(|other| other.name != name)).then(|| Family {
            name,
            ..family.clone()
        })
    };
    let twins = Vec::from_iter(families.iter().filter_map(twin));
    families.extend(twins);
}
