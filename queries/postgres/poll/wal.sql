-- Where the WAL ends, and the settings that replication goes by. Aurora tells the end only with logical decoding on.
SELECT CASE WHEN pg_is_in_recovery() THEN greatest(pg_last_wal_receive_lsn(), pg_last_wal_replay_lsn())
            WHEN NOT :is_aurora::bool OR current_setting('wal_level') = 'logical' THEN pg_current_wal_flush_lsn() END - '0/0' AS position,
       pg_size_bytes(current_setting('max_wal_size')) AS max_wal_bytes,
       concat_ws(' ', current_setting('max_connections'), current_setting('max_worker_processes'),
                 current_setting('max_wal_senders'), current_setting('max_prepared_transactions'),
                 current_setting('max_locks_per_transaction')) AS shared_limits,
       EXISTS (SELECT subname FROM pg_subscription) AS subscribes;
