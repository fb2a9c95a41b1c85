-- The databases with the most updates and deletes, provided that anything has held the xmin horizon for :age transactions.
SELECT datname
FROM pg_database
WHERE datallowconn AND NOT datistemplate AND has_database_privilege(oid, 'CONNECT')
  AND datname NOT IN (:providers_own)
  AND (:readers_age >= :age
       OR EXISTS (SELECT FROM pg_stat_activity WHERE greatest(age(backend_xid), age(backend_xmin)) >= :age)
       OR EXISTS (SELECT FROM pg_prepared_xacts WHERE age(transaction) >= :age)
       OR EXISTS (SELECT FROM pg_replication_slots WHERE greatest(age(xmin), age(catalog_xmin)) >= :age))
ORDER BY pg_stat_get_db_tuples_updated(oid) + pg_stat_get_db_tuples_deleted(oid) DESC
LIMIT :most;
