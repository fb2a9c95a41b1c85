-- The largest secondary indexes, from the persistent statistics. A table's partitions are summed.
SELECT database_name AS table_schema,
       substring_index(replace(table_name, '#P#', '#p#'), '#p#', 1) AS table_name,
       index_name, sum(stat_value) * @@innodb_page_size AS size_bytes
FROM mysql.innodb_index_stats
WHERE stat_name = 'size' AND index_name NOT IN ('PRIMARY', 'GEN_CLUST_INDEX', 'FTS_DOC_ID_INDEX')
  AND database_name NOT IN ('mysql', 'sys')
GROUP BY 1, 2, 3
ORDER BY 4 DESC, 1, 2, 3
LIMIT :most;
