-- Aurora's readers replay no WAL, and refuse the functions that tell of it.
SELECT pg_is_in_recovery() AS is_replica;
