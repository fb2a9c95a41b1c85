-- The sessions whose running statement has put a temporary table on disk. A session's tablespace shrinks only when it
-- disconnects, so `bytes` is the most that it has needed.
SELECT s.id, s.size AS bytes, 0 AS is_maintenance
FROM information_schema.innodb_session_temp_tablespaces AS s
WHERE s.state = 'ACTIVE' AND s.purpose = 'INTRINSIC'
  AND EXISTS (SELECT 1 FROM performance_schema.threads JOIN performance_schema.events_statements_current USING (thread_id)
              WHERE processlist_id = s.id AND end_event_id IS NULL AND created_tmp_disk_tables > 0)
ORDER BY s.size DESC;
