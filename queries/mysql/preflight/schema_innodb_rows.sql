-- Row estimates, known for the tables that are open. :table is innodb_tablestats or innodb_sys_tablestats.
SELECT name, num_rows FROM information_schema.:table WHERE clust_index_size > 0;
