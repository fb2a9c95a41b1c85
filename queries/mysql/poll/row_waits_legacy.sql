-- The blockers of the transactions in :trxs, by lock id, since MariaDB numbers every read-only transaction 0. MySQL 5.7 and MariaDB.
SELECT requested_lock_id AS waiter, blocking_trx_id AS blocker
FROM information_schema.innodb_lock_waits
WHERE requesting_trx_id IN (:trxs);
