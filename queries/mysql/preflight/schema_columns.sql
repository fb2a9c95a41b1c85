-- The columns of the tables called :names, if this login has some privilege on them.
SELECT table_schema AS db, table_name AS name, column_name AS column_name, column_type AS column_type,
       is_nullable AS is_nullable, collation_name AS collation_name, extra AS extra,
       ordinal_position AS position, generation_expression AS expression
FROM information_schema.columns
WHERE table_name IN (:names);
