-- The columns of the tables :ids as InnoDB stores them. :table is innodb_columns or innodb_sys_columns.
SELECT c.table_id, c.name, c.mtype, c.prtype, c.len, l.collation_name, s.maxlen
FROM information_schema.:table c
LEFT JOIN information_schema.collations l ON l.id = c.prtype >> 16
LEFT JOIN information_schema.character_sets s ON s.character_set_name = l.character_set_name
WHERE c.table_id IN (:ids);
