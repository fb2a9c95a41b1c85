-- The serializable writers that each backend in :pids waits for. That wait is in no lock table.
SELECT pid, unnest(pg_safe_snapshot_blocking_pids(pid)) AS blocker
FROM unnest(ARRAY[:pids]::int[]) AS pid;
