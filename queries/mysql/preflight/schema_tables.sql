-- The tables and views called :names on which this login has some privilege, such as REFERENCES.
-- Sizes come from here only for other engines than InnoDB, since asking can open the table.
SELECT table_schema AS db, table_name AS name, table_type AS kind, engine AS engine, table_collation AS table_collation,
       create_options AS options,
       IF(engine = 'InnoDB', NULL, data_length + index_length) AS bytes,
       IF(engine = 'InnoDB', NULL, table_rows) AS row_count
FROM information_schema.tables
WHERE table_name IN (:names) AND table_schema NOT IN ('mysql', 'sys', 'information_schema', 'performance_schema');
