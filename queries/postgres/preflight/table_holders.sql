-- Other sessions' locks on this database's relations, granted or awaited.
WITH locks AS MATERIALIZED (SELECT * FROM pg_locks)
SELECT l.pid, l.mode, l.granted, n.nspname || '.' || c.relname AS relation,
       -- A prepared transaction has no pid; its locks share a virtual transaction with the lock on its xid.
       CASE WHEN l.pid IS NULL THEN
         (SELECT own.transactionid FROM locks own JOIN pg_prepared_xacts p ON p.transaction = own.transactionid
          WHERE own.pid IS NULL AND own.virtualtransaction = l.virtualtransaction LIMIT 1) END AS xid,
       l.pid IN (SELECT pid FROM pg_stat_activity
                 WHERE CASE WHEN backend_type = 'autovacuum worker' THEN query NOT LIKE '%to prevent wraparound%' END) AS yields
FROM locks l
JOIN pg_class c ON c.oid = l.relation
JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE l.locktype = 'relation' AND l.mode <> 'SIReadLock' AND n.nspname <> 'pg_catalog'
  AND l.database = (SELECT oid FROM pg_database WHERE datname = current_database());
