-- Every foreign key. This needs only PROCESS and waits for no lock. :table is innodb_foreign or innodb_sys_foreign.
SELECT id, for_name, ref_name FROM information_schema.:table;
