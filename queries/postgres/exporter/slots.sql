SELECT slot_name, slot_type, database, active, wal_status, safe_wal_size,
       written - restart_lsn AS pg_wal_lsn_diff,
       coalesce(written - '0/0', 0) AS current_wal_lsn,
       CASE WHEN active THEN coalesce(confirmed_flush_lsn - '0/0', 0) END AS confirmed_flush_lsn,
       CASE WHEN wal_status IS NOT NULL THEN 1 END AS has_wal_status
FROM pg_replication_slots,
     (SELECT CASE WHEN pg_is_in_recovery() THEN pg_last_wal_receive_lsn() ELSE pg_current_wal_lsn() END AS written) AS wal;
