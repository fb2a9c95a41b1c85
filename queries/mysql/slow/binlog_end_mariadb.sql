-- SHOW MASTER STATUS needs BINLOG MONITOR, which would let us read the log itself.
SHOW SESSION STATUS LIKE 'Binlog_snapshot_%';
