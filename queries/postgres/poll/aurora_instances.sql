-- Aurora's list of the cluster's instances. An instance leaves the time in its own row NULL, and ids below 3 are no transaction's.
SELECT :own_instance AS own_instance, server_id, session_id, replica_lag_in_msec AS replica_lag_in_milliseconds,
       extract(epoch FROM coalesce(last_update_timestamp, now()))::bigint AS updated_seconds,
       feedback_xmin, CASE WHEN feedback_xmin::text::bigint > 2 THEN age(feedback_xmin::text::xid) END AS feedback_xmin_age
FROM aurora_replica_status();
