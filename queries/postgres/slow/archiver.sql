-- The segments that await the archiver. There is no row if this server archives none.
SELECT count(name) * pg_size_bytes(current_setting('wal_segment_size')) AS waiting_bytes, left(min(name), 24) AS oldest_segment,
       (SELECT last_failed_time > coalesce(last_archived_time, '-infinity') FROM pg_stat_archiver) AS is_failing
FROM pg_ls_archive_statusdir()
WHERE name ~ '^[0-9A-F]{24}\.ready$'
HAVING current_setting('archive_mode') = 'always' OR current_setting('archive_mode') = 'on' AND NOT pg_is_in_recovery();
