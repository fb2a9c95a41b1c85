-- Prepared transactions keep their locks and have no backend.
SELECT transaction AS xid, gid, ownerid, dbid,
       extract(epoch FROM clock_timestamp() - prepared) AS prepared_seconds,
       age(transaction) AS xid_age
FROM pg_prepared_xact();
