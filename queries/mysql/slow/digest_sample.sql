-- MySQL 8.0 and later: one call of a statement, with its literals, since EXPLAIN takes no placeholders.
SELECT query_sample_text AS text
FROM performance_schema.events_statements_summary_by_digest
WHERE schema_name <=> nullif(:database, '') AND digest = :digest;
