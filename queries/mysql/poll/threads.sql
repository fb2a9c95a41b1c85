-- Sessions, from the one list that takes no server-wide mutex and survives any statement text.
-- The sum spares the planner a look at an index that cannot help.
SELECT thread_id, processlist_id AS id, processlist_user AS user, processlist_host AS host, processlist_db AS db,
       processlist_command AS command, processlist_state AS state, processlist_time AS seconds, processlist_info AS info,
       name, instrumented
FROM performance_schema.threads
WHERE processlist_id + 0 IS NOT NULL :but_ours;
