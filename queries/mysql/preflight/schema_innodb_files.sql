-- Each InnoDB table that has a file of its own. This waits for no lock. :table is innodb_tablespaces or innodb_sys_tablespaces.
SELECT name, file_size FROM information_schema.:table;
