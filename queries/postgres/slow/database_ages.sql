-- A connection limit of -2 marks a database whose DROP was interrupted, which the server no longer counts.
SELECT datname, age(datfrozenxid) AS xid_age, mxid_age(datminmxid) AS multixact_age, datallowconn,
       datallowconn AND has_database_privilege(oid, 'CONNECT') AND datname NOT IN (:providers_own) AS may_visit,
       current_setting('autovacuum_freeze_max_age') AS forced_xid_age,
       current_setting('autovacuum_multixact_freeze_max_age') AS forced_multixact_age
FROM pg_database
WHERE datconnlimit <> -2
ORDER BY may_visit, oid;
