-- On MariaDB, the checks that make a LONGTEXT of the tables called :names a JSON column.
SELECT constraint_schema AS db, table_name AS name, check_clause AS clause
FROM information_schema.check_constraints
WHERE table_name IN (:names) AND check_clause LIKE 'json_valid(%';
