-- A standby that has replayed all it has received is not behind, however old its last transaction is.
SELECT is_replica,
       CASE WHEN is_replica AND pg_last_wal_receive_lsn() IS DISTINCT FROM pg_last_wal_replay_lsn() THEN replay_age ELSE 0 END
         AS lag_seconds,
       replay_age AS last_replay_seconds
FROM (SELECT pg_is_in_recovery() AS is_replica,
             greatest(date_part('epoch', now() - pg_last_xact_replay_timestamp()), 0) AS replay_age) AS recovery;
