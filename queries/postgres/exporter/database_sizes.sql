-- The server adds up the size of every file.
SELECT datname, datconnlimit AS connection_limit, pg_database_size(oid) AS size_bytes
FROM pg_database
WHERE datname NOT IN (:providers_own);
