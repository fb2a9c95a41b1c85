-- The table in which the transaction :trx waits. Costs what that transaction holds. Any other way into
-- data_locks copies every lock of the server while all commits stand still. MySQL 8.0 and later.
SELECT object_schema, object_name
FROM performance_schema.data_locks
WHERE engine = 'INNODB' AND engine_transaction_id = :trx AND lock_status = 'WAITING';
