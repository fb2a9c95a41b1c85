-- MySQL 5.7 and MariaDB keep no sample, but a session that is still connected may have just run one.
SELECT sql_text AS text FROM performance_schema.events_statements_history
WHERE current_schema <=> nullif(:database, '') AND digest = :digest
UNION ALL
SELECT sql_text FROM performance_schema.events_statements_current
WHERE current_schema <=> nullif(:database, '') AND digest = :digest
LIMIT 1;
