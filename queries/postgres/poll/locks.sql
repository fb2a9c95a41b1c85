-- Every request on a lock that someone waits for, and what is needed to name those locks and their holders.
-- For the backends in :pids, all relation locks as well. `is_last` marks where those were cut, after :most.
-- The view pg_locks stores all its rows first, in a temporary file if they are many, and so would a further WITH.
-- Called in a select list, the view's function hands them over one by one.
WITH locks AS MATERIALIZED (
  SELECT fields.*, NOT is_needed AND place = :most AS is_last
  FROM (
    SELECT l, is_needed,
           -- Readers' locks are counted apart, so that they crowd out no others.
           CASE WHEN (l).mode = 'AccessShareLock'
                THEN count(*) FILTER (WHERE NOT is_needed AND (l).mode = 'AccessShareLock') OVER so_far
                ELSE count(*) FILTER (WHERE NOT is_needed AND (l).mode <> 'AccessShareLock') OVER so_far END AS place
    FROM (
      SELECT l,
             -- One backend can hold any number of these three kinds. Finding those that are waited for takes a
             -- second pass, which is made only if :awaits_objects says that there are any.
             CASE WHEN (l).locktype NOT IN ('relation', 'object', 'advisory') THEN (l).mode <> 'SIReadLock'
                  WHEN :awaits_objects THEN coalesce((l).relation, (l).objid) IN (
                      SELECT coalesce((l).relation, (l).objid, 0) FROM (SELECT pg_lock_status() AS l) AS again WHERE NOT (l).granted
                    ) AND (l).mode <> 'SIReadLock'
                  ELSE false END AS is_needed
      FROM (SELECT pg_lock_status() AS l) AS every_lock
      OFFSET 0
    ) AS sorted
    WHERE is_needed
       OR CASE WHEN (l).mode IN ('AccessShareLock', 'RowShareLock', 'RowExclusiveLock')
               THEN coalesce((l).pid = ANY (:pids::int[]), true) AND (l).locktype = 'relation' AND (l).granted
               ELSE (l).locktype = 'relation' AND (l).mode <> 'SIReadLock' AND (l).granted END
    WINDOW so_far AS (ROWS UNBOUNDED PRECEDING)
  ) AS counted,
  -- PostgreSQL 13 has no waitstart, so there the name resolves to this NULL.
  (SELECT NULL::timestamptz AS waitstart) AS before_14,
  LATERAL (
    SELECT pid, virtualtransaction, locktype, mode, granted, database, relation, transactionid,
           classid, objid, objsubid,
           extract(epoch FROM clock_timestamp() - waitstart) AS wait_seconds,
           row(locktype, database, relation, page, tuple, virtualxid, transactionid, classid, objid, objsubid)::text AS tag
    FROM (SELECT (l).*) AS one
  ) AS fields
  WHERE is_needed OR place <= :most
)
SELECT *
FROM locks
WHERE tag IN (SELECT tag FROM locks WHERE NOT granted) OR locktype IN ('tuple', 'relation') OR pid IS NULL;
