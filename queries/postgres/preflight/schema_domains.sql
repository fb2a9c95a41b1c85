-- Domains with a constraint, or over another domain that may have one. A new column of such a type rewrites its table.
SELECT t.typname
FROM pg_type t
JOIN pg_type base ON base.oid = t.typbasetype
WHERE t.typname = ANY (ARRAY[:names]::name[])
  AND (t.typnotnull OR base.typtype = 'd' OR EXISTS (SELECT FROM pg_constraint WHERE contypid = t.oid));
