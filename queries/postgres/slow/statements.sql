-- What each statement has cost. Without text, this reads no file and is about ten times as quick.
SELECT d.datname AS db, s.queryid AS digest, s.userid = (SELECT oid FROM pg_roles WHERE rolname = current_user) AS is_of_our_role,
       s.calls, s.total_exec_time AS milliseconds, s.rows,
       s.shared_blks_hit + s.shared_blks_read + s.local_blks_hit + s.local_blks_read AS work
FROM :schema.pg_stat_statements(false) AS s
JOIN pg_database AS d ON d.oid = s.dbid
WHERE s.queryid IS NOT NULL;
