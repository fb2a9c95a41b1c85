//! The series of postgres_exporter.

use super::layout::{Becomes, Read, Table, counter, gauge, rule, untyped};
use super::{MAX_ROWS, MAX_TABLES};
use crate::sample::{Collector, FamilyType};
use crate::source::postgres::providers_own_databases;
use crate::source::{Sql, query};

const TABLE_LABELS: &[&str] = &["datname", "schemaname", "relname"];

#[rustfmt::skip]
pub(super) const READS: &[Read] = &[
    Read {
        name: "version",
        query: |_| Some(query!("postgres/exporter/version")),
        tables: &[
            Table { prefix: "pg_", labels: &["server", "short_version", "version"], columns: &[
                untyped("static", "Always 1; the labels give the server's version."),
            ], ..Table::PLAIN },
            Table { prefix: "pg_postmaster_", columns: &[
                gauge("start_time_seconds", "When the server started."),
            ], ..Table::PLAIN },
        ],
        ..Read::PLAIN
    },
    Read {
        name: "settings",
        query: |_| Some(query!("postgres/exporter/settings")),
        rules: &[rule("*", Becomes::Suffix("pg_settings_"), FamilyType::Gauge, "A setting of the server.")],
        ..Read::PLAIN
    },
    Read {
        name: "stat_database",
        known_as: Some("stat_database"),
        query: |server| {
            let newer = if server.version.major >= 14 { ", active_time" } else { "" };
            Some(query!("postgres/exporter/databases").bind("newer_columns", Sql::constant(newer)))
        },
        tables: &[Table { prefix: "pg_stat_database_", labels: &["datid", "datname"], columns: &[
            gauge("numbackends", "Sessions connected now."),
            counter("xact_commit", "Transactions committed."),
            counter("xact_rollback", "Transactions rolled back."),
            counter("blks_read", "Blocks that were not in shared buffers."),
            counter("blks_hit", "Blocks found in shared buffers."),
            counter("tup_returned", "Rows and index entries that scans have read."),
            counter("tup_fetched", "Rows fetched through indexes."),
            counter("tup_inserted", "Rows inserted."),
            counter("tup_updated", "Rows updated."),
            counter("tup_deleted", "Rows deleted."),
            counter("conflicts", "Statements cancelled by recovery."),
            counter("temp_files", "Temporary files made."),
            counter("temp_bytes", "Bytes written to temporary files."),
            counter("deadlocks", "Deadlocks found."),
            counter("blk_read_time", "Milliseconds spent reading blocks."),
            counter("blk_write_time", "Milliseconds spent writing blocks."),
            counter("stats_reset", "When these counters were last reset, or 0."),
            counter("active_time", "Time spent running statements.").named("active_time_seconds_total").per(1e3),
        ], ..Table::PLAIN }],
        ..Read::PLAIN
    },
    Read {
        name: "conflicts",
        query: |_| Some(query!("postgres/exporter/conflicts")),
        tables: &[Table { prefix: "pg_stat_database_conflicts_", labels: &["datid", "datname", "server"], columns: &[
            counter("confl_tablespace", "Statements cancelled for a dropped tablespace."),
            counter("confl_lock", "Statements cancelled for a lock."),
            counter("confl_snapshot", "Statements cancelled for an old snapshot."),
            counter("confl_bufferpin", "Statements cancelled for a pinned buffer."),
            counter("confl_deadlock", "Statements cancelled for a deadlock with recovery."),
        ], others: Some("A column of pg_stat_database_conflicts.") }],
        ..Read::PLAIN
    },
    Read {
        name: "roles",
        known_as: Some("roles"),
        query: |_| Some(query!("postgres/exporter/roles").bind("max_rows", MAX_ROWS)),
        tables: &[Table { prefix: "pg_roles_", labels: &["rolname"], columns: &[
            gauge("connection_limit", "Connections that the role may hold; -1 for any number."),
        ], ..Table::PLAIN }],
        ..Read::PLAIN
    },
    Read {
        name: "stat_activity",
        query: |_| Some(query!("postgres/exporter/activity").bind("max_rows", MAX_ROWS)),
        needs: Some(Collector::Sessions),
        tables: &[Table { prefix: "pg_stat_activity_", labels: &[
            "application_name", "backend_type", "datname", "server", "state", "usename", "wait_event", "wait_event_type",
        ], columns: &[
            gauge("count", "Sessions."),
            gauge("max_tx_duration", "Seconds that the oldest of their transactions has been open."),
        ], ..Table::PLAIN }],
        ..Read::PLAIN
    },
    Read {
        name: "replication",
        known_as: Some("replication"),
        query: |server| Some(match server.is_aurora() {
            true => query!("postgres/exporter/recovery_aurora"),
            false => query!("postgres/exporter/recovery"),
        }),
        tables: &[Table { prefix: "pg_replication_", columns: &[
            gauge("is_replica", "1 on a standby."),
            gauge("lag_seconds", "Age of the last replayed transaction, while more is left to replay."),
            gauge("last_replay_seconds", "Age of the last replayed transaction."),
        ], ..Table::PLAIN }],
        ..Read::PLAIN
    },
    Read {
        name: "stat_replication",
        query: |server| server.has_wal().then(|| query!("postgres/exporter/senders")),
        needs: Some(Collector::Sessions),
        tables: &[Table { prefix: "pg_stat_replication_", labels: &[
            "application_name", "client_addr", "server", "slot_name", "state",
        ], columns: &[
            gauge("pg_current_wal_lsn_bytes", "This server's position in the WAL."),
            gauge("pg_wal_lsn_diff", "Bytes that the standby has yet to replay."),
            untyped("reply_time", "When the standby last answered."),
        ], ..Table::PLAIN }],
        ..Read::PLAIN
    },
    Read {
        name: "replication_slot",
        known_as: Some("replication_slot"),
        query: |server| server.has_wal().then(|| query!("postgres/exporter/slots")),
        tables: &[
            Table { prefix: "pg_replication_slots_", labels: &["database", "server", "slot_name"], columns: &[
                gauge("active", "1 while the slot is in use."),
                gauge("pg_wal_lsn_diff", "Bytes of WAL that the slot retains."),
            ], ..Table::PLAIN },
            Table { prefix: "pg_replication_slot_", labels: &["slot_name", "slot_type"], columns: &[
                gauge("active", "1 while the slot is in use.").named("slot_is_active"),
                gauge("current_wal_lsn", "This server's position in the WAL.").named("slot_current_wal_lsn"),
                gauge("confirmed_flush_lsn", "The position that its consumer has confirmed.").named("slot_confirmed_flush_lsn"),
                gauge("safe_wal_size", "WAL that may be written before the slot is lost.").named("safe_wal_size_bytes"),
            ], ..Table::PLAIN },
            Table { prefix: "pg_replication_slot_", labels: &["slot_name", "slot_type", "wal_status"], columns: &[
                gauge("has_wal_status", "Always 1; the label says whether the slot's WAL is kept.").named("wal_status"),
            ], ..Table::PLAIN },
        ],
        ..Read::PLAIN
    },
    Read {
        name: "stat_archiver",
        query: |_| Some(query!("postgres/exporter/archiver")),
        tables: &[Table { prefix: "pg_stat_archiver_", labels: &["server"], columns: &[
            counter("archived_count", "WAL segments archived."),
            counter("failed_count", "Failed attempts to archive a segment."),
            gauge("last_archive_age", "Seconds since a segment was last archived."),
        ], ..Table::PLAIN }],
        ..Read::PLAIN
    },
    Read {
        name: "stat_bgwriter",
        known_as: Some("stat_bgwriter"),
        query: |server| Some(match server.version.major {
            17.. => query!("postgres/exporter/bgwriter_17"),
            _ => query!("postgres/exporter/bgwriter"),
        }),
        tables: &[Table { prefix: "pg_stat_bgwriter_", columns: &[
            counter("checkpoints_timed", "Checkpoints that the clock asked for.").named("checkpoints_timed_total"),
            counter("checkpoints_req", "Checkpoints that something else asked for.").named("checkpoints_req_total"),
            counter("checkpoint_write_time", "Milliseconds that checkpoints spent writing.").named("checkpoint_write_time_total"),
            counter("checkpoint_sync_time", "Milliseconds that checkpoints spent syncing.").named("checkpoint_sync_time_total"),
            counter("buffers_checkpoint", "Buffers written by checkpoints.").named("buffers_checkpoint_total"),
            counter("buffers_clean", "Buffers written by the background writer.").named("buffers_clean_total"),
            counter("maxwritten_clean", "Rounds of the background writer that hit its limit.").named("maxwritten_clean_total"),
            counter("buffers_backend", "Buffers that backends wrote themselves.").named("buffers_backend_total"),
            counter("buffers_backend_fsync", "Syncs that backends ran themselves.").named("buffers_backend_fsync_total"),
            counter("buffers_alloc", "Buffers allocated.").named("buffers_alloc_total"),
            counter("stats_reset", "When these counters were last reset.").named("stats_reset_total"),
        ], ..Table::PLAIN }],
        ..Read::PLAIN
    },
    Read {
        name: "locks",
        known_as: Some("locks"),
        query: |_| Some(query!("postgres/exporter/locks")),
        needs: Some(Collector::Locks),
        may_be_costly: true,
        tables: &[Table { prefix: "pg_locks_", labels: &["datname", "mode"], columns: &[
            gauge("count", "Locks held or asked for."),
        ], ..Table::PLAIN }],
        ..Read::PLAIN
    },
    Read {
        name: "wal",
        known_as: Some("wal"),
        query: |server| (!server.is_aurora()).then(|| query!("postgres/exporter/wal")),
        may_be_costly: true,
        tables: &[Table { prefix: "pg_wal_", columns: &[
            gauge("segments", "Segments in pg_wal."),
            gauge("size_bytes", "Size of the segments in pg_wal."),
        ], ..Table::PLAIN }],
        ..Read::PLAIN
    },
    Read {
        name: "database",
        known_as: Some("database"),
        query: |_| Some(query!("postgres/exporter/database_sizes").bind("providers_own", providers_own_databases())),
        may_be_costly: true,
        tables: &[Table { prefix: "pg_database_", labels: &["datname"], columns: &[
            gauge("connection_limit", "Connections that the database admits; -1 for any number."),
            gauge("size_bytes", "Size of the database's files."),
        ], ..Table::PLAIN }],
        ..Read::PLAIN
    },
    Read {
        name: "stat_user_tables",
        known_as: Some("stat_user_tables"),
        query: |_| Some(query!("postgres/exporter/tables").bind("max_tables", MAX_TABLES)),
        may_be_costly: true,
        tables: &[Table { prefix: "pg_stat_user_tables_", labels: TABLE_LABELS, columns: &[
            counter("seq_scan", "Sequential scans."),
            counter("seq_tup_read", "Rows that sequential scans have read."),
            counter("idx_scan", "Index scans."),
            counter("idx_tup_fetch", "Rows that index scans have fetched."),
            counter("n_tup_ins", "Rows inserted."),
            counter("n_tup_upd", "Rows updated."),
            counter("n_tup_del", "Rows deleted."),
            counter("n_tup_hot_upd", "Rows updated with no new index entry."),
            gauge("n_live_tup", "Live rows, as estimated."),
            gauge("n_dead_tup", "Dead rows, as estimated."),
            gauge("n_mod_since_analyze", "Rows changed since the last analysis, as estimated."),
            gauge("last_vacuum", "When it was last vacuumed by hand, or 0."),
            gauge("last_autovacuum", "When autovacuum last vacuumed it, or 0."),
            gauge("last_analyze", "When it was last analysed by hand, or 0."),
            gauge("last_autoanalyze", "When autovacuum last analysed it, or 0."),
            counter("vacuum_count", "Vacuums by hand."),
            counter("autovacuum_count", "Vacuums by autovacuum."),
            counter("analyze_count", "Analyses by hand."),
            counter("autoanalyze_count", "Analyses by autovacuum."),
        ], ..Table::PLAIN }],
        ..Read::PLAIN
    },
    Read {
        name: "statio_user_tables",
        known_as: Some("statio_user_tables"),
        query: |_| Some(query!("postgres/exporter/table_blocks").bind("max_tables", MAX_TABLES)),
        may_be_costly: true,
        tables: &[Table { prefix: "pg_statio_user_tables_", labels: TABLE_LABELS, columns: &[
            counter("heap_blocks_read", "Blocks of the table that were not in shared buffers."),
            counter("heap_blocks_hit", "Blocks of the table found in shared buffers."),
            counter("idx_blocks_read", "Blocks of its indexes that were not in shared buffers."),
            counter("idx_blocks_hit", "Blocks of its indexes found in shared buffers."),
            counter("toast_blocks_read", "Blocks of its TOAST table that were not in shared buffers."),
            counter("toast_blocks_hit", "Blocks of its TOAST table found in shared buffers."),
            counter("tidx_blocks_read", "Blocks of its TOAST index that were not in shared buffers."),
            counter("tidx_blocks_hit", "Blocks of its TOAST index found in shared buffers."),
        ], ..Table::PLAIN }],
        ..Read::PLAIN
    },
    Read {
        name: "table_sizes",
        query: |_| Some(query!("postgres/exporter/table_sizes").bind("max_tables", MAX_TABLES)),
        needs: Some(Collector::Locks),
        may_be_costly: true,
        tables: &[Table { prefix: "pg_stat_user_tables_", labels: TABLE_LABELS, columns: &[
            gauge("size_bytes", "Size of the table, with its indexes and TOAST."),
        ], ..Table::PLAIN }],
        ..Read::PLAIN
    },
];
