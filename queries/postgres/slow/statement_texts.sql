-- The text of a few statements. The server reads that of all, so this is run only when one is new.
SELECT d.datname AS db, s.queryid AS digest, s.query AS text
FROM :schema.pg_stat_statements(true) AS s
JOIN pg_database AS d ON d.oid = s.dbid
WHERE s.queryid IN (:digests);
