-- What each statement has cost, without its text. Times are picoseconds. The row with no digest sums up
-- the statements that found the table full.
-- Digests record no user. dbtriage has no default schema and reads only the server's own state, so that is
-- what is left out, together with the statements around an EXPLAIN. MariaDB has been seen to file the one
-- that opens our batches under a schema.
SELECT schema_name AS db, digest, count_star AS calls, sum_timer_wait AS time, sum_lock_time AS lock_time,
       sum_rows_examined AS work, sum_rows_sent AS rows_sent, sum_rows_affected AS rows_changed,
       sum_no_index_used AS scans
FROM performance_schema.events_statements_summary_by_digest
WHERE digest IS NULL
   OR NOT (digest_text LIKE 'EXPLAIN %' OR digest_text LIKE 'USE %' OR digest_text LIKE 'PREPARE %'
           OR digest_text LIKE 'SELECT `concat_ws` % AS `monitor_user` %'
           OR schema_name IS NULL
              AND digest_text REGEXP '^(SHOW|SET|XA RECOVER)|(performance|information)_schema|`mysql` [.]|@@|aurora_');
