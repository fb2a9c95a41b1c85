-- What a statement's names may stand for. A view, a policy or a foreign table can run code during planning.
SELECT n.nspname AS schema, c.relname AS name,
       c.relkind IN ('r', 'p', 'm') AND NOT c.relrowsecurity AS is_plain,
       has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT') AS is_readable,
       -- A partitioned table cannot be indexed concurrently.
       c.relkind IN ('r', 'm')
         AND (SELECT count(*) = cardinality(ARRAY[:columns]::name[])
                     AND NOT bool_or(EXISTS (SELECT FROM pg_index AS i WHERE i.indrelid = c.oid AND i.indisvalid AND i.indkey[0] = a.attnum))
              FROM pg_attribute AS a
              WHERE a.attrelid = c.oid AND a.attnum > 0 AND a.attname = ANY (ARRAY[:columns]::name[])) AS lacks_index
FROM pg_class AS c
JOIN pg_namespace AS n ON n.oid = c.relnamespace
WHERE c.relname = ANY (ARRAY[:names]::name[]) AND c.relkind IN ('r', 'p', 'm', 'v', 'f') AND c.relpersistence <> 't'
  AND (n.nspname <> 'information_schema' OR n.nspname = ANY (ARRAY[:names]::name[]))
LIMIT 1000;
