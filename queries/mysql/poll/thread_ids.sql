-- Ties the process list to the Performance Schema's tables. MariaDB gives its replication threads no
-- processlist_id here, so those are tied by the operating system's id.
SELECT thread_id, processlist_id AS id, instrumented /*M!100502 , thread_os_id */
FROM performance_schema.threads
WHERE processlist_id IS NOT NULL OR name IN ('thread/sql/slave_io', 'thread/sql/slave_sql', 'thread/sql/rpl_parallel_thread');
