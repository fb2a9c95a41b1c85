-- What pg_stat_activity does not say about the xmin horizon: the slots, and whose xmin is a standby's or a VACUUM's.
SELECT 'slot' AS kind, active_pid AS pid, slot_name, datoid,
       xmin, age(xmin) AS xmin_age, catalog_xmin, age(catalog_xmin) AS catalog_xmin_age
FROM pg_get_replication_slots()
UNION ALL
SELECT 'wal_sender', pid, NULL, NULL, NULL, NULL, NULL, NULL FROM pg_stat_get_wal_senders()
UNION ALL
SELECT 'vacuum', pid, NULL, NULL, NULL, NULL, NULL, NULL FROM pg_stat_get_progress_info('VACUUM');
