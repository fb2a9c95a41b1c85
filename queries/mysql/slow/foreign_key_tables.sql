-- Both ends of each foreign key. :table is innodb_foreign, or innodb_sys_foreign on MySQL 5.7 and MariaDB.
SELECT id, for_name AS child, ref_name AS parent
FROM information_schema.:table
LIMIT :most;
