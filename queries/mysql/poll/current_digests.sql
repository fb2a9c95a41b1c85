-- The digests of the latest statements of the threads in :threads. MySQL 5.7 and MariaDB have one only once its
-- statement has ended. The sum keeps the index out of it, each look-up in which walks all threads.
SELECT current_schema AS db, digest, sql_text
FROM performance_schema.events_statements_current
WHERE thread_id + 0 IN (:threads) AND nesting_event_level = 0 AND digest IS NOT NULL;
