-- Every table, view and sequence, with the sizes that the last VACUUM or ANALYZE recorded. This takes no lock on them.
SELECT c.oid, n.nspname, c.relname, c.relkind, c.relpersistence = 'u' AS is_unlogged,
       (c.relpages::bigint + coalesce(toast.relpages, 0)) * current_setting('block_size')::bigint AS bytes,
       CASE WHEN c.relkind <> 'p' THEN greatest(c.reltuples::bigint, pg_stat_get_live_tuples(c.oid)) END AS row_count,
       (SELECT json_agg(inhparent::bigint) FROM pg_inherits WHERE inhrelid = c.oid) AS parents,
       CASE WHEN c.relkind IN ('v', 'm') THEN
         (SELECT json_agg(DISTINCT refobjid::bigint) FROM pg_rewrite r
          JOIN pg_depend ON classid = 'pg_rewrite'::regclass AND objid = r.oid AND refclassid = 'pg_class'::regclass
          WHERE ev_class = c.oid AND refobjid <> c.oid) END AS sources,
       c.relhasrules AND EXISTS (SELECT FROM pg_rewrite WHERE ev_class = c.oid AND ev_type <> '1') AS has_rules,
       c.oid IN (SELECT partdefid FROM pg_partitioned_table) AS is_default_partition,
       c.relname = ANY (ARRAY[:names]::name[])
         OR c.oid IN (SELECT indrelid FROM pg_index JOIN pg_class i ON i.oid = indexrelid
                      WHERE i.relname = ANY (ARRAY[:names]::name[])) AS is_named
FROM pg_class c
JOIN pg_namespace n ON n.oid = c.relnamespace
LEFT JOIN pg_class toast ON toast.oid = c.reltoastrelid
WHERE c.relkind IN ('r', 'p', 'f', 'v', 'm', 'S') AND c.relpersistence <> 't'
  AND n.nspname NOT IN ('pg_catalog', 'information_schema');
