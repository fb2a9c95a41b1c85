-- The tables that a digest's name may stand for. It spells a name that is also a keyword in capitals.
SELECT table_schema, table_name, table_type
FROM information_schema.tables
WHERE table_schema IN (:schema, lower(:schema)) AND lower(table_name) = lower(:table);
