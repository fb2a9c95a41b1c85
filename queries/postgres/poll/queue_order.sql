-- Whom the backends in :pids wait for, or queue behind. Each call stops the lock manager for as long as it takes to
-- copy one queue, however many other locks there are.
SELECT pid, unnest(pg_blocking_pids(pid)) AS blocker
FROM unnest(ARRAY[:pids]::int[]) AS pid;
