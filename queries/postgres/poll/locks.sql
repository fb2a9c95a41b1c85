-- Every request on a lock that someone waits for, and what is needed to name those locks and their holders.
-- For the backends in :pids, all relation locks as well.
WITH locks AS MATERIALIZED (
  SELECT l.*
  -- PostgreSQL 13 has no pg_locks.waitstart, so there the name resolves to this NULL.
  FROM (SELECT NULL::timestamptz AS waitstart) AS before_14,
       LATERAL (
         SELECT pid, virtualtransaction, locktype, mode, granted, database, relation, transactionid,
                classid, objid, objsubid,
                extract(epoch FROM clock_timestamp() - waitstart) AS wait_seconds,
                row(locktype, database, relation, page, tuple, virtualxid, transactionid, classid, objid, objsubid)::text AS tag
         FROM pg_locks
         WHERE mode <> 'SIReadLock'
       ) AS l
)
SELECT *
FROM locks
WHERE tag IN (SELECT tag FROM locks WHERE NOT granted)
   OR locktype = 'tuple'
   OR pid IS NULL
   OR locktype = 'relation' AND (pid IN (:pids) OR mode NOT IN ('AccessShareLock', 'RowShareLock', 'RowExclusiveLock'));
