-- All columns, because the one that says whether a counter runs is `status` on MySQL and `enabled` on MariaDB.
SELECT *
FROM information_schema.innodb_metrics
WHERE name IN ('trx_rseg_history_len', 'lock_deadlocks');
