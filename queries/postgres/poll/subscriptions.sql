-- Before PostgreSQL 15 the join is by name, since pg_subscription.oid may not be read, and there is no count of errors.
-- Only the leading worker receives; a parallel one keeps a transaction open for as long as the publisher does.
SELECT w.subid, w.subname, bool_or(s.subenabled) AS is_enabled, max(s.subslotname::text) AS slot_name,
       max(date_part('epoch', clock_timestamp() - a.backend_start)) AS worker_seconds, string_agg(DISTINCT a.pid::text, ' ') AS pids,
       max(w.received_lsn - '0/0') FILTER (WHERE w.relid IS NULL) AS received,
       bool_or(a.wait_event IS DISTINCT FROM 'LogicalApplyMain') FILTER (WHERE a.pid IS NOT NULL AND w.received_lsn IS NOT NULL) AS is_working,
       max(date_part('epoch', clock_timestamp() - a.xact_start)) FILTER (WHERE w.received_lsn IS NOT NULL) AS transaction_seconds,
       :errors AS errors_total
FROM pg_stat_subscription AS w
JOIN pg_subscription AS s ON :is_same
LEFT JOIN pg_stat_activity AS a ON a.pid = w.pid AND w.relid IS NULL
GROUP BY w.subid, w.subname
ORDER BY w.subid;
