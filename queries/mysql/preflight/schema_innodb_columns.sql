-- The columns of the tables :ids as InnoDB stores them. :table is innodb_columns or innodb_sys_columns.
SELECT table_id, name, pos, mtype, prtype, len FROM information_schema.:table WHERE table_id IN (:ids);
