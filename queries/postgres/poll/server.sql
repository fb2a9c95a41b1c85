-- Which server this is, and what our role may see of it.
SELECT extract(epoch FROM pg_postmaster_start_time()) || '/' || current_setting('port') AS identity,
       pg_backend_pid() AS connection_id,
       current_user AS monitor_user,
       current_setting('server_version') AS version,
       pg_is_in_recovery() AS is_replica,
       extract(epoch FROM now() - pg_postmaster_start_time()) AS uptime_seconds,
       -- USAGE, not MEMBER: a NOINHERIT member sees nothing.
       pg_has_role('pg_read_all_stats', 'USAGE') AS sees_all_sessions,
       current_setting('track_activities') AS tracks_activities,
       current_setting('track_counts') AS tracks_counts,
       current_setting('max_prepared_transactions') <> '0' AS allows_prepared,
       -- Aurora's functions need not be in pg_proc.
       to_regprocedure('aurora_version()') IS NOT NULL
         OR strpos(current_setting('rds.extensions', true), 'aurora_stat_utils') > 0 AS is_aurora,
       coalesce(current_setting('rds.extensions', true), current_setting('rds.rds_reserved_connections', true),
                current_setting('rds.rds_superuser_reserved_connections', true)) <> '' AS is_on_rds,
       current_setting('max_connections')::int
         - current_setting('superuser_reserved_connections')::int
         - coalesce(current_setting('reserved_connections', true)::int, 0)
         - coalesce(nullif(current_setting('rds.rds_reserved_connections', true), '')::int, 0)
         - coalesce(nullif(current_setting('rds.rds_superuser_reserved_connections', true), '')::int, 0) AS connections_limit;
