-- How far index builds, CLUSTER and VACUUM FULL have come. ALTER TABLE reports no progress.
SELECT pid, phase, false AS copies_table,
       CASE WHEN tuples_total > 0 THEN tuples_done ELSE blocks_done END AS done,
       CASE WHEN tuples_total > 0 THEN tuples_total ELSE blocks_total END AS total
FROM pg_stat_progress_create_index
UNION ALL
SELECT pid, phase, true, heap_blks_scanned, heap_blks_total
FROM pg_stat_progress_cluster;
