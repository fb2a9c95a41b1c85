-- Lists only contended locks, so it is cheap however many are held. MySQL 5.7 and MariaDB.
SELECT lock_id, lock_table
FROM information_schema.innodb_locks;
