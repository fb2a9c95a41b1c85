-- :table is innodb_foreign_cols or innodb_sys_foreign_cols. The client joins, since the server would do so row by row.
SELECT id, pos, for_col_name, ref_col_name FROM information_schema.:table;
