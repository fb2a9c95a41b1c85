-- Exact sizes. pg_table_size needs a lock, so it skips the tables on which it would have to queue.
SELECT oid, pg_table_size(oid) AS bytes
FROM pg_class
WHERE oid IN (:tables) AND relkind IN ('r', 'm')
  AND oid NOT IN (SELECT relation FROM pg_locks WHERE mode = 'AccessExclusiveLock' AND relation IS NOT NULL);
