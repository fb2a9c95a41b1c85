-- Aurora's list of the cluster's instances, by the columns that AWS documents for use.
SELECT @@aurora_server_id AS own_instance, server_id, session_id, replica_lag_in_milliseconds,
       to_seconds(last_update_timestamp) AS updated_seconds
FROM information_schema.replica_host_status;
