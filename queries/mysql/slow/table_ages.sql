-- An ALTER TABLE resets the table's index counters, and its create_time with them.
SELECT table_schema, table_name, timestampdiff(SECOND, create_time, now()) AS seconds
FROM information_schema.tables
WHERE :tables;
