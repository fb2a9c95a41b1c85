-- A lock that a backend holds outside any transaction, whose local id is then 0, belongs to its session.
SELECT pid, backend_start, classid, objid, objsubid, virtualtransaction LIKE '%/0' AS is_outside_transaction
FROM pg_locks JOIN pg_stat_activity USING (pid)
WHERE locktype = 'advisory' AND granted
ORDER BY is_outside_transaction DESC
LIMIT 1000;
