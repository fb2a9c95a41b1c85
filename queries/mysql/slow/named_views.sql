-- Whether any of a statement's names may be that of a view. Those that we cannot see, we cannot explain either.
SELECT table_name AS name
FROM information_schema.tables
WHERE table_name IN (:names) AND table_schema IN (:database, :names) AND table_type <> 'BASE TABLE'
LIMIT 1;
