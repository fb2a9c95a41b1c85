-- Every pair of waiter and blocker: the square of each queue's length, so only for short queues. MySQL 8.0 and later.
SELECT requesting_engine_transaction_id AS waiter, requesting_thread_id AS waiter_thread,
       blocking_engine_transaction_id AS blocker, blocking_thread_id AS blocker_thread, blocking_event_id AS blocker_event
FROM performance_schema.data_lock_waits;
