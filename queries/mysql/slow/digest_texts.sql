-- The text of a few statements, with ? for each literal. Unlike PostgreSQL, MySQL also counts those that never worked.
SELECT schema_name AS db, digest, digest_text AS text, sum_errors >= count_star AS has_failed
FROM performance_schema.events_statements_summary_by_digest
WHERE digest IN (:digests);
