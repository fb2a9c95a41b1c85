-- Whether pg_stat_statements is loaded, and where its functions are if this database has them.
SELECT current_setting('pg_stat_statements.track', true) AS tracked,
       current_setting('pg_stat_statements.max', true) IS NOT NULL AS is_loaded,
       current_setting('compute_query_id', true) AS computes_ids,
       pg_has_role('pg_read_all_stats', 'USAGE') AS sees_all,
       current_user AS monitor_user,
       (SELECT n.nspname FROM pg_extension AS e JOIN pg_namespace AS n ON n.oid = e.extnamespace
        WHERE e.extname = 'pg_stat_statements') AS schema;
