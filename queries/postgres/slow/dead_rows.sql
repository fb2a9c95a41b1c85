-- This database's tables with the most dead rows. pg_stat_all_tables would work out all its other columns too.
SELECT nspname, relname, dead_rows, pg_stat_get_live_tuples(worst.oid) AS live_rows
FROM (SELECT oid, relname, relnamespace, pg_stat_get_dead_tuples(oid) AS dead_rows
      FROM pg_class
      WHERE relkind IN ('r', 'm')
      ORDER BY dead_rows DESC
      LIMIT :most) worst
JOIN pg_namespace ON pg_namespace.oid = relnamespace
WHERE dead_rows > 0;
