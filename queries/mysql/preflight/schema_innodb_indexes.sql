-- The indexes of the tables :ids. :table is innodb_indexes or innodb_sys_indexes.
SELECT table_id, index_id, name, type FROM information_schema.:table WHERE table_id IN (:ids);
