-- :age is an expression over pg_class.
SELECT nspname, relname, :age AS age, relpersistence = 't' AS is_temporary,
       c.oid IN (SELECT relid FROM pg_stat_progress_vacuum WHERE datname = current_database()) AS is_being_vacuumed
FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
WHERE relkind IN ('r', 'm', 't')
ORDER BY 3 DESC, c.oid DESC
LIMIT :most;
