-- The tables that these sessions have open.
SELECT DISTINCT object_schema, object_name
FROM performance_schema.table_handles
WHERE owner_thread_id IN (SELECT thread_id FROM performance_schema.threads WHERE processlist_id IN (:ids))
  AND object_type = 'TABLE' AND object_schema <> 'mysql'
LIMIT 4;
