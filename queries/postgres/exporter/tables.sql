-- The largest tables of this database, as of their last vacuum or analysis.
SELECT current_database() AS datname, schemaname, t.relname,
       seq_scan, seq_tup_read, coalesce(idx_scan, 0) AS idx_scan, coalesce(idx_tup_fetch, 0) AS idx_tup_fetch,
       n_tup_ins, n_tup_upd, n_tup_del, n_tup_hot_upd, n_live_tup, n_dead_tup, n_mod_since_analyze,
       coalesce(last_vacuum, 'epoch') AS last_vacuum, coalesce(last_autovacuum, 'epoch') AS last_autovacuum,
       coalesce(last_analyze, 'epoch') AS last_analyze, coalesce(last_autoanalyze, 'epoch') AS last_autoanalyze,
       vacuum_count, autovacuum_count, analyze_count, autoanalyze_count,
       count(*) OVER () AS rows_total
FROM pg_stat_user_tables AS t
JOIN pg_class ON oid = relid
ORDER BY relpages DESC, relid
LIMIT :max_tables;
