-- The text of a few statements, with ? for each literal.
SELECT schema_name AS db, digest, digest_text AS text
FROM performance_schema.events_statements_summary_by_digest
WHERE digest IN (:digests);
