-- Open transactions, counted from BEGIN. InnoDB lists one only once it has touched a row, yet it can hold
-- metadata locks before. A prepared one stays listed under the thread that it has left.
SELECT thread_id, timer_wait / 1e12 AS seconds, autocommit, nesting_event_id AS opening_statement
FROM performance_schema.events_transactions_current
WHERE state = 'ACTIVE' AND end_event_id IS NULL AND NOT xa_state <=> 'PREPARED';
