-- A row if a replica is connected that may get changes as rows.
SELECT 1 AS found FROM information_schema.processlist
WHERE command LIKE 'Binlog Dump%' AND @@global.binlog_format <> 'STATEMENT'
LIMIT 1;
