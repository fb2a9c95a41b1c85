-- The last ten or so statements of the threads in :threads.
SELECT thread_id, event_id, event_name, end_event_id, timer_start, timer_end, mysql_errno > 0 AS has_failed, sql_text
FROM performance_schema.events_statements_history
WHERE thread_id IN (:threads) AND nesting_event_level = 0;
