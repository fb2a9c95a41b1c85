-- postgres_exporter puts the sender's pid in slot_name. It is kept, since nothing else tells two senders apart.
SELECT application_name, client_addr, state, pid AS slot_name,
       floor(date_part('epoch', reply_time)) AS reply_time,
       written - '0/0' AS pg_current_wal_lsn_bytes,
       written - replay_lsn AS pg_wal_lsn_diff
FROM pg_stat_replication,
     (SELECT CASE WHEN pg_is_in_recovery() THEN pg_last_wal_receive_lsn() ELSE pg_current_wal_lsn() END AS written) AS wal;
