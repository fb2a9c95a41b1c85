SELECT current_database() AS datname, schemaname, t.relname,
       heap_blks_read AS heap_blocks_read, heap_blks_hit AS heap_blocks_hit,
       coalesce(idx_blks_read, 0) AS idx_blocks_read, coalesce(idx_blks_hit, 0) AS idx_blocks_hit,
       coalesce(toast_blks_read, 0) AS toast_blocks_read, coalesce(toast_blks_hit, 0) AS toast_blocks_hit,
       coalesce(tidx_blks_read, 0) AS tidx_blocks_read, coalesce(tidx_blks_hit, 0) AS tidx_blocks_hit,
       count(*) OVER () AS rows_total
FROM pg_statio_user_tables AS t
JOIN pg_class ON oid = relid
ORDER BY relpages DESC, relid
LIMIT :max_tables;
