-- From InnoDB's dictionary, which needs no privilege on the tables. :table is innodb_foreign, or
-- innodb_sys_foreign on MySQL 5.7 and MariaDB.
SELECT DISTINCT for_name AS child, ref_name AS parent
FROM information_schema.:table
LIMIT 50000;
