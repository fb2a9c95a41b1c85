-- The process list of MySQL 8 and later, with no server-wide mutex.
(SELECT processlist_id AS id, processlist_command AS command, processlist_state AS state, processlist_time AS time
 FROM performance_schema.threads) AS list
