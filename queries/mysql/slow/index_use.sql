-- Use of the indexes of :tables. The row with no index counts scans and inserts.
SELECT object_schema AS table_schema, object_name AS table_name, index_name
FROM performance_schema.table_io_waits_summary_by_index_usage
WHERE object_type = 'TABLE' AND (:tables) AND count_star > 0;
