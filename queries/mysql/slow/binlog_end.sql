-- :log is BINARY LOG, or MASTER before MySQL 8.2. It waits, with no limit, while the log is being written.
SHOW :log STATUS;
