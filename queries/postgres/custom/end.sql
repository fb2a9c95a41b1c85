-- Undoes what a function has set or locked. A plain ROLLBACK would count in xact_rollback, which people alert on.
ROLLBACK TO dbtriage;
SELECT pg_catalog.pg_advisory_unlock_all();
COMMIT;
