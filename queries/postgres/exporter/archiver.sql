SELECT archived_count, failed_count,
       coalesce(date_part('epoch', now() - last_archived_time), 'NaN') AS last_archive_age
FROM pg_stat_archiver;
