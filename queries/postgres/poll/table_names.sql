-- This database's tables, read ahead of need: during an incident the server may refuse the login that a look-up takes.
SELECT c.oid, n.nspname || '.' || c.relname AS name, true AS is_table
FROM pg_class AS c
JOIN pg_namespace AS n ON n.oid = c.relnamespace
WHERE c.relkind IN ('r', 'p', 'm', 'f') AND c.relpersistence <> 't' AND c.oid >= 16384
LIMIT 10000;
