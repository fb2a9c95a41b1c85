-- The latest statement of the threads in :threads. Our own is among them, and its timer_end is the time now.
SELECT thread_id, event_id, event_name, end_event_id, timer_start, timer_end, mysql_errno > 0 AS has_failed,
       IF(end_event_id IS NULL, NULL, sql_text) AS sql_text
FROM performance_schema.events_statements_current
WHERE :thread_id IN (:threads) AND nesting_event_level = 0;
