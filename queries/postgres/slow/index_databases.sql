-- The databases whose indexes are looked at. A connection limit of -2 marks one whose DROP was interrupted.
SELECT datname, has_database_privilege(oid, 'CONNECT') AS may_connect,
       current_user AS monitor_user, current_setting('track_counts') AS tracks_counts,
       -- It changes with any DDL, since the catalog's rows count too. A standby does not count what it replays.
       CASE WHEN NOT pg_is_in_recovery()
            THEN concat_ws('/', oid, pg_stat_get_db_stat_reset_time(oid),
                           pg_stat_get_db_tuples_inserted(oid), pg_stat_get_db_tuples_updated(oid)) END AS write_mark
FROM pg_database
WHERE datallowconn AND NOT datistemplate AND datconnlimit <> -2 AND datname NOT IN (:providers_own);
