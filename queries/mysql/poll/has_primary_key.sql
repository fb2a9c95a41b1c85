-- A unique key of columns that are NOT NULL shows as PRI too. NULL if we may not see the table.
SELECT max(column_key = 'PRI') AS has_key FROM information_schema.columns WHERE table_schema = :schema AND table_name = :table;
