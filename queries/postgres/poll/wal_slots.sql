SELECT slot_name, database, active_pid, restart_lsn - '0/0' AS restart, wal_status = 'lost' AS is_lost
FROM pg_replication_slots
ORDER BY restart_lsn;
