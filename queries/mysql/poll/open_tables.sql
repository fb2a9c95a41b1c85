-- Who has which table open: a flush waits for that, and no lock shows it. `seconds` is the age of the
-- statement that opened the table, while the server remembers it.
SELECT h.object_schema, h.object_name, h.owner_thread_id,
       (SELECT max(timer_end) / 1e12
        FROM performance_schema.events_statements_current JOIN performance_schema.threads USING (thread_id)
        WHERE processlist_id = connection_id()) - max(s.timer_start) / 1e12 AS seconds
FROM performance_schema.table_handles AS h
LEFT JOIN (SELECT thread_id, event_id, timer_start FROM performance_schema.events_statements_current
           UNION ALL
           SELECT thread_id, event_id, timer_start FROM performance_schema.events_statements_history) AS s
       ON s.thread_id = h.owner_thread_id AND s.event_id < h.owner_event_id
WHERE h.owner_thread_id > 0 AND h.object_type = 'TABLE' AND h.object_schema <> 'performance_schema'
GROUP BY h.object_schema, h.object_name, h.owner_thread_id;
