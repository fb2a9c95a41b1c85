-- Measuring a table locks it and its indexes, so one with an exclusive lock, held or asked for, is passed over.
SELECT current_database() AS datname, schemaname, relname, pg_total_relation_size(oid) AS size_bytes, rows_total
FROM (SELECT c.oid, nspname AS schemaname, relname, count(*) OVER () AS rows_total
      FROM pg_class AS c
      JOIN pg_namespace AS n ON n.oid = relnamespace
      WHERE relkind IN ('r', 'm', 'p') AND nspname NOT IN ('pg_catalog', 'information_schema')
      ORDER BY relpages DESC, c.oid
      LIMIT :max_tables) AS largest
WHERE oid NOT IN (SELECT coalesce(indrelid, relation)
                  FROM pg_locks
                  LEFT JOIN pg_index ON indexrelid = relation
                  WHERE mode = 'AccessExclusiveLock' AND relation IS NOT NULL);
