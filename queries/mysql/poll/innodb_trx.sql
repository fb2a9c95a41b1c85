-- InnoDB's transactions. Times are in the system's zone, as our session is. The server serves this from
-- a cache that it refreshes only after 100 ms without a reader.
SELECT trx_id, trx_mysql_thread_id AS id, trx_state, trx_isolation_level, trx_operation_state,
       trx_requested_lock_id, trx_rows_locked, trx_rows_modified,
       timestampdiff(SECOND, trx_started, now()) AS seconds,
       timestampdiff(SECOND, trx_wait_started, now()) AS wait_seconds
FROM information_schema.innodb_trx;
