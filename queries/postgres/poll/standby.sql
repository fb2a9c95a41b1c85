-- A standby's receiver and replay. primary_conninfo can hold a password, so it is only tested.
SELECT pg_last_wal_receive_lsn() - '0/0' AS received, pg_last_wal_replay_lsn() - '0/0' AS replayed,
       date_part('epoch', clock_timestamp() - pg_last_xact_replay_timestamp()) AS commit_seconds,
       pg_is_wal_replay_paused() AS is_paused,
       current_setting('primary_conninfo') <> '' AS streams,
       nullif(current_setting('primary_slot_name'), '') AS slot_name,
       date_part('epoch', current_setting('recovery_min_apply_delay')::interval) AS delay_seconds,
       date_part('epoch', current_setting('wal_receiver_timeout')::interval) AS timeout_seconds,
       concat(current_setting('recovery_target'), current_setting('recovery_target_lsn'), current_setting('recovery_target_name'),
              current_setting('recovery_target_time'), current_setting('recovery_target_xid')) <> '' AS has_recovery_target,
       r.status, r.sender_host || ':' || r.sender_port AS source_address, r.latest_end_lsn - '0/0' AS source_position,
       date_part('epoch', clock_timestamp() - r.last_msg_receipt_time) AS silent_seconds,
       coalesce(substring(r.conninfo FROM ' application_name=''?([^ '']+)'),
                substring(r.conninfo FROM '_application_name=''?([^ '']+)')) AS application_name,
       (SELECT date_part('epoch', clock_timestamp() - backend_start) FROM pg_stat_get_activity(r.pid) WHERE pid = r.pid) AS connected_seconds,
       s.pid AS startup_pid, s.wait_event_type, s.wait_event
FROM pg_stat_get_activity(NULL) AS s
LEFT JOIN pg_stat_wal_receiver AS r ON true
WHERE s.backend_type = 'startup' AND pg_is_in_recovery();
