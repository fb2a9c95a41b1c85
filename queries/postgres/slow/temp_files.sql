-- A temporary file's name holds its backend's pid. Tablespace 1664 is pg_global, which has none.
SELECT coalesce((SELECT leader_pid FROM pg_stat_get_activity(f.pid)), f.pid) AS id, sum(bytes) AS bytes,
       bool_or(f.pid IN (SELECT pid FROM pg_stat_get_progress_info('CREATE INDEX') UNION ALL SELECT pid FROM pg_stat_get_progress_info('CLUSTER'))) AS is_maintenance
FROM (SELECT substring(name FROM '^pgsql_tmp([0-9]{1,9})\.')::int AS pid, sum(size) AS bytes
      FROM pg_tablespace t, LATERAL pg_ls_tmpdir(t.oid)
      WHERE t.oid <> 1664
      GROUP BY 1) AS f
WHERE f.pid IS NOT NULL
GROUP BY 1
ORDER BY 2 DESC;
