-- The raw rows that are :wanted; the client applies the compatibility rules. Among all rows is this statement's
-- own lock, unless the instrument is not recording.
SELECT object_type, object_schema, object_name, lock_type, lock_status, owner_thread_id, owner_event_id
       /*!80003 , column_name */
FROM performance_schema.metadata_locks
WHERE (:wanted) AND lock_status IN ('GRANTED', 'PENDING')
LIMIT :most;
