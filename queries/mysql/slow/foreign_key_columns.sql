-- :table is innodb_foreign_cols, or innodb_sys_foreign_cols. The client joins it to the keys, since neither has an index.
SELECT id, pos, for_col_name AS child, ref_col_name AS parent
FROM information_schema.:table
LIMIT :most;
