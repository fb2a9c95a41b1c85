-- Whom commits wait for, with a row for each standby that streams.
SELECT s.setting, s.source <> 'command line' AS is_reloadable, r.application_name
FROM pg_settings AS s
LEFT JOIN pg_stat_replication AS r ON r.state = 'streaming'
WHERE s.name = 'synchronous_standby_names';
