-- How far running DDL has come. While the stages' consumer is off, as it is by default, their rows give 0
-- for the thread, yet a look-up through the index still finds the right one.
SELECT t.thread_id, s.work_completed, s.work_estimated
FROM performance_schema.threads AS t
STRAIGHT_JOIN performance_schema.events_stages_current AS s ON s.thread_id = t.thread_id
WHERE t.processlist_id IN (:ids) AND s.work_estimated > 0 AND s.end_event_id IS NULL;
