-- The names of the relations in :oids. Reading pg_class waits for no lock on them.
SELECT c.oid, n.nspname || '.' || c.relname AS name, c.relkind IN ('r', 'p', 'm', 'f') AS is_table
FROM pg_class AS c
JOIN pg_namespace AS n ON n.oid = c.relnamespace
WHERE c.oid IN (:oids);
