-- The view pg_stat_database has a row for shared objects too, which has no name and no series.
SELECT datid, datname, numbackends, xact_commit, xact_rollback, blks_read, blks_hit,
       tup_returned, tup_fetched, tup_inserted, tup_updated, tup_deleted,
       conflicts, temp_files, temp_bytes, deadlocks, blk_read_time, blk_write_time,
       coalesce(floor(date_part('epoch', stats_reset)), 0) AS stats_reset
       :newer_columns
FROM pg_stat_database
WHERE datname IS NOT NULL;
