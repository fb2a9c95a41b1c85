-- The function, since the view pg_stat_replication reads every session's activity even when there is no sender.
SELECT w.pid, w.write_lsn - '0/0' AS received, w.replay_lsn - '0/0' AS replayed, a.datid IS NOT NULL AS is_logical,
       date_part('epoch', w.write_lag) AS write_lag_seconds, date_part('epoch', w.replay_lag) AS replay_lag_seconds,
       a.application_name, coalesce(host(a.client_addr), 'localhost') AS host,
       date_part('epoch', clock_timestamp() - a.backend_start) AS connected_seconds
FROM pg_stat_get_wal_senders() AS w, LATERAL pg_stat_get_activity(w.pid) AS a
WHERE w.state IN ('catchup', 'streaming');
