-- The blockers of the transaction :trx alone, which stays cheap in a long queue. MySQL 8.0 and later.
SELECT requesting_engine_transaction_id AS waiter,
       blocking_engine_transaction_id AS blocker, blocking_thread_id AS blocker_thread, blocking_event_id AS blocker_event
FROM performance_schema.data_lock_waits
WHERE engine = 'INNODB' AND requesting_engine_transaction_id = :trx;
