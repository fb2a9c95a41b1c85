-- Ties the process list to the Performance Schema's tables.
SELECT thread_id, processlist_id AS id
FROM performance_schema.threads
WHERE processlist_id IS NOT NULL;
