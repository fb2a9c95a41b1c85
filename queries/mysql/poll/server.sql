-- Which server this is. Aurora marks its readers with innodb_read_only alone.
SELECT concat_ws('/', @@hostname, @@port, @@server_id, @@datadir /*!50700 , @@server_uuid */) AS identity,
       connection_id() AS connection_id,
       current_user() AS monitor_user,
       @@version AS version,
       @@read_only AS read_only,
       @@innodb_read_only AS is_storage_read_only,
       @@max_write_lock_count AS max_write_lock_count,
       @@max_connections AS connections_limit;
