-- The indexes of the tables called :names, a row for each column, if this login has some privilege on them.
SELECT table_schema AS db, table_name AS name, index_name AS index_name, column_name AS column_name,
       non_unique AS non_unique, index_type AS index_type, sub_part AS sub_part
FROM information_schema.statistics
WHERE table_name IN (:names)
ORDER BY seq_in_index;
