-- The columns of the indexes :ids, in order. :table is innodb_fields or innodb_sys_fields.
SELECT index_id, name FROM information_schema.:table WHERE index_id IN (:ids) ORDER BY pos;
