-- Whom the backends in :pids queue behind. pg_locks does not show the order of a queue, and each call
-- locks the whole lock table, so this is asked only where the order decides.
SELECT pid, unnest(pg_blocking_pids(pid)) AS blocker
FROM unnest(ARRAY[:pids]::int[]) AS pid;
