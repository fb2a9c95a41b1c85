-- The definitions of the indexes of :tables. Asking for `cardinality` too would make MySQL 8 refresh its statistics.
SELECT table_schema, table_name, index_name, seq_in_index, column_name, sub_part, collation, index_type, non_unique
       /*!80000 , is_visible = 'NO' AS is_hidden */ /*M!100600 , ignored = 'YES' AS is_hidden */
FROM information_schema.statistics
WHERE :tables;
