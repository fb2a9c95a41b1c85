-- Every InnoDB table, for a login with only PROCESS. :table is innodb_tables or innodb_sys_tables.
-- From MySQL 8 on, this and the other innodb_* reads of tables, columns and indexes time out while any table is locked exclusively.
SELECT table_id, name, row_format /*!80029 , total_row_versions */ FROM information_schema.:table;
