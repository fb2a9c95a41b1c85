-- Each channel's applying threads. A worker's error says more than its coordinator's.
SELECT channel_name, processlist_id AS id, processlist_state AS state, last_error_message
FROM (SELECT channel_name, thread_id, last_error_message FROM performance_schema.replication_applier_status_by_worker
      UNION ALL
      SELECT channel_name, thread_id, '' FROM performance_schema.replication_applier_status_by_coordinator) AS appliers
LEFT JOIN performance_schema.threads USING (thread_id);
