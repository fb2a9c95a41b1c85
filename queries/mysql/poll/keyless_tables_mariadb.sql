-- The open tables that InnoDB has had to give a hidden key, and that are slow to scan. Those being changed come first.
SELECT t.name
FROM information_schema.innodb_sys_indexes AS i JOIN information_schema.innodb_sys_tablestats AS t USING (table_id)
WHERE i.name = 'GEN_CLUST_INDEX' AND t.num_rows >= 1000 AND t.ref_count > 0
ORDER BY t.modified_counter > 0 DESC, t.num_rows DESC
LIMIT 100;
