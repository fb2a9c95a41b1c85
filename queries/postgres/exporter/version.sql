SELECT version() AS version,
       current_setting('server_version_num')::int / 10000 || '.' || current_setting('server_version_num')::int % 100 || '.0'
         AS short_version,
       1 AS static,
       floor(date_part('epoch', pg_postmaster_start_time())) AS start_time_seconds;
