SELECT table_name, column_name, data_type, column_type LIKE '%unsigned%' AS is_unsigned
FROM information_schema.columns
WHERE table_schema = :schema AND table_name IN (:tables) AND extra LIKE '%auto_increment%';
