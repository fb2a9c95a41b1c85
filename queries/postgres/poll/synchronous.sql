-- Whom commits wait for, with a row for each standby that streams. The view pg_stat_replication would lock pg_authid.
SELECT s.setting, s.source <> 'command line' AS is_reloadable, a.application_name
FROM pg_settings AS s
LEFT JOIN (pg_stat_get_wal_senders() AS w CROSS JOIN LATERAL pg_stat_get_activity(w.pid) AS a) ON w.state = 'streaming'
WHERE s.name = 'synchronous_standby_names';
