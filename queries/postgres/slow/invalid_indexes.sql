-- A concurrent build or drop is invalid while it runs, and holds ShareUpdateExclusiveLock on its table throughout. A standby
-- cannot see that lock. A partitioned index (relkind I) is invalid until each partition has its own.
SELECT nspname, t.relname AS table_name, i.relname AS index_name, indisunique, indisready,
       i.relname ~ '_cc(new|old)[0-9]*$' AS is_reindex_leftover
FROM pg_index
JOIN pg_class i ON i.oid = indexrelid
JOIN pg_class t ON t.oid = indrelid
JOIN pg_namespace n ON n.oid = t.relnamespace
WHERE NOT indisvalid AND i.relkind = 'i' AND i.relpersistence <> 't' AND NOT pg_is_in_recovery()
  AND indexrelid NOT IN (SELECT index_relid FROM pg_stat_progress_create_index WHERE datname = current_database() AND index_relid IS NOT NULL)
  AND indrelid NOT IN (
    SELECT relation FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE locktype = 'relation' AND mode = 'ShareUpdateExclusiveLock' AND granted
      AND datname = current_database() AND backend_type <> 'autovacuum worker')
ORDER BY indexrelid
LIMIT :most;
